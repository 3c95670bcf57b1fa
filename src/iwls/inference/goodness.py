"""Measures of how well a whole model fits."""

import math

from iwls.errors import choose
from iwls.model import Model

PSEUDO_RSQUARED = ("cs", "mcfadden", "nagelkerke", "deviance")


def aic(model: Model) -> float:
    return 2 * (model.parameters - model.llf)


def bic(model: Model) -> float:
    return math.log(model.nobs) * model.parameters - 2 * model.llf


def pseudo_rsquared(model: Model, kind: str) -> float:
    """The null model has its own dispersion, so that Cox-Snell is R² for least squares."""
    kind = choose("pseudo R²", "mcfadden" if str(kind) == "mcf" else kind, PSEUDO_RSQUARED)
    if kind == "deviance":
        return 1 - model.solution.deviance / model.null_deviance if model.null_deviance > 0 else math.nan
    if kind == "mcfadden":
        return 1 - model.llf / model.null_llf if model.null_llf else math.nan
    cox_snell = -math.expm1(min(2 * (model.null_llf - model.llf) / model.nobs, 700))
    if kind == "cs":
        return cox_snell
    return cox_snell / -math.expm1(2 * model.null_llf / model.nobs) if model.null_llf < 0 else math.nan

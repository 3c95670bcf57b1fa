"""A probit or logit model read as a distribution of personal thresholds on one stimulus."""

from typing import Any, cast

import numpy as np
import pandas as pd

from iwls.design.columns import ColumnMap
from iwls.errors import IwlsError, listing, suggestion
from iwls.formula import Expr, columns_of
from iwls.inference.effects.regressors import as_piece, profiles, settings, typical_values
from iwls.inference.effects.scenarios import delta_errors, move, offset_of, offsets, values_of
from iwls.inference.predict import PREDICTION_COLUMNS
from iwls.inference.wald import cutoff
from iwls.model import Model


def threshold(model: Model, variable: str, at: Any, alpha: float) -> pd.DataFrame:
    """With the linear predictor a + bx, thresholds have mean -a/b and spread 1/|b|."""
    design, family, reach = model.design, model.family, cutoff(alpha, model.test_df)
    if family.link.name not in ("probit", "logit"):
        raise IwlsError(
            f"A threshold needs the probit or logit link, and this model has the {family.link.name} link. "
            'Fit it with family="binomial", link="probit".'
        )
    stimulus = _stimulus(model, variable)
    given = settings(design, {} if at is None else at, "at")
    if len(given) > 1 or given.columns.isin(columns_of(stimulus)).any():
        raise IwlsError(f"at takes one value for each regressor other than {stimulus.text}; got {at!r}.")
    unset = [name for name in design.predictors if name not in (*given.columns, *columns_of(stimulus))]
    row = as_piece(given.assign(**typical_values(model, profiles(model, unset))))
    others = values_of(design, [expr for expr in design.formula.variables if expr != stimulus], row)
    terms, moved = move(model, {stimulus.key: np.array([0.0, 1.0])}, 2, 1)
    block = terms.block(others, 1, offset_of(design, row))
    origin, unit = moved.fold(block.tdot(np.ones((2, 1))))
    rise, coef = unit - origin, model.solution.coef
    slope = rise @ coef
    mean, spread = -(origin @ coef + (0 if block.offset is None else block.offset[0])) / slope, 1 / abs(slope)
    _, around = move(model, {stimulus.key: np.array([mean - spread, mean + spread])}, 2, 1)
    if not np.isfinite(model.solution.predictor(cast(ColumnMap, around))(block)).all():
        raise IwlsError(
            f"The fit does not determine a threshold on {stimulus.text} here: its slope is zero, or it "
            'needs an aliased or infinite coefficient. Try other values in at=, or method="firth".'
        )
    error, relative = delta_errors(model.covariance, np.array([origin + mean * rise, rise])) * spread
    # The spread's interval is the reciprocal of the slope's, and so is open if that includes zero.
    ends = spread / np.maximum(1 + np.array([reach, -reach]) * relative, 0)
    rows = [[mean, error, mean - reach * error, mean + reach * error], [spread, spread * relative, *ends]]
    return pd.DataFrame(rows, pd.Index(["mean", "spread"], name=stimulus.text), list(PREDICTION_COLUMNS))


def _stimulus(model: Model, variable: str) -> Expr:
    """The one numeric variable of the formula that is, or is computed from, the named one."""
    design = model.design
    exprs = design.formula.variables
    named = [expr for expr in exprs if str(variable) in (expr.text, *columns_of(expr))]
    if not named:
        advice = suggestion(variable, columns_of(*exprs))
        raise IwlsError(f"{variable!r} is not among the model's regressors. {advice}")
    names = set(columns_of(*named))
    uses = [expr for expr in (*exprs, *offsets(design)) if names.intersection(columns_of(expr))]
    levels, suffixes = design.variables[named[0].key]
    if levels is not None and len(uses) == 1:
        raise IwlsError(
            f"{named[0].text} is a factor, and a threshold lies on a numeric scale. Name a number."
        )
    if len(uses) > 1 or len(suffixes) > 1:
        raise IwlsError(
            f"A threshold needs a linear predictor that is a straight line in {variable}, or in one "
            f"transformation of it, but it enters through {listing(expr.text for expr in uses)}. "
            "Simplify the model."
        )
    return named[0]

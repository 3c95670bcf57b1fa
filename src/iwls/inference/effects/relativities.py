"""Relativities: what each level of a factor multiplies the mean by, against the base level."""

from functools import partial

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.data.columns import Factor
from iwls.design.evaluate import numbers
from iwls.design.levels import label_text
from iwls.design.spec import Design
from iwls.errors import IwlsError, listing, warn
from iwls.formula import Expr, Name
from iwls.inference.coefficients import RATIO_LINKS
from iwls.inference.effects.regressors import Used, used_rows
from iwls.inference.effects.scenarios import offset_of, values_of
from iwls.inference.wald import cutoff
from iwls.model import Model


def relativities(model: Model, alpha: float) -> pd.DataFrame:
    design, link, reach = model.design, model.family.link.name, cutoff(alpha, model.test_df)
    if link not in RATIO_LINKS:
        raise IwlsError(
            f"Relativities are ratios, which the {link} link does not give. "
            'Fit with link="log", or use margins() for differences.'
        )
    terms, spans = design.formula.terms, design.spans
    factors = {
        term.variables[0]: spans[term.label]
        for term in terms
        if len(term.variables) == 1 and design.variables[term.variables[0].key].levels is not None
    }
    if not factors:
        raise IwlsError(
            "The model has no factor as a term of its own, so it has no relativities. "
            "For the ratios of other terms use tidy(exponentiate=True)."
        )
    crossed = {expr for term in terms if len(term.variables) > 1 for expr in term.variables}
    if shared := [expr.text for expr in factors if expr in crossed]:
        warn(
            f"The relativities of {listing(shared)} hold only where the variables that they interact with "
            "are at their base level or zero. For other combinations use adjusted_predictions()."
        )
    sums = None
    if model.held is not None:
        sums = used_rows(model).sum(partial(_sizes, design, list(factors), link == "log"))
    tables = []
    for expr, span in factors.items():
        levels = design.variables[expr.key].levels or ()
        estimate, error = _log_ratios(model, span, len(levels))
        exposure, nobs = np.full((2, len(levels)), np.nan) if sums is None else sums[expr.key]
        columns = {
            "variable": expr.text,
            "level": list(map(label_text, levels)),
            "relativity": np.exp(estimate),
            "conf_low": np.exp(estimate - reach * error),
            "conf_high": np.exp(estimate + reach * error),
            "exposure": exposure,
            "nobs": nobs if sums is None else nobs.round().astype(int),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _log_ratios(model: Model, span: range, levels: int) -> tuple[Floats, Floats]:
    estimate, error = model.solution.estimates[span], model.errors[span]
    if len(span) == levels:  # Without an intercept, the base level has a coefficient too.
        diagonal, root = model.covariance.diagonal[span], model.covariance.root[span]
        variances = diagonal + diagonal[0] + ((root - root[0]) ** 2).sum(axis=1)
        error = np.where(np.isnan(error + error[0]), np.nan, np.sqrt(variances))[1:]
        estimate = estimate[1:] - estimate[0]
    return np.append(0.0, estimate), np.append(0.0, error)


def _sizes(design: Design, factors: list[Expr], log_link: bool, used: Used) -> dict[str, Floats]:
    """Each level's exposure and number of observations."""
    exposure = used.weights
    if design.roles.exposure is not None:
        exposure = used.counts * numbers(Name(design.roles.exposure), used.piece, {})
    elif log_link and (offset := offset_of(design, used.piece)) is not None:
        exposure = used.counts * np.exp(offset)
    sums = {}
    for key, factor in values_of(design, factors, used.piece).items():
        assert isinstance(factor, Factor)
        sums[key] = np.array(
            [np.bincount(factor.codes, by, len(factor.levels)) for by in (exposure, used.counts)], float
        )
    return sums

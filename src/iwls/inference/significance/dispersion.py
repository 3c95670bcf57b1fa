"""Tests of whether counts vary more, or are zero more often, than their family allows."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.design.block import Block
from iwls.errors import IwlsError
from iwls.families import Poisson
from iwls.families.rows import Response, Rows
from iwls.inference.findings import response_name
from iwls.inference.rowwise import per_observation
from iwls.inference.significance.deviance_tests import require_maximum
from iwls.model import Model
from iwls.solver.algebra import quadratic_form
from iwls.solver.solve import solve

_COUNTS = ("poisson", "quasipoisson", "binomial", "quasibinomial", "negative_binomial")

At = Callable[[Block], Rows]


def dispersion_test(model: Model) -> "pd.Series[float]":
    """Dean's score test against the negative binomial or beta-binomial, or else a likelihood ratio test."""
    _require_counts(model, "dispersion_test")
    if model.family.name == "negative_binomial":
        return _against_poisson(model)
    matrix = model.problem.matrix
    form = quadratic_form(model.unit_covariance, matrix.layout.columns)
    score, variance = matrix.source.sum(partial(_dean_sums, model.at, form))
    test = _score_test(score, variance)
    return pd.Series(
        {"dispersion": model.pearson / model.df_resid, **test}, name="Dean's score test for overdispersion"
    )


def _against_poisson(model: Model) -> "pd.Series[float]":
    """The Poisson lies on the boundary of theta's range, which halves the chi-square's p-value."""
    if not model.family.shape_estimated:
        raise IwlsError(
            "dispersion_test has nothing to test with theta given. Leave theta out to estimate it."
        )
    poisson = model.problem.with_family(Poisson(model.family.link))
    ratio = 2 * (model.llf - poisson.likelihood(solve(poisson, precise=False).deviance))
    ratio = 0.0 if model.family.shape == math.inf else max(ratio, 0.0)
    p_value = math.erfc(math.sqrt(ratio / 2)) / 2 if ratio else 1.0
    test = {"dispersion": model.pearson / model.df_resid, "statistic": ratio, "p_value": p_value}
    return pd.Series(test, name="Likelihood ratio test against the Poisson")


def _dean_sums(at: At, form: Callable[[Block], Floats], block: Block) -> tuple[float, float]:
    """The leverage makes up for the fit's own pull on each residual."""
    rows, response = at(block), block.response
    y, mean, trials = rows.y, rows.mean, response.prior
    leverage = per_observation(rows, _finite(rows.expected * form(block)))
    if rows.family.proportion:
        pairs = np.where(rows.variance > 0, trials * (trials - 1), 0)
        squares = trials * (trials * rows.residual**2 - y * (1 - 2 * mean) - mean**2) / rows.variance
        excess = np.where(pairs > 0, squares + leverage * (trials - 1), 0)
        return response.count(excess), 2 * response.count(pairs)
    return response.count(rows.residual**2 - y + leverage * mean), 2 * response.count(mean**2)


def zero_test(model: Model) -> "pd.Series[float]":
    """Observed against expected zeros, with a variance that allows for all that was estimated."""
    _require_counts(model, "zero_test")
    family, matrix, solution = model.family, model.problem.matrix, model.solution
    if not family.has_likelihood:
        raise IwlsError(
            f"The {family.name} family gives no probability of a zero. Refit as "
            + ("binomial." if family.proportion else "poisson or negative_binomial.")
        )
    observed, expected, variance, stored, drift = matrix.source.sum(partial(_zero_sums, model.at))
    gradient = matrix.layout.columns.fold(stored)
    slopes = model.unit_covariance.dot(gradient)
    variance -= float(gradient @ slopes)
    if family.shape_estimated and family.shape != math.inf and solution.shape_error:
        # Theta's expected information has no closed form, and its observed one can leave a negative variance.
        share = drift * solution.shape_error**2
        variance = matrix.source.sum(
            partial(_zero_scatter, model.at, matrix.layout.columns.expand(slopes), share)
        )
    test = _score_test(observed - expected, variance)
    return pd.Series({"observed": observed, "expected": expected, **test}, name="Test of excess zeros")


def _at_zero(rows: Rows) -> tuple[Floats, Floats]:
    """Each observation's probability of a zero, and that probability's slope in eta times the row's count."""
    response = rows.response
    zero = rows.family.at(Response(np.zeros_like(rows.y), response.weights, response.counts), rows.eta)
    chance = np.where(rows.mean == 0, 1, _finite(np.exp(-response.prior * zero.unit_deviance / 2)))
    return chance, _finite(chance * zero.score)


def _zero_sums(at: At, block: Block) -> tuple[float, float, float, Floats, float]:
    rows, count = at(block), block.response.count
    chance, slope = _at_zero(rows)
    drift = count(chance * _theta_score(rows, 0.0)) if rows.family.shape_estimated else 0.0
    return count((rows.y == 0) * 1.0), count(chance), count(chance * (1 - chance)), block.tdot(slope), drift


def _zero_scatter(at: At, slopes: Floats, share: float, block: Block) -> float:
    """The sum of squares of what the scores for the coefficients and theta leave of each zero's surprise."""
    rows = at(block)
    score = per_observation(rows, _finite(rows.score))
    left = (rows.y == 0) - _at_zero(rows)[0] - score * block.dot(slopes) - share * _theta_score(rows, rows.y)
    return block.response.count(left * left)


def _theta_score(rows: Rows, y: Floats | float) -> Floats:
    from scipy.special import digamma

    theta, mean = float(rows.family.shape or math.inf), rows.mean
    return np.asarray(
        digamma(y + theta) - digamma(theta) - np.log1p(mean / theta) + (mean - y) / (theta + mean)
    )


def _score_test(score: float, variance: float) -> dict[str, float]:
    if not variance > 0:
        raise IwlsError(
            "The fit leaves the counts no variation to test, as when they are all zero or it predicts "
            "them perfectly. Check the response, or leave out terms."
        )
    statistic = score / math.sqrt(variance)
    return {"statistic": statistic, "p_value": math.erfc(statistic / math.sqrt(2)) / 2}


def _finite(values: Floats) -> Floats:
    """Rows at a limit or on an edge give 0/0 and the like, and tell nothing."""
    return np.where(np.isfinite(values), values, 0)


def _require_counts(model: Model, what: str) -> None:
    family, response = model.family, response_name(model)
    if family.name not in _COUNTS:
        raise IwlsError(f"{what} is for counts: the families {', '.join(_COUNTS)}, and not {family.name}.")
    require_maximum(model, what)
    if model.df_resid <= 0:
        raise IwlsError(
            f"{what} needs residual degrees of freedom, and this model has none. Leave out terms."
        )
    weighted, fractional = model.problem.matrix.source.sum(partial(_oddities, family.proportion))
    if weighted and not family.proportion:
        raise IwlsError(
            f"{what} needs plain counts, and the weights {model.design.roles.weights} leave their "
            "distribution open. Give repeated rows as freq_weights, or rates as counts with an exposure."
        )
    if fractional:
        raise IwlsError(f"{what} needs whole counts, and {response} is not one in {fractional:,.0f} rows.")
    if family.proportion and not weighted:
        raise IwlsError(
            f"{what} has no meaning for {response}, whose rows are single trials: their mean fixes "
            "their whole distribution. Group the rows, and model cbind(events, others)."
        )


def _oddities(proportion: bool, block: Block) -> tuple[float, float]:
    """How many observations have a weight other than 1, and how many a count that is not whole."""
    response = block.response
    events = response.y * response.prior if proportion else response.y
    fractional = np.abs(events - np.rint(events)) > 1e-3
    return response.count((response.prior != 1).astype(float)), response.count(fractional.astype(float))

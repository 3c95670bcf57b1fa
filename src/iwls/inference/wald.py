"""Wald tests and intervals for single coefficients."""

import math
from numbers import Real
from statistics import NormalDist

import numpy as np

from iwls.basics import Floats
from iwls.errors import IwlsError
from iwls.model import Model


def statistics(model: Model) -> Floats:
    with np.errstate(all="ignore"):
        return model.solution.estimates / model.errors


def p_values(statistic: Floats, df: float) -> Floats:
    """Two-sided, from the t distribution, or from the normal if `df` is infinite."""
    if math.isinf(df):  # the textbook job then never waits for SciPy to load
        return np.array([math.erfc(abs(value) / math.sqrt(2)) for value in statistic.tolist()])
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(df, -np.abs(statistic)))


def cutoff(alpha: float, df: float = math.inf) -> float:
    """How many standard errors an interval spans on each side."""
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise IwlsError(f"alpha must lie between 0 and 1, not {alpha!r}. For 95% intervals it is 0.05.")
    if math.isinf(df):
        return -NormalDist().inv_cdf(alpha / 2)
    from scipy.special import stdtrit

    return -float(stdtrit(df, alpha / 2))


def wald_intervals(model: Model, alpha: float) -> tuple[Floats, Floats]:
    reach = cutoff(alpha, model.test_df) * model.errors
    return model.solution.estimates - reach, model.solution.estimates + reach

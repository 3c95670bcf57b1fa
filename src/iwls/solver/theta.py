"""Estimating the negative binomial's theta, in turn with the coefficients."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.design.block import Block
from iwls.errors import IwlsError
from iwls.links import Link
from iwls.solver.matrix import used
from iwls.solver.maximize import maximize
from iwls.solver.problem import Problem
from iwls.solver.solution import Solution

_ROUNDS = 200
_LARGEST = 1e7
"""Beyond this multiple of the mean, theta's effect on the likelihood is lost in rounding."""

Means = Callable[[Block], Floats]


def solve_with_theta(problem: Problem, start: Floats | None, precise: bool, max_iter: int | None) -> Solution:
    """The joint maximum. The two parts are orthogonal, so few rounds are needed."""
    family, theta = problem.family, problem.family.shape

    def at(value: float, coef: Floats | None, fully: bool) -> Solution:
        return maximize(problem.with_family(family.with_shape(value)), coef, fully, max_iter)

    if theta is None or math.isinf(theta) or start is None:
        solution = at(math.inf, start, False)
        excess, squares = problem.matrix.source.sum(partial(_excess_variance, _means(problem, solution)))
        theta = squares / excess if excess > 0 else math.inf
    else:
        solution = at(theta, start, False)
    # The likelihood is flat in theta at its maximum, but the deviance is not.
    iterations, tolerance, change = solution.iterations, 1e-9 if precise else 2e-7, math.inf
    for _ in range(_ROUNDS):
        if math.isinf(theta):
            return replace(at(theta, solution.coef, precise), iterations=iterations)
        best, information = _best_theta(problem, _means(problem, solution), theta)
        earlier, change = change, abs(math.log(best / theta)) if solution.family.shape == theta else math.inf
        # Where the likelihood is flat in theta, rounding error limits how far it settles.
        stalled = earlier < change < math.inf and information * (change * theta) ** 2 < 1e-10
        settled = change < tolerance or stalled
        if (settled or not solution.converged) and (solution.covariance is not None or not precise):
            error = information**-0.5 if information > 0 else math.nan
            return replace(solution, iterations=iterations, shape_error=error)
        theta, solution = best, at(best, solution.coef, precise and (change < 1e-2 or not solution.converged))
        iterations += 1
    raise IwlsError("The estimate of theta did not converge. Give one, as in NegativeBinomial(theta=1).")


def _means(problem: Problem, solution: Solution) -> Means:
    return partial(_mean, problem.family.link, solution.predictor(problem.matrix.layout.columns))


def _mean(link: Link, predictor: Means, block: Block) -> Floats:
    mean = link.inverse(predictor(block))
    return mean if block.idle is None else np.where(used(block) > 0, mean, 1)


def _excess_variance(means: Means, block: Block) -> tuple[float, float]:
    """The score for 1/theta at zero, and the divisor that makes it a moment estimate."""
    mean, response = means(block), block.response
    return float(response.total((response.y - mean) ** 2 - response.y)), float(response.total(mean * mean))


def _best_theta(problem: Problem, means: Means, theta: float) -> tuple[float, float]:
    """Newton steps in log theta for fixed means, kept within a bracket; also the information."""
    low, high, largest = 0.0, math.inf, _LARGEST * max(problem.arithmetic.center, 1)
    for _ in range(_ROUNDS):
        score, information = problem.matrix.source.sum(partial(_derivatives, means, theta))
        low, high = (theta, high) if score > 0 else (low, theta)
        curvature = theta * information - score
        step = min(max(score / curvature, -2), 2) if curvature > 0 else math.copysign(2, score)
        theta *= math.exp(step)
        if abs(step) < 1e-2 or high < low * (1 + 1e-9):
            break
        if theta > largest:
            return math.inf, 0.0
        if not low < theta < high:
            theta = math.sqrt(low * high)
    return theta, information


def _derivatives(means: Means, theta: float, block: Block) -> tuple[float, float]:
    """The log-likelihood's first derivative in theta, and minus its second."""
    from scipy.special import digamma, zeta

    mean, response = means(block), block.response
    counts, weights = response.remembered("distinct", partial(_distinct, block))
    share = 1 / (theta + mean)
    excess = (mean - response.y) * share
    score = weights @ (digamma(counts + theta) - digamma(theta))
    score += response.total(excess - np.log1p(mean / theta))
    curvature = weights @ (zeta(2, theta) - zeta(2, counts + theta))
    curvature += response.total(share * (excess - mean / theta))
    return float(score), float(curvature)


def _distinct(block: Block) -> tuple[Floats, Floats]:
    """The block's distinct counts with their total weights, which spares most special functions."""
    codes, counts = pd.factorize(block.response.y)
    return counts, np.bincount(codes, block.response.weights).astype(float)

"""Estimating the Tweedie power by profile likelihood, over the coefficients and the dispersion."""

import math
from dataclasses import replace
from typing import NamedTuple

from iwls.basics import Floats
from iwls.design.block import Block
from iwls.errors import IwlsError, warn
from iwls.solver.maximize import maximize
from iwls.solver.problem import Problem
from iwls.solver.solution import Solution

LOWEST, HIGHEST = 1.01, 10.0
_HIGHEST_WITH_ZEROS = 1.999
_ROUNDS = 60
_WIDTH = 0.01
"""Of the central differences, on the search's scale."""


class _Scale(NamedTuple):
    """The search's coordinate, in which the profile is nearly a parabola. Zeros need a power below 2."""

    zeros: bool

    def place(self, power: float) -> float:
        return math.log((power - 1) / (2 - power if self.zeros else 1))

    def power(self, place: float) -> float:
        return 1 + math.exp(place) / (1 + self.zeros * math.exp(place))

    def slope(self, power: float) -> float:
        return (power - 1) * (2 - power if self.zeros else 1)


def solve_with_power(problem: Problem, start: Floats | None, precise: bool, max_iter: int | None) -> Solution:
    """Newton steps in the power, kept within a bracket, in turn with fits of the coefficients."""
    family, zeros = problem.family, problem.matrix.source.sum(_count_zeros)
    if zeros == problem.totals.nobs:
        raise IwlsError("The response is zero in every row, so the Tweedie power cannot be estimated.")
    scale = _Scale(zeros > 0)
    ends = low, high = scale.place(LOWEST), scale.place(_HIGHEST_WITH_ZEROS if zeros else HIGHEST)
    place, iterations = scale.place(family.shape or (1.5 if zeros else 1.9)), 0

    def at(where: float) -> Problem:
        return problem.with_family(family.with_shape(scale.power(where)))

    for _ in range(_ROUNDS):
        solution = maximize(at(place), start, False, max_iter)
        start, iterations = solution.coef, iterations + solution.iterations
        middle = at(place).likelihood(solution.deviance)
        if not math.isfinite(middle):
            raise IwlsError(
                "The model fits every row exactly, so the Tweedie power cannot be estimated. Give one, as in "
                "Tweedie(power=1.5)."
            )
        left, right = (_nearby(at(place + side * _WIDTH), solution) - middle for side in (-1, 1))
        slope, bend = (right - left) / (2 * _WIDTH), -(left + right) / _WIDTH**2
        low, high = (place, high) if slope > 0 else (low, place)
        step = min(max(slope / bend, -1), 1) if bend > 0 else math.copysign(1, slope)
        target = min(max(place + step, ends[0]), ends[1])
        if not low <= target <= high:
            target = (low + high) / 2
        moved, place = abs(target - place), target
        if moved < (1e-4 if precise else 1e-3) or not solution.converged:
            break
    final = at(place)
    solution = maximize(final, start, precise, max_iter)
    error = math.nan
    if precise and place in ends:
        warn(
            f"The Tweedie power is at the end of its range, {scale.power(place):.4g}, so it has no standard "
            "error. Counts need the poisson or negative_binomial family; otherwise give a power."
        )
    elif precise:
        sides = [at(place - _WIDTH), at(place + _WIDTH)]
        error = _error(final, solution, sides) * scale.slope(scale.power(place))
    return replace(solution, iterations=iterations, shape_error=error)


def _count_zeros(block: Block) -> float:
    return block.response.count((block.response.y == 0).astype(float))


def _nearby(problem: Problem, solution: Solution) -> float:
    """The log-likelihood at another power. To first order the coefficients need not move."""
    if solution.limit is not None or solution.edge_rows:
        return _refitted(problem, solution)
    return problem.likelihood(problem.evaluate(problem.matrix.lower(solution.coef)).deviance)


def _refitted(problem: Problem, solution: Solution) -> float:
    return problem.likelihood(maximize(problem, solution.coef, False).deviance)


def _error(problem: Problem, solution: Solution, sides: list[Problem]) -> float:
    """On the search's scale, from the curvature of the true profile."""
    fall = 2 * problem.likelihood(solution.deviance) - sum(_refitted(side, solution) for side in sides)
    return _WIDTH / math.sqrt(fall) if fall > 0 else math.nan

"""Firth's bias reduction for binomial and Poisson models.

Each row's score gains h g / 2, for its leverage h and the link's `bend` g. With a canonical link that
is the gradient of Jeffreys' penalty, half the log determinant of the information. With other links it
is no gradient, so the line search judges a step by the adjustment's integral along it.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from iwls.basics import Floats
from iwls.design.block import Block, Gram
from iwls.errors import IwlsError
from iwls.families import Binomial, Poisson
from iwls.families.rows import Response, Rows
from iwls.links import Identity
from iwls.solver.algebra import Covariance, Secants, invert, quadratic_form
from iwls.solver.boundary import Constrained, with_edges
from iwls.solver.matrix import used
from iwls.solver.maximize import MOST_ITERATIONS, maximize
from iwls.solver.newton import InnerSolve, Step, descend
from iwls.solver.problem import Arithmetic, Curvature, Point, Problem
from iwls.solver.rank import Rank, find_rank, recondition
from iwls.solver.solution import Gaps, Solution

_SINGULAR = 1e-13

Pull = Callable[[Rows], Floats]
"""What a row adds to twice the score, for each unit of its leverage."""


def solve_firth(problem: Problem, start: Floats | None, precise: bool, max_iter: int | None) -> Solution:
    """Solve the adjusted score equations. The deviance and covariance are the plain ones at the solution."""
    family = problem.family
    if not isinstance(family, Binomial | Poisson):
        raise IwlsError(
            f'method="firth" is for the binomial and poisson families, not {family.name}. Use method="ml".'
        )
    if not is_adjusted(problem):
        return maximize(problem, start, precise, max_iter)
    rank = find_rank(problem.matrix)
    if not len(rank.matrix):
        return maximize(problem, start, precise, max_iter)
    adjusted, first = _begin(problem, rank, start)
    point, iterations, converged = _climb(_Steps(adjusted), first, max_iter)
    matrix = adjusted.matrix
    coef, aliased = matrix.lift(point.coef), Gaps.of(rank)
    solution = Solution(
        family, coef, max(point.deviance, 0), len(matrix), iterations, converged, aliased=aliased
    )
    if not precise:
        return solution
    if problem.bounded:
        return with_edges(solution, adjusted, point.coef)
    return replace(solution, covariance=matrix.lift_covariance(adjusted.latest[0].covariance))


def is_adjusted(problem: Problem) -> bool:
    """Whether the estimates differ from maximum likelihood, which with the identity link has no such bias."""
    return (
        problem.method == "firth"
        and not isinstance(problem.family.link, Identity)
        and len(problem.matrix) > 0
    )


class PenalizedDeviance:
    """The deviance with Jeffreys' penalty, minimized over all coefficients or with one of them held."""

    def __init__(self, problem: Problem, coef: Floats) -> None:
        """`coef` are design coefficients near the minimum."""
        pull = _bend if problem.family.canonical else _weight_slope
        self.problem, near = _conditioned(problem, find_rank(problem.matrix), coef, pull)
        self.coef, self.deviance = self.minimize(self.problem.matrix.lift(near), None)
        self.covariance = self.problem.matrix.lift_covariance(self.problem.latest[0].covariance)

    def minimize(self, start: Floats, held: int | None) -> tuple[Floats, float]:
        """Design coefficients that keep the start's value in column `held`, and their penalized deviance."""
        problem, matrix = self.problem, self.problem.matrix
        normal = None if held is None else matrix.lift(np.eye(len(matrix)))[:, held]
        steps = _Steps(problem, normal, precise=held is None)
        point, _, _ = _climb(steps, problem.evaluate(matrix.lower(start)), None)
        diagonal, root = problem.latest[0].covariance
        lead = len(root) - root.shape[1]
        log_determinant = -np.log(diagonal[:lead]).sum() - 2 * np.log(root[lead:].diagonal()).sum()
        return matrix.lift(point.coef), point.deviance - float(log_determinant)


class _Adjustment(NamedTuple):
    coef: Floats
    score: Floats
    covariance: Covariance


def _bend(rows: Rows) -> Floats:
    return rows.link.bend(rows.eta)


def _weight_slope(rows: Rows) -> Floats:
    """The slope of the log working weight of a binomial row: for the gradient of Jeffreys' penalty."""
    tails = rows.link.tails(rows.eta)
    return 2 * _bend(rows) - tails.slope_over_p + tails.slope_over_q


@dataclass(frozen=True, eq=False)
class _Adjusted(Problem):
    """A problem whose points have the adjusted score, and its curvature if the leverages stood still."""

    pull: Pull = _bend
    latest: list[_Adjustment] = field(default_factory=list)
    """That of the last valid point evaluated."""

    def evaluate(self, coef: Floats, curvature: Curvature | None = None) -> Point:
        """Two passes: one for the information, and one for the leverages that follow from it."""
        blocks, columns = self.matrix.blocks, self.matrix.columns
        at = partial(_rows, self.arithmetic, self.bounded, columns.expand(coef))
        deviance, gram = blocks.sum(partial(_information, at))
        inverse = invert(columns.fold_gram(gram), _SINGULAR) if math.isfinite(deviance) else None
        if inverse is None or inverse.weak.any():
            return Point(coef, math.inf, np.full_like(coef, np.nan))
        ridge = 1e-8 * self.arithmetic.curvature if self.bounded else 0.0
        form = quadratic_form(inverse.covariance, columns)
        sums, gram = blocks.sum(partial(_adjusted_sums, at, form, self.pull, ridge))
        score, adjustment = columns.fold(sums)
        self.latest[:] = [_Adjustment(coef, adjustment, inverse.covariance)]
        return Point(coef, float(deviance), score + adjustment, "convex", columns.fold_gram(gram))


_At = Callable[[Block], tuple[Rows, Floats]]


def _rows(arithmetic: Arithmetic, bounded: bool, stored: Floats, block: Block) -> tuple[Rows, Floats]:
    """With the working weights. On an edge those are infinite, and any large one gives the same leverages."""
    rows = arithmetic.rows(block, block.eta(stored))
    if not bounded:
        return rows, rows.expected
    return rows, np.minimum(rows.expected, block.response.even(1e7 * arithmetic.curvature))


def _information(at: _At, block: Block) -> tuple[float, Gram]:
    rows, weights = at(block)
    return rows.deviance, block.gram(weights)


def _adjusted_sums(
    at: _At, form: Callable[[Block], Floats], pull: Pull, ridge: float, block: Block
) -> tuple[Floats, Gram]:
    rows, weights = at(block)
    half, pulls, nudge = weights * form(block) / 2, pull(rows), 1e-6 * (np.abs(rows.eta) + 1e-3)
    stiffness = np.fmax((pulls - pull(rows.family.at(rows.response, rows.eta + nudge))) / nudge, 0)
    floor = block.response.even(ridge) if ridge else weights / 4
    curvature = np.maximum(rows.observed, floor) + np.where(half > 0, half * stiffness, 0)
    return block.tdot(np.array([rows.score, np.where(half > 0, half * pulls, 0)])), block.gram(curvature)


class _Steps(InnerSolve):
    """Newton steps for fixed leverages, with secants to learn how the leverages move."""

    problem: _Adjusted

    def __init__(self, problem: _Adjusted, normal: Floats | None = None, precise: bool = True) -> None:
        """Steps keep at right angles to `normal`. Only the penalized deviance can be imprecise."""
        super().__init__(problem, precise)
        self.normal, self.secants = normal, Secants()
        self.constrained = Constrained(problem, precise) if problem.bounded else None
        self.before: Point | None = None

    def propose(self, point: Point) -> Step:
        assert point.information is not None
        self.information, self.here = point.information, self.problem.latest[0]
        if self.constrained is not None:
            return self.constrained.propose(point)
        if self.before is not None:
            self.secants.add(point.coef - self.before.coef, self.before.score - point.score)
        self.before = point
        metric = invert(point.information, _SINGULAR / 100).covariance
        direction = self.secants.direction(point.score, partial(self._solve, metric))
        # Secants may lengthen a step only up to a standard error: beyond that, leverages change too much.
        allowed = max(float(point.score @ self._solve(metric, point.score)), 1.0)
        direction *= math.sqrt(allowed / max(float(direction @ point.information.dot(direction)), allowed))
        return Step(direction, max(float(point.score @ direction), 0.0), True)

    def _solve(self, metric: Covariance, score: Floats) -> Floats:
        direction = metric.dot(score)
        if self.normal is None:
            return direction
        across = metric.dot(self.normal)
        return direction - across * float(self.normal @ direction / (self.normal @ across))

    def penalty(self, coef: Floats) -> float:
        """Its change from the current point to the one just evaluated, by the trapezoid rule."""
        return -float((self.here.score + self.problem.latest[0].score) @ (coef - self.here.coef))

    def unit(self, point: Point) -> float:
        return 1.0


def _climb(steps: _Steps, first: Point, max_iter: int | None) -> tuple[Point, int, bool]:
    """The last point, the number of iterations, and whether it is the solution."""
    points = descend(steps, first) if math.isfinite(first.deviance) else iter(())
    before, noise = math.inf, 1e-9 if steps.problem.bounded else 1e-12
    for count, (point, step) in enumerate(itertools.islice(points, max_iter or MOST_ITERATIONS), 1):
        # Once the gain stops falling at a tiny size, only rounding error is left.
        stalled = before <= step.gain <= noise + 1e6 * steps.rounding(point)
        done, before = stalled or step.gain <= steps.threshold(point), step.gain
        if done or count == max_iter:
            return point, count, done
    raise IwlsError(
        f"Firth's adjusted score equations found no solution for {steps.problem.family.description}. "
        "Check the offset for extreme values, or use the default link."
    )


def _begin(problem: Problem, rank: Rank, start: Floats | None) -> tuple[_Adjusted, Point]:
    """Start from the fit with every leverage at its average, which is finite and needs no leverages."""
    leverage = len(rank.matrix) / problem.totals.nobs
    padded = problem.amended(partial(_padded, problem.family.proportion, leverage))
    adjusted, coef = _conditioned(problem, rank, maximize(padded, start, precise=False).coef, _bend)
    return adjusted, adjusted.evaluate(coef)


def _padded(proportion: bool, leverage: float, block: Block) -> Block:
    """With half the leverage added to each observation's events, and all of it to its trials."""
    old = block.response
    extra = leverage * used(block) * (1 if old.counts is None else old.counts)
    weights = old.weigh(used(block))
    total = weights + extra * proportion
    y = np.divide(weights * old.y + extra / 2, total, out=old.y.copy(), where=total > 0)
    return replace(block, response=Response(y, total, old.counts))


def _conditioned(problem: Problem, rank: Rank, coef: Floats, pull: Pull) -> tuple[_Adjusted, Floats]:
    """The problem on columns that are far from dependent at these design coefficients, and those lowered."""
    matrix, coef = rank.matrix, rank.without_aliased(coef)
    at = partial(_rows, problem.arithmetic, problem.bounded, matrix.columns.expand(matrix.lower(coef)))
    information = matrix.columns.fold_gram(matrix.blocks.sum(partial(_information, at))[1])
    matrix = recondition(matrix, information, invert(information)) or matrix
    return _Adjusted(matrix, problem.family, problem.totals, problem.method, pull=pull), matrix.lower(coef)

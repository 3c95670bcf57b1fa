"""Driving the Newton loop to the maximum, through aliasing, separation and boundaries."""

import math
from dataclasses import replace

import numpy as np

from iwls.basics import Floats
from iwls.errors import IwlsError
from iwls.solver.boundary import Constrained, with_edges
from iwls.solver.newton import QuasiNewton, Step, descend
from iwls.solver.problem import Point, Problem
from iwls.solver.rank import Rank, find_rank, recondition
from iwls.solver.separation import Separation, find_separation
from iwls.solver.solution import Gaps, Limit, Solution
from iwls.solver.start import first_point, least_squares_start, sample_start

MOST_ITERATIONS = 1000
_MOST_RESTARTS = 30

_Inner = QuasiNewton | Constrained


def maximize(
    problem: Problem, start: Floats | None = None, precise: bool = True, max_iter: int | None = None
) -> Solution:
    """Maximize the likelihood for a family with no parameter left to estimate.

    Args:
        problem: Its matrix must not be re-expressed.
        start: Design coefficients to start from.
        precise: False gives only the deviance, rank and rough coefficients, in fewer passes.
        max_iter: Stop here and return what there is.
    """
    return _Climb(problem, precise, max_iter).run(start)


def _one_step_is_exact(inner: _Inner, point: Point, step: Step) -> bool:
    """Whether least squares needs no refining: collinearity and cancellation cost it under five digits."""
    assert inner.information is not None and inner.inverse is not None
    inflation = (inner.inverse.covariance.variances * inner.information.diagonal).max(initial=1)
    return bool(inflation * point.deviance < 1e5 * (point.deviance - step.gain))


class _Climb:
    """One maximization. It restarts the loop whenever the working columns change."""

    def __init__(
        self, problem: Problem, precise: bool, max_iter: int | None, rank: Rank | None = None
    ) -> None:
        self.problem, self.precise, self.max_iter, self.rank = problem, precise, max_iter, rank
        self.iterations, self.next_look = 0, 3
        self.first_diagonal: Floats | None = None
        """The information's diagonal at a cold start, where no row's weight is extreme."""

    @property
    def typical_weight(self) -> float:
        return self.problem.arithmetic.curvature * self.problem.totals.weight / self.problem.totals.rows

    def run(self, start: Floats | None) -> Solution:
        if self.rank is None and self.problem.bounded:
            self._settle_rank()
        for _ in range(_MOST_RESTARTS):
            outcome = self._attempt(start)
            if isinstance(outcome, Solution):
                return outcome
            start = outcome
        raise self._failure()

    def _settle_rank(self) -> None:
        self.rank, self.first_diagonal = find_rank(self.problem.matrix), None
        self.problem = self.problem.on(self.rank.matrix)

    def _begin(self, start: Floats | None) -> tuple[_Inner, Point]:
        problem, guess = self.problem, None
        if start is None and problem.family.linear:
            start, self.iterations = np.zeros(problem.matrix.layout.width), 1
        if start is not None:
            coef = start if self.rank is None else self.rank.without_aliased(start)
            point = problem.evaluate(problem.matrix.lower(coef), "observed")
        if start is None or not math.isfinite(point.deviance):
            sampled = sample_start(problem)
            first = sampled or least_squares_start(problem)
            if first.inverse.weak.any() and self.rank is None:
                self._settle_rank()
                return self._begin(None)
            cheap = sampled is None and problem.matrix.layout.information_cost(problem.totals.rows) < 4
            fresh = cheap or first.inverse.weak.any() or problem.bounded
            point = first_point(problem, first, "observed" if fresh else None)
            guess = first.information, first.inverse
            if sampled is not None and not math.isfinite(point.deviance):
                point = first_point(problem, least_squares_start(problem), "observed")
            self.iterations, self.first_diagonal = self.iterations + 1, first.information.diagonal
        if not math.isfinite(point.deviance):
            raise self._failure()
        if problem.bounded:
            return Constrained(problem, self.precise), point
        return QuasiNewton(problem, self.precise, guess), point

    def _attempt(self, start: Floats | None) -> Solution | Floats:
        """The solution, or design coefficients to restart from."""
        inner, first = self._begin(start)
        lift, before = self.problem.matrix.lift, math.inf
        for point, step in descend(inner, first):
            assert inner.inverse is not None
            weak = step.exact and bool(inner.inverse.weak.any())
            if weak and self.rank is None:
                self._settle_rank()
                return lift(point.coef)
            slow, before = step.exact and step.gain > 0.1 * before, step.gain
            done = self._settled(inner, point, step, slow)
            if (separation := self._look(inner, point, step, slow, done or weak)) is not None:
                return self._to_the_limit(separation, lift(point.coef + (0 if weak else step.direction)))
            if weak:
                return self._mend(inner, point)
            if done or self.iterations == self.max_iter:
                return self._finish(inner, point, step, done)
            self.iterations += 1
            if self.iterations > max(MOST_ITERATIONS, self.max_iter or 0):
                break
        raise self._failure()

    def _settled(self, inner: _Inner, point: Point, step: Step, slow: bool) -> bool:
        # Once the gain stops falling at a tiny size, only rounding error is left.
        if slow and step.gain <= 1e-13 * inner.unit(point) + 1e6 * inner.rounding(point):
            return True
        if self.problem.family.linear and _one_step_is_exact(inner, point, step):
            return True
        has_information = isinstance(inner, Constrained) or inner.final is not None
        return step.gain <= inner.threshold(point) and (has_information or not self.precise)

    def _look(
        self, inner: _Inner, point: Point, step: Step, slow: bool, last_chance: bool
    ) -> Separation | None:
        """Check for separation if steps have stopped shrinking. An ordinary fit never gets that far."""
        arithmetic, matrix = self.problem.arithmetic, self.problem.matrix
        if not (last_chance or (slow and self.iterations >= self.next_look)) or not arithmetic.saturates:
            return None
        assert inner.inverse is not None
        if last_chance and not inner.inverse.weak.any() and not self._adrift(inner, step):
            return None
        coef, direction = matrix.lift(np.array([point.coef, step.direction]))
        self.next_look = self.iterations + 3
        return find_separation(
            self.problem, coef, direction, self.typical_weight, last_chance or self.iterations >= 30
        )

    def _adrift(self, inner: _Inner, step: Step) -> bool:
        """Whether a step with next to no gain may still move some rows, whose weight has then vanished."""
        assert inner.information is not None
        first = self.first_diagonal
        if first is None:
            return True
        return bool(
            first @ step.direction**2 > 1e-7 * self.typical_weight
            or (inner.information.diagonal < 1e-8 * first).any()
        )

    def _reweighs(self, step: Step) -> bool:
        """Whether the last step, for all its tiny gain, moves rows of tiny weight enough to change errors."""
        first = self.first_diagonal
        if first is None:
            return False
        return bool(first @ step.direction**2 > 1e3 * step.gain + 1e-14 * self.typical_weight)

    def _mend(self, inner: _Inner, point: Point) -> Floats:
        """Get past an information matrix that extreme working weights have made singular."""
        assert inner.information is not None and inner.inverse is not None
        coef = self.problem.matrix.lift(point.coef)
        matrix = recondition(self.problem.matrix, inner.information, inner.inverse)
        if matrix is None:
            return coef / 2
        self.problem = self.problem.on(matrix)
        return coef

    def _finish(self, inner: _Inner, point: Point, step: Step, converged: bool) -> Solution:
        problem, matrix = self.problem, self.problem.matrix
        coef, deviance = point.coef, point.deviance
        if converged:
            coef, deviance = coef + step.direction, max(deviance - step.gain, 0.0)
        solution = Solution(
            problem.family,
            matrix.lift(coef),
            deviance,
            len(matrix),
            self.iterations,
            converged,
            aliased=Gaps.of(self.rank),
        )
        if not self.precise:
            return solution
        if isinstance(inner, Constrained):
            return with_edges(solution, problem, coef)
        if inner.final is None or self._reweighs(step):
            inner.propose(problem.evaluate(coef, "expected"))
        assert inner.final is not None and inner.inverse is not None
        pearson = deviance if problem.family.linear else inner.final.pearson
        return replace(solution, covariance=matrix.lift_covariance(inner.inverse.covariance), pearson=pearson)

    def _to_the_limit(self, separation: Separation, coef: Floats) -> Solution:
        """Solve the rows that stay finite, and join their solution with the direction of the others."""
        rest = _Climb(self.problem.on(separation.rest.matrix), self.precise, self.max_iter, separation.rest)
        rest.iterations, rest.next_look = self.iterations, self.iterations + 2
        if self.first_diagonal is not None and not self.problem.matrix.shifts + rest.problem.matrix.shifts:
            rest.first_diagonal = self.problem.matrix.lift(self.first_diagonal)[rest.problem.matrix.positions]
        found = rest.run(coef)
        assert found.aliased is not None
        limit = Limit(separation.direction[None], separation.rows, found.aliased)
        if found.limit is not None:
            gaps = found.limit.gaps.join(found.aliased)
            limit = Limit(
                np.vstack([limit.directions, found.limit.directions]), limit.rows + found.limit.rows, gaps
            )
        return replace(
            found,
            deviance=found.deviance + separation.deviance,
            pearson=None if found.pearson is None else found.pearson + separation.pearson,
            rank=len(self.problem.matrix),
            limit=limit,
            aliased=Gaps.of(self.rank),
        )

    def _failure(self) -> IwlsError:
        return IwlsError(
            f"The fit did not converge after {self.iterations} iterations: the likelihood of "
            f"{self.problem.family.description} seems to have no maximum for these data. Check the "
            "response and offset for extreme values, or use another link."
        )

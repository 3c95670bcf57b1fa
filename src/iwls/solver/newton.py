"""The Newton loop: an inner solve proposes a step, and a line search makes it safe."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from iwls.basics import Floats
from iwls.design.block import Block
from iwls.design.columns import Information
from iwls.solver.algebra import Inverse, Secants, invert
from iwls.solver.problem import Arithmetic, Curvature, Point, Problem

_MOST_CUTS = 60


class Step(NamedTuple):
    direction: Floats
    gain: float
    """The fall in the objective that the step promises: the Newton decrement."""
    exact: bool
    """Whether it comes from the curvature at this very point."""


class InnerSolve(ABC):
    """Minimizes a quadratic model of the deviance, plus any penalty or constraints."""

    def __init__(self, problem: Problem, precise: bool) -> None:
        """`precise` asks for accuracy in coefficients and information, beyond that of the deviance."""
        self.problem, self.precise = problem, precise
        self.information: Information | None = None
        self._magnitude = problem.totals.weight * problem.arithmetic.magnitude

    @abstractmethod
    def propose(self, point: Point) -> Step:
        """The step from a point."""

    def curvature(self, point: Point, step: Step) -> Curvature | None:
        """Which matrix to form where the step ends, if any."""
        return "observed"

    def penalty(self, coef: Floats) -> float:
        """What the objective adds to the deviance."""
        return 0.0

    def unit(self, point: Point) -> float:
        """The dispersion in effect, so that no tolerance depends on the response's or weights' units."""
        mean_deviance = max(point.deviance, 0) / self.problem.totals.nobs
        return min(mean_deviance, 1.0) if self.problem.family.fixed_dispersion else mean_deviance

    def rounding(self, point: Point) -> float:
        """The gain that rounding error in the response and the linear predictor can feign."""
        sizes = 0.0 if self.information is None else np.abs(self.information.diagonal) @ point.coef**2
        return 1e-30 * float(self._magnitude + sizes)

    def threshold(self, point: Point) -> float:
        """The gain at which to stop."""
        tolerance = max(1e-16, 1e-19 * self.problem.totals.nobs) if self.precise else 1e-8
        return tolerance * self.unit(point) + self.rounding(point)


def descend(inner: InnerSolve, point: Point) -> Iterator[tuple[Point, Step]]:
    """Each point with the step from it, until the caller stops or no step helps."""
    while True:
        step = inner.propose(point)
        yield point, step
        reached = _line_search(inner, point, step)
        if reached is None:
            return
        point = reached


def _line_search(inner: InnerSolve, point: Point, step: Step) -> Point | None:
    problem, curvature = inner.problem, inner.curvature(point, step)
    before = point.deviance + inner.penalty(point.coef)
    # A deviance is a difference of large terms, so its own rounding error far exceeds that of a gain.
    slack = 1e-11 * abs(before) + 1e16 * inner.rounding(point)
    length = 1.0
    for _ in range(_MOST_CUTS):
        trial = problem.evaluate(point.coef + length * step.direction, curvature)
        rise = trial.deviance + inner.penalty(trial.coef) - before
        if rise <= slack - 1e-4 * length * step.gain and np.isfinite(trial.score).all():
            return trial
        parabola = length * step.gain / (rise + 2 * length * step.gain) if 0 < rise < math.inf else 0.5
        shorter = length * min(max(parabola, 0.2), 0.5)
        if length == 1 and problem.arithmetic.saturates and math.isinf(problem.family.eta_range[0]):
            expand = problem.matrix.columns.expand
            safe = partial(_safe_length, problem.arithmetic, expand(point.coef), expand(step.direction))
            shorter = min(0.5, *problem.matrix.blocks.sum(safe))
        length = shorter
    return None


def _safe_length(arithmetic: Arithmetic, coef: Floats, direction: Floats, block: Block) -> list[float]:
    """Where the mean levels off the quadratic model holds only nearby, so throw no row far at once."""
    allowed = np.maximum(3, np.abs(block.eta(coef) - arithmetic.eta_center) / 2)
    return [float((allowed / np.abs(block.dot(direction))).min(initial=1))]


class QuasiNewton(InnerSolve):
    """Newton steps that reuse an old or sampled matrix for as long as that is cheaper than a new one."""

    def __init__(
        self, problem: Problem, precise: bool, guess: tuple[Information, Inverse] | None = None
    ) -> None:
        super().__init__(problem, precise)
        self.inverse: Inverse | None = None
        if guess is not None:
            self.information, self.inverse = guess
        self.cost = problem.matrix.layout.information_cost(problem.totals.rows)
        self.final: Point | None = None
        """The current point, if `inverse` is that of its expected information."""
        self._secants = Secants()
        self._before: tuple[Point, Step] | None = None
        self._rate = 0.25

    def propose(self, point: Point) -> Step:
        if point.information is not None:
            point = self._refresh(point)
        elif self._before is not None:
            earlier = self._before[0]
            self._secants.add(point.coef - earlier.coef, earlier.score - point.score)
        assert self.inverse is not None
        exact = point.information is not None or self.problem.family.linear
        self.final = point if point.curvature == "expected" or self.problem.family.linear else None
        direction = self._secants.direction(point.score, self.inverse.covariance.dot)
        step = Step(direction, max(float(point.score @ direction), 0.0), exact)
        self._rate = self._expected_rate(point, step)
        self._before = point, step
        return step

    def _refresh(self, point: Point) -> Point:
        assert point.information is not None
        self.information, self.inverse = point.information, invert(point.information)
        self._secants = Secants()
        if point.curvature == "observed" and self.inverse.weak.any():
            # Away from the optimum the observed curvature may be negative; the expected never is.
            return self._refresh(self.problem.evaluate(point.coef, "expected"))
        return point

    def _expected_rate(self, point: Point, step: Step) -> float:
        """The next gain over this one."""
        if self._before is not None and self._before[1].gain > 0:
            ratio = step.gain / self._before[1].gain
            if not step.exact:
                return ratio
            if self._before[1].exact:
                return ratio**2
        return min(0.25, 4 * step.gain / point.deviance) if step.exact and point.deviance > 0 else 0.02

    def curvature(self, point: Point, step: Step) -> Curvature | None:
        if self.problem.family.linear:
            return None
        threshold, coming = self.threshold(point), step.gain * min(self._rate, 1)
        if coming <= threshold:
            return "expected" if self.precise else None
        if self.cost < 1.5 or self._rate > 0.5 or threshold <= 0:
            return "observed"
        kept_rate = min(2 * self._rate, 0.5) if step.exact else self._rate
        fresh_rate = min(
            kept_rate, 4 * self._rate**2 if step.exact else 8 * coming / max(point.deviance, coming)
        )
        kept, fresh = (_passes(threshold / coming, rate) for rate in (kept_rate, fresh_rate))
        return "observed" if kept - fresh > self.cost - 1 else None


def _passes(fall: float, rate: float) -> int:
    """How many passes bring the gain down by this factor, if each does so by `rate`."""
    return math.ceil(math.log(fall) / math.log(max(rate, 1e-300)))

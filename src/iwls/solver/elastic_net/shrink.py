"""Minimizing a quadratic plus an elastic net penalty.

Coordinate descent finds which groups are zero, and Newton steps on the others finish where
correlated columns would make it crawl.
"""

from typing import NamedTuple

import numpy as np

from iwls.basics import Floats, Ints
from iwls.solver.elastic_net.hessian import Hessian

_ROUNDS = 500


class Penalty(NamedTuple):
    """The sum over groups of consecutive columns of lasso * |b| + ridge * |b|² / 2."""

    starts: Ints
    """Each group's first column, and then the number of columns."""
    lasso: Floats
    ridge: Floats

    @property
    def sizes(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def sums(self, values: Floats) -> Floats:
        """By group."""
        return values if len(values) == len(self.lasso) else np.add.reduceat(values, self.starts[:-1])

    def norms(self, values: Floats) -> Floats:
        return np.sqrt(self.sums(values * values))

    def value(self, coef: Floats) -> float:
        norms = self.norms(coef)
        return float(norms @ (self.lasso + self.ridge / 2 * norms))

    def change(self, coef: Floats, step: Floats) -> float:
        """The value after a step minus that before, without their cancellation."""
        squares, both = self.sums(step * (2 * coef + step)), self.norms(coef) + self.norms(coef + step)
        return float(squares @ (self.lasso / (both + (both == 0)) + self.ridge / 2))

    def slope(self, coef: Floats, direction: Floats) -> float:
        norms = self.norms(coef)
        return float(self.sums(coef * direction) @ (self.lasso / (norms + (norms == 0)) + self.ridge))

    def times(self, factor: float) -> "Penalty":
        return Penalty(self.starts, self.lasso * factor, self.ridge * factor)

    def select(self, groups: Ints) -> "Penalty":
        starts = np.concatenate([[0], np.cumsum(self.sizes[groups])])
        return Penalty(starts, self.lasso[groups], self.ridge[groups])


class Limits(NamedTuple):
    """The constraints `rows @ coef >= bounds`, to be met within `slack`."""

    rows: Floats
    bounds: Floats
    slack: float


def shrink(hessian: Hessian, penalty: Penalty, start: Floats, score: Floats, tolerance: float) -> Floats:
    """The b that minimizes d'Hd / 2 - score'd + penalty(b), where d = b - start."""
    from iwls.solver.elastic_net.sweeps import sweep

    coef, free, pull = start.copy(), hessian.free, score
    fixed = (*hessian.parts(), free, hessian.slopes, penalty.starts, _bounds(hessian, penalty), *penalty[1:])
    for _ in range(_ROUNDS):
        before = coef.copy()
        budget = 10 + hessian.sweeps_per_solve(np.flatnonzero(coef)) + 1e6 / len(coef) ** 2
        # Without a lasso part one Newton step is exact, so sweeps pay only where it is very dear.
        budget = 1 if budget < 50 and not penalty.lasso.any() else min(budget, 300)
        gain = sweep(*fixed, coef, pull.copy(), int(budget), 1e-4 * tolerance)
        if free >= 0 and hessian.diagonal[free] > 0:
            coef[free] += pull[free] / hessian.diagonal[free] - hessian.slopes @ (coef - before)
        if gain <= 1e-4 * tolerance:
            break
        coef, fall = _newton_steps(hessian, penalty, coef, score - hessian.dot(coef - start))
        if max(gain, fall) <= tolerance:
            break
        pull = score - hessian.dot(coef - start)
    return coef


def shrink_within(
    hessian: Hessian, penalty: Penalty, start: Floats, score: Floats, tolerance: float, limits: Limits
) -> Floats:
    """As `shrink`, subject to limits, by the method of multipliers."""
    lengths = np.maximum(np.linalg.norm(limits.rows, axis=1), 1e-300)
    rows, bounds, slack = limits.rows / lengths[:, None], limits.bounds / lengths, limits.slack / lengths
    stiffness = 1e3 * max(hessian.diagonal.max(), np.abs(score).max() / (1e10 * slack.min()))
    # Limits that hold the start begin in play, since they nearly always hold the solution too.
    coef, shifts = start, np.where(rows @ start - bounds < 1e3 * slack, 2e3 * slack, 0)

    def shortfall(at: Floats) -> Floats:
        return np.maximum(bounds + shifts - rows @ at, 0)

    for _ in range(_ROUNDS):
        short, pull = shortfall(coef), score - hessian.dot(coef - start)
        stiff = hessian.plus(np.sqrt(stiffness) * rows[short > 0])
        step = shrink(stiff, penalty, coef, pull + stiffness * short @ rows, tolerance) - coef
        if np.array_equal(short > 0, shortfall(coef + step) > 0):
            coef = coef + step
            earlier, shifts = shifts, shortfall(coef)
            if (np.abs(shifts - earlier) <= slack).all():
                break
            continue
        # Other limits came into play on the way, so bisect for the lowest point along the step.
        low, high, bend, closing = 0.0, 1.0, step @ hessian.dot(step), stiffness * rows @ step
        for _ in range(40):
            length = (low + high) / 2
            at = coef + length * step
            slope = length * bend - step @ pull + penalty.slope(at, step) - shortfall(at) @ closing
            low, high = (length, high) if slope < 0 else (low, length)
        coef = coef + high * step
    return coef


def _bounds(hessian: Hessian, penalty: Penalty) -> Floats:
    """For each group, at least the largest eigenvalue of its centred block; zero for the intercept."""
    bounds = penalty.sums(hessian.centred).copy()
    lead = len(hessian.parts()[0])
    if lead and penalty.starts[1] == lead:
        bounds[0] = hessian.diagonal[:lead].max()
    if hessian.free >= 0:
        bounds[np.searchsorted(penalty.starts, hessian.free)] = 0
    return bounds


def _newton_steps(hessian: Hessian, penalty: Penalty, coef: Floats, score: Floats) -> tuple[Floats, float]:
    """Steps on the groups that are not zero, for as long as each sends one there; also what they gained."""
    gained = 0.0
    while True:
        step, fall = _best_length(hessian, penalty, coef, score, _direction(hessian, penalty, coef, score))
        count = np.count_nonzero(coef)
        coef, score, gained = coef + step, score - hessian.dot(step), gained + 2 * fall
        if np.count_nonzero(coef) >= count:
            return coef, gained


def _direction(hessian: Hessian, penalty: Penalty, coef: Floats, score: Floats) -> Floats:
    norms, sizes = penalty.norms(coef), penalty.sizes
    live = (norms > 0) | (penalty.lasso == 0)
    bends = penalty.lasso / (norms + (norms == 0))
    active, curved = np.flatnonzero(np.repeat(live, sizes)), live & (sizes > 1) & (bends > 0)
    solve = hessian.solver(active, np.repeat(penalty.ridge + bends * curved, sizes)[active])
    step = solve((score - np.repeat(penalty.ridge + bends, sizes) * coef)[active])
    if curved.any():
        # A norm has no curvature along its own vector, so take that back out of each group's diagonal.
        members = np.repeat(np.arange(len(sizes)), sizes)[active] == np.flatnonzero(curved)[:, None]
        radial = members * coef[active] * (np.sqrt(bends) / norms)[curved, None]
        solved = solve(radial)
        step += np.linalg.solve(np.eye(len(radial)) * (1 + 1e-10) - radial @ solved.T, radial @ step) @ solved
    direction = np.zeros(len(coef))
    direction[active] = step
    return direction


def _best_length(
    hessian: Hessian, penalty: Penalty, coef: Floats, score: Floats, direction: Floats
) -> tuple[Floats, float]:
    """A step that lowers the objective, on which groups that would pass through zero stop there."""
    inward = -penalty.sums(coef * direction)
    reach = np.where((inward > 0) & (penalty.lasso > 0), penalty.sums(coef * coef) / inward, np.inf)
    first = min(float(reach.min()), 1.0)
    longer = [length for length in (1.0, 0.25, 0.06) if length > first]
    for length in (*longer, *(first * 0.5**halvings for halvings in range(12))):
        step = np.where(np.repeat(reach <= length, penalty.sizes), -coef, length * direction)
        fall = float(step @ (score - hessian.dot(step) / 2)) - penalty.change(coef, step)
        if fall > 0:
            return step, fall
    return np.zeros(len(coef)), 0.0

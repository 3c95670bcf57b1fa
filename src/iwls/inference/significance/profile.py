"""Profile likelihood intervals.

Each end is a search along one coefficient for where the root of the rise in deviance reaches the
normal cutoff. The searches advance in step, so that a round of them all is one batch of candidates.
"""

import math
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from iwls.basics import Floats, Ints, lazy
from iwls.design.block import Block
from iwls.errors import IwlsError, listing, warn
from iwls.inference.significance.deviance_tests import require_maximum
from iwls.inference.significance.geometry import unweighted_covariance
from iwls.inference.wald import cutoff
from iwls.model import Model
from iwls.progress import Task
from iwls.solver.algebra import Covariance
from iwls.solver.candidates import Neighbourhood
from iwls.solver.firth import PenalizedDeviance, is_adjusted
from iwls.solver.solution import Solution
from iwls.solver.solve import solve

_CLOSE = 1e-4
"""This near the cutoff, one more interpolation leaves an error of about a millionth of a standard error."""
_MOST_ROUNDS = 120
_BATCH = 256

Search = Generator[float, float, float]
"""Yields values of a coefficient, is sent the root of the deviance's rise at each, and returns the end."""


def profile_intervals(model: Model, alpha: float, columns: Ints) -> tuple[Floats, Floats]:
    """The lower and upper ends for these coefficients. Theta or the power is held at its estimate."""
    target, solution = cutoff(alpha), model.solution
    require_maximum(model, "A profile interval")
    if model.family.linear or _fits_exactly(model):
        reach = target * np.sqrt(model.unit_covariance.variances * model.scale)
        return (solution.estimates - reach)[columns], (solution.estimates + reach)[columns]
    with Task("Profiling", 2 * len(columns)) as task:
        profile = _PenalizedProfile(model) if is_adjusted(model.problem) else _Profile(model)
        wanted = [(column, side) for column in columns.tolist() for side in (-1, 1)]
        ends: list[float] = []
        for first in range(0, len(wanted), _BATCH):
            ends += _run(profile, wanted[first : first + _BATCH], target, task)
    if profile.least < profile.deviance - 1e-9 * abs(profile.deviance) - 1e-2 * model.scale:
        warn(
            "Profiling found a better fit, so the likelihood has several maxima and these intervals are "
            "doubtful. Look for outlying responses, or use the family's default link."
        )
    lower, upper = np.reshape(ends, (-1, 2)).T
    if len(lost := columns[np.isnan(lower + upper) & profile.members[columns]]):
        warn(f"The profile of {listing(model.index[lost])} could not be followed to its end, left as NaN.")
    return lower, upper


def _fits_exactly(model: Model) -> bool:
    """With next to no dispersion the deviance is quadratic over an interval, and mostly rounding error."""
    totals = model.problem.totals
    noise = 1e-14 * model.problem.arithmetic.magnitude * totals.weight / totals.nobs
    return not model.family.fixed_dispersion and not model.scale > noise


def _run(profile: "_Profile", wanted: Sequence[tuple[int, int]], target: float, task: Task) -> list[float]:
    searches = [profile.search(column, side, target) for column, side in wanted]
    ends, roots = [math.nan] * len(wanted), dict.fromkeys(range(len(wanted)))
    while roots:
        asked = {}
        for k, root in roots.items():
            try:
                asked[k] = next(searches[k]) if root is None else searches[k].send(root)
            except StopIteration as stop:
                ends[k] = stop.value
                task.advance()
        rises = profile.rises([(wanted[k][0], value) for k, value in asked.items()])
        roots = dict(zip(asked, np.sqrt(np.maximum(rises, 0)).tolist(), strict=True))
    return ends


class _Profile:
    """The deviance as a function of one coefficient, with the others at their best."""

    def __init__(self, model: Model) -> None:
        solution = model.solution
        self.problem, self.scale = model.problem, model.scale
        self.base = replace(solution, family=self.problem.family)
        self.coef, self.deviance, self.covariance = solution.coef, solution.deviance, model.unit_covariance
        self.estimates, self.finite, self.least = solution.estimates, solution.finite, math.inf
        self.members = np.ones(len(self.coef), bool)
        if solution.aliased is not None:
            self.members[solution.aliased.columns] = False
        self.regular = self.finite & (self.covariance.variances > 0)
        """The coefficients that have a standard error to go by."""

    @lazy
    def _neighbourhood(self) -> Neighbourhood:
        return Neighbourhood(self.problem, self.base, self.members)

    @lazy
    def _typical_covariance(self) -> Covariance:
        """As if every row had the typical weight: a guide where the fit's own covariance is none."""
        totals = self.problem.totals
        weight = self.problem.arithmetic.curvature * totals.weight / totals.rows
        return unweighted_covariance(self.problem.matrix).times(1 / weight)

    def _trace(self, column: int) -> tuple[float, Floats]:
        """A coefficient's standard error or the like, and how all of them move with each unit of it."""
        covariance = self.covariance if self.regular[column] else self._typical_covariance
        moves = covariance.dot(np.eye(1, len(self.coef), column)[0])
        return math.sqrt(moves[column] * self.scale), moves / moves[column]

    def search(self, column: int, side: int, target: float) -> Search:
        """The search for one end of an interval."""
        estimate = float(self.estimates[column])
        if not self.members[column]:
            return math.nan
        if not self.finite[column] and (
            math.isnan(estimate) or side * estimate > 0 or self._unneeded(column)
        ):
            return side * math.inf
        error, _ = self._trace(column)
        if self.finite[column]:
            seen = [(estimate, 0.0)]
            return (yield from self._cross(seen, estimate + side * target * error, target))
        # The estimate is infinite, so first go towards it until a value lies within the interval.
        seen, value, stride = [], 0.0, error
        while (root := (yield value)) >= target:
            if len(seen) == _MOST_ROUNDS // 2:
                return math.nan
            seen.append((value, root))
            value, stride = value - side * stride, 3 * stride
        guess = (value + seen[-1][0]) / 2 if seen else side * error
        return (yield from self._cross([(value, root)], guess, target))

    def _cross(self, seen: list[tuple[float, float]], value: float, target: float) -> Search:
        """From a point within the interval and a guess: interpolate, within a bracket once there is one."""
        origin, (inside, low), outside, high = seen[0][0], seen[0], math.nan, math.nan
        tolerance = 1e-7 * abs(value - origin) + 1e-15 * abs(origin)
        if abs(value - origin) <= tolerance:
            return value
        for _ in range(_MOST_ROUNDS):
            root, width = (yield value), abs(outside - inside)
            far = math.isnan(outside) and len(seen) > 2 and abs(value - origin) > 2 * abs(inside - origin)
            if root >= target:
                outside, high = value, root
            elif far and abs(root - low) < 1e-7 * root:
                return math.copysign(math.inf, value - origin)  # the likelihood has levelled off
            else:
                inside, low = value, root
            if math.isfinite(root):
                seen.append((value, root))
            guess = _interpolate(sorted(seen, key=lambda point: abs(point[1] - target))[:3], target)
            if abs(root - target) < _CLOSE * min(target, 1):
                return guess if math.isfinite(guess) else value
            if math.isnan(outside):
                growth = (guess - origin) / (inside - origin)
                value = guess if 1 < growth < 4 else origin + 4 * (inside - origin)
            elif abs(outside - inside) <= tolerance:
                # Past an edge no coefficients are valid, so the interval ends there. Else a fit failed.
                return inside if math.isfinite(high) or self.problem.arithmetic.edges else math.nan
            else:
                stuck = abs(outside - inside) > width / 2 and abs(root - target) > 0.05
                within = (guess - inside) * (outside - guess) > 0
                value = guess if within and not stuck else (inside + outside) / 2
                if math.isinf(high) and inside == origin and self.base.edge_rows:
                    value = origin + (outside - origin) / 1000  # the estimate may itself be the end
        return math.nan

    def _unneeded(self, column: int) -> bool:
        """Whether the other columns separate the same rows, so that this coefficient may take any value."""
        limit, found = self.base.limit, self._solve_held(column, 0.0)
        return (
            limit is not None
            and found is not None
            and found.limit is not None
            and found.limit.rows >= limit.rows
        )

    def rises(self, points: Sequence[tuple[int, float]]) -> Floats:
        """The scaled rise in deviance with each column held at its value; infinite where there is no fit."""
        together = self._solve_together([point for point in points if self.regular[point[0]]])
        deviances = [together[point] if point in together else self._deviance(*point) for point in points]
        self.least = min([self.least, *deviances])
        return (np.array(deviances) - self.deviance) / self.scale

    def _solve_together(self, points: Sequence[tuple[int, float]]) -> dict[tuple[int, float], float]:
        """The deviances that the many-candidates routine can give."""
        if not points or self._neighbourhood.quadratic is None:
            return {}
        members, pinned = np.tile(self.members, (len(points), 1)), np.zeros((len(points), len(self.coef)))
        for k, (column, value) in enumerate(points):
            members[k, column], pinned[k, column] = False, value
        try:
            solutions = self._neighbourhood.solve(members, pinned)
        except IwlsError:  # some value leaves no valid fit, and single solves will tell which
            return {}
        return {point: found.deviance for point, found in zip(points, solutions, strict=True)}

    def _deviance(self, column: int, value: float) -> float:
        found = self._solve_held(column, value)
        return math.inf if found is None else found.deviance

    def _solve_held(self, column: int, value: float) -> Solution | None:
        """The offset takes the other columns' expected moves too, since the held one's alone may be huge."""
        finite, others = self.finite[column], np.flatnonzero(self.members)
        origin = self.coef if finite else np.zeros(len(self.coef))
        guess = origin + (value - origin[column]) * self._trace(column)[1]
        shift = partial(Block.shifted, stored=self.problem.matrix.layout.columns.expand(guess))
        problem = self.problem.with_columns(others[others != column]).amended(shift)
        try:
            return solve(problem, np.zeros(len(guess)) if finite and self.base.limit is None else None, False)
        except IwlsError:
            return None


class _PenalizedProfile(_Profile):
    """With Jeffreys' penalty, which is that of the whole model even while a coefficient is held."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        family = model.family
        if self.problem.arithmetic.edges:
            raise IwlsError(
                f"A Firth fit with the {family.link.name} link has no penalized likelihood to profile. "
                f'Use Wald intervals, method="ml", or the {family.canonical_link} link.'
            )
        self.penalized = best = PenalizedDeviance(self.problem, self.coef)
        self.coef = self.estimates = best.coef
        self.deviance, self.covariance = best.deviance, best.covariance
        self.solved: dict[int, list[Floats]] = {}

    def _solve_together(self, points: Sequence[tuple[int, float]]) -> dict[tuple[int, float], float]:
        return {}

    def _deviance(self, column: int, value: float) -> float:
        """Start on the line from the estimates through the nearest solution."""
        solved = self.solved.setdefault(column, [])
        nearest = min(solved, key=lambda coef: abs(coef[column] - value), default=None)
        moves = self._trace(column)[1] if nearest is None else nearest - self.coef
        if nearest is not None and moves[column] * (value - self.coef[column]) <= 0:
            moves = self._trace(column)[1]
        try:
            start = self.coef + moves * (value - self.coef[column]) / moves[column]
            coef, deviance = self.penalized.minimize(start, column)
        except IwlsError:
            return math.inf
        solved.append(coef)
        return deviance


def _interpolate(points: Sequence[tuple[float, float]], target: float) -> float:
    """Where the root reaches the target, with the value as a polynomial in the root; NaN if it is none."""
    (origin, _), roots = points[0], [root for _, root in points]
    if len(set(roots)) < max(len(roots), 2):
        return math.nan
    return origin + sum(
        (value - origin) * math.prod((target - other) / (root - other) for other in roots if other != root)
        for value, root in points[1:]
    )

"""The elastic net as an inner solve of the Newton loop, carried from one penalty to the next."""

import itertools
import math
from collections import deque

import numpy as np

from iwls.basics import Floats, Ints
from iwls.errors import IwlsError
from iwls.solver.boundary import edge_cuts
from iwls.solver.elastic_net.hessian import Hessian, form_hessian
from iwls.solver.elastic_net.shrink import Limits, Penalty, shrink, shrink_within
from iwls.solver.elastic_net.standardize import standardize
from iwls.solver.maximize import MOST_ITERATIONS, maximize
from iwls.solver.newton import InnerSolve, Step, descend
from iwls.solver.problem import Curvature, Point, Problem
from iwls.solver.start import first_point, least_squares_start

_SPARE_COLUMNS = 150
"""How many columns the working set holds beyond twice those in use."""


class ElasticNet(InnerSolve):
    """Proximal Newton steps on a matrix that is kept until its errors have cost as much as a new one.

    The matrix covers a working set of columns. Every pass gives the whole score, and so shows if
    another column should enter.
    """

    _hessian: Hessian
    """The working set's matrix. The first step chooses that set and forms it."""

    def __init__(self, problem: Problem, intercept: bool, l1_ratio: float, owners: Ints) -> None:
        """`owners` gives each design column a number, the same for columns that are penalized together."""
        self.standardized = scaled = standardize(problem, intercept)
        super().__init__(scaled.problem, precise=False)
        self.l1_ratio, self.level = l1_ratio, math.inf
        is_free = np.arange(len(scaled.spreads)) == scaled.free
        self._usable = np.flatnonzero((scaled.spreads > 0) | is_free)
        self._scales = np.where(scaled.spreads > 0, scaled.spreads, 1.0)
        owners = np.where(is_free, -1, owners[problem.matrix.positions])[self._usable]
        starts = np.append(np.flatnonzero(np.diff(owners, prepend=-2)), len(owners))
        weights = problem.totals.weight * (owners[starts[:-1]] >= 0)
        self._norm_weights = weights * np.sqrt(np.diff(starts))
        self._all = Penalty(starts, l1_ratio * self._norm_weights, (1 - l1_ratio) / scaled.response * weights)
        self._groups = self._columns = np.empty(0, np.intp)
        self._working = self._all.select(self._groups)
        # The matrix's last error, the passes that it has been kept for, and a new one's cost in passes.
        self._rate = self._waste = self._cost = 0.0
        self._cuts = edge_cuts(self.problem) if self.problem.bounded else None
        self._null_on_edge = False
        self.null = self._last = self._null_point()
        pulls = self._pulls(self.null)
        self.entry = float(pulls.max(initial=0, where=np.isfinite(pulls)))
        """The lasso penalty below which the first group enters."""
        self._path: deque[tuple[float, Point]] = deque(maxlen=3)

    def _null_point(self) -> Point:
        problem, free = self.problem, self.standardized.free
        coef = np.zeros(len(problem.matrix))
        if free >= 0:
            found = maximize(problem.intercept_only())
            if found.limit is not None:
                raise IwlsError(
                    "The response is at the end of its range in every row used, so the intercept is infinite "
                    "at any penalty. Check the response or, in cross-validation, use more folds."
                )
            coef[free], self._null_on_edge = found.coef[0] / self.standardized.constant, found.edge_rows > 0
        point = problem.evaluate(coef)
        if free < 0 and not math.isfinite(point.deviance):
            point = first_point(problem, least_squares_start(problem), None)
        return point

    def _pulls(self, point: Point) -> Floats:
        """For each group, the lasso penalty that balances its score; infinite for the intercept."""
        norms = self._all.norms((point.score / self._scales)[self._usable])
        return np.where(self._norm_weights > 0, norms / self._norm_weights, np.inf)

    def penalty(self, coef: Floats) -> float:
        return 2 * self.level * self._all.value((coef * self._scales)[self._usable])

    def curvature(self, point: Point, step: Step) -> Curvature | None:
        return None

    def threshold(self, point: Point) -> float:
        """Within 0.0003 standard errors of the optimum, and nearer where passes are cheap."""
        nobs = self.problem.totals.nobs
        tolerance = min(max(1e-17 * self.problem.totals.rows**2, 1e-14), 1e-7) + 1e-20 * nobs
        unit = max(self.unit(point), 1e-6 * self.unit(self.null))
        return tolerance * unit + 1e4 * self.rounding(point)

    def propose(self, point: Point) -> Step:
        self._rate = self._mismatch(point)
        due = self._rate > 0.2 or (self._waste >= self._cost and self._rate > 1e-4)
        fresh = due or self._overlooks(point)
        if fresh:
            self._refresh(point)
        self._last = point
        direction = self._minimize(point, point.score) - point.coef
        moved = (direction * self._scales)[self._columns]
        ridge = self.level * float(self._working.ridge @ self._working.sums(moved**2))
        return Step(direction, max(self._bend(direction), 0.0) + ridge, fresh)

    def _minimize(self, point: Point, score: Floats) -> Floats:
        columns, scales = self._columns, self._scales[self._columns]
        start, pull = point.coef[columns] * scales, score[columns] / scales
        quadratic = (self._hessian, self._working.times(self.level), start, pull, self.threshold(point))
        coef, cuts = np.zeros(len(score)), self._cuts
        if cuts is None or not len(cuts.rows):
            coef[columns] = shrink(*quadratic) / scales
        slack = 1e-12 * self.problem.arithmetic.reach
        while cuts is not None:
            if len(cuts.rows):
                limits = Limits(cuts.rows[:, columns] / scales, cuts.bounds, slack)
                coef[columns] = shrink_within(*quadratic, limits) / scales
            if not cuts.tighten(coef, 100 * slack):
                break
        return coef

    def _surprise(self, start: Point, end: Point) -> tuple[Floats, Floats]:
        """The fall in the working set's scaled score that the matrix expects, and what it misses."""
        expected = self._hessian.dot(((end.coef - start.coef) * self._scales)[self._columns])
        return expected, ((start.score - end.score) / self._scales)[self._columns] - expected

    def _mismatch(self, point: Point) -> float:
        """The matrix's squared relative error on the last move: about the next gain over this one."""
        if not len(self._columns):
            return math.inf
        if self.problem.family.linear:
            return 0.0
        expected, missed = self._surprise(self._last, point)
        sizes = self._centred_size(expected), self._centred_size(missed)
        return sizes[1] / sizes[0] if sizes[0] > 0 else self._rate

    def _centred_size(self, score: Floats) -> float:
        """A score's squared length, as if the centred columns were uncorrelated."""
        free, diagonal = self._hessian.free, self._hessian.centred
        centred = score - self._hessian.slopes * score[free]
        size = np.sum(centred**2 / diagonal, where=diagonal > 0)
        return float(size + (score[free] ** 2 / self._hessian.diagonal[free] if free >= 0 else 0))

    @property
    def _complete(self) -> bool:
        return len(self._columns) == len(self._usable)

    def _overlooks(self, point: Point) -> bool:
        """Whether a group outside the working set would enter."""
        if self._complete:
            return False
        return bool((np.delete(self._pulls(point), self._groups) > self.level * self.l1_ratio).any())

    def _refresh(self, point: Point) -> None:
        """Choose the groups in use and those nearest to entering, and form their matrix."""
        sizes, layout = self._all.sizes, self.problem.matrix.layout
        used = self._all.norms(point.coef[self._usable]) > 0
        order = np.argsort(-np.where(used, np.inf, self._pulls(point)), kind="stable")
        room = 2 * sizes[used].sum() + _SPARE_COLUMNS
        narrow = len(layout.dense) + layout.width // 100 < 1.5 * room
        if narrow or self.l1_ratio * self.level == 0 or self._cuts is not None:
            room = len(self._usable)
        self._groups = np.sort(order[np.cumsum(sizes[order]) - sizes[order] < room])
        self._columns = self._usable[np.repeat(np.isin(np.arange(len(sizes)), self._groups), sizes)]
        self._working, free = self._all.select(self._groups), self.standardized.free
        free = int(np.searchsorted(self._columns, free)) if free >= 0 else -1
        self._hessian = form_hessian(
            self.problem, point.coef, self._columns, self._scales[self._columns], free
        )
        rows, width = self.problem.totals.rows, len(self._columns)
        # With few rows for each column, a step's own algebra costs more than the matrix.
        self._cost = min(layout.information_cost(rows), 2 + width / 20, 1 + rows / max(width, 1))
        self._waste = 0.0

    def solve(self, level: float) -> tuple[Floats, float]:
        """The design coefficients and the deviance at a penalty, which should be below the last."""
        self.level = level
        at_rest = not self.penalty(self.null.coef) and level * self.l1_ratio >= self.entry * (1 - 1e-12)
        if (at_rest and not self._null_on_edge) or not self._norm_weights.any():
            return self.standardized.lift(self.null.coef), self.null.deviance
        before = math.inf
        for point, step in itertools.islice(descend(self, self._predict()), MOST_ITERATIONS):
            threshold, rate = self.threshold(point), max(self._rate, step.gain / before, 1e-4)
            stalled = step.gain > 0.5 * before and step.gain < 1e-13 * point.deviance
            exact = self.problem.family.linear and self._complete and step.gain < point.deviance
            if step.gain * min(rate, 1) <= threshold or stalled or exact:
                self._path.append((level, point))
                fall = 2 * float(point.score @ step.direction) - self._bend(step.direction)
                return self.standardized.lift(point.coef + step.direction), max(point.deviance - fall, 0.0)
            before, self._waste = step.gain, self._waste + 1
        raise IwlsError(
            f"The fit at penalty {level:.4g} did not converge for {self.problem.family.description}. "
            "Use larger penalties, or another link."
        )

    def _bend(self, direction: Floats) -> float:
        moved = (direction * self._scales)[self._columns]
        return float(moved @ self._hessian.dot(moved))

    def _predict(self) -> Point:
        """A first point for this penalty.

        What the matrix misses of the score changes smoothly along the path, even where columns enter,
        so it is extrapolated, and the quadratic model is solved with it.
        """
        last = self._last
        if not self._path or (self.problem.family.linear and self._complete):
            return last
        score, levels = last.score.copy(), [level for level, _ in self._path]
        if len(levels) > 1 and levels[-1] - self.level < 2 * (levels[-2] - levels[-1]):
            for level, point in list(self._path)[:-1]:
                share = math.prod(
                    (self.level - other) / (level - other) for other in levels if other != level
                )
                score[self._columns] += share * self._surprise(point, last)[1] * self._scales[self._columns]
        trial = self.problem.evaluate(self._minimize(last, score))
        better = trial.deviance + self.penalty(trial.coef) <= last.deviance + self.penalty(last.coef)
        return trial if better and np.isfinite(trial.score).all() else last

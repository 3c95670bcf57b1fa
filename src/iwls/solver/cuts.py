"""Linear constraints on every row, of which only the few that matter are ever collected."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from iwls.basics import Floats, Ints, Mask
from iwls.design.block import Block
from iwls.design.columns import ColumnMap
from iwls.engine.parts import Parts
from iwls.errors import IwlsError
from iwls.solver.algebra import Covariance

Constraints = Callable[[Block], Iterable[tuple[Floats, Floats]]]
"""Signs and bounds for a block's rows, meaning sign * x'b >= bound. A bound of -inf leaves a row free."""

_ROUNDS = 200


class Cuts:
    """The constraints found so far: `rows @ coef >= bounds`."""

    def __init__(
        self, blocks: Parts[Block], columns: ColumnMap, width: int, constraints: Constraints
    ) -> None:
        self.blocks, self.columns, self.constraints = blocks, columns, constraints
        self.rows, self.bounds = np.empty((0, width)), np.empty(0)
        self._most = min(2 * width + 10, 200)

    def tighten(self, coef: Floats, tolerance: float) -> bool:
        """One pass that adds the rows that `coef` violates most. False if it violates no new one."""
        worst = partial(_worst, self.constraints, self.columns.expand(coef), tolerance, self._most)
        found = self.blocks.sum(worst)
        if not found:
            return False
        excess, stored, bounds = map(np.concatenate, zip(*found, strict=True))
        chosen = _largest_distinct(excess, self._most)
        cuts = np.column_stack([self.columns.fold(stored[chosen]), bounds[chosen]])
        cuts = np.unique(np.concatenate([np.column_stack([self.rows, self.bounds]), cuts]), axis=0)
        grew = len(cuts) > len(self.bounds)
        self.rows, self.bounds = cuts[:, :-1], cuts[:, -1]
        return grew

    def nearest(self, target: Floats, metric: Covariance, tolerance: float) -> tuple[Floats, Mask] | None:
        """The feasible point nearest the target, with the cuts that hold it; None if there is none.

        Distance is by the inverse of `metric`, so the result of a Newton step's target is the
        constrained minimum of its quadratic model.
        """
        for _ in range(_ROUNDS):
            found = self._project(target, metric)
            if found is None or not self.tighten(found[0], tolerance):
                return found
        raise IwlsError(
            "The fit did not settle which means lie at the edge of their range. Try another link."
        )

    def _project(self, target: Floats, metric: Covariance) -> tuple[Floats, Mask] | None:
        shortfall = self.bounds - self.rows @ target
        if not (shortfall > 0).any():
            return target, np.zeros(len(shortfall), bool)
        from scipy.optimize import nnls

        # Least distance programming: its dual is non-negative least squares.
        white = metric.whiten(self.rows)
        lengths = np.maximum(np.linalg.norm(white, axis=1), 1e-300)
        white, distances = white / lengths[:, None], shortfall / lengths
        system = np.vstack([white.T, np.maximum(distances / distances.max(), -1e8)])
        multipliers, residual = nnls(
            system, np.eye(1, len(system), len(system) - 1)[0], maxiter=50 * sum(system.shape)
        )
        if residual < 1e-10:
            return None
        active, point = multipliers > 0, target
        inverse = np.linalg.pinv(white[active], rcond=1e-12)
        for _ in range(3):  # refinement lands exactly on the constraints, however distant the target
            missing = (self.bounds - self.rows @ point)[active] / lengths[active]
            point = point + metric.colour(inverse @ missing)
        return point, active


def _largest_distinct(values: Floats, most: int) -> Ints:
    """Equal violations nearly always come from equal rows, of which one is enough."""
    return np.unique(values, return_index=True)[1][-most:]


def _worst(
    constraints: Constraints, stored: Floats, tolerance: float, most: int, block: Block
) -> list[tuple[Floats, Floats, Floats]]:
    values, found = block.dot(stored), []
    for signs, bounds in constraints(block):
        excess = bounds - signs * values
        violated = np.flatnonzero(excess > tolerance)
        if len(violated):
            rows = violated[_largest_distinct(excess[violated], most)]
            found.append((excess[rows], block.take(rows).tdot(np.diag(signs[rows])), bounds[rows]))
    return found

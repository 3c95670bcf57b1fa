"""What solving a problem gives. It holds no rows."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from iwls.basics import Floats, Ints, Mask
from iwls.design.block import Block
from iwls.design.columns import ColumnMap
from iwls.families import Family
from iwls.solver.algebra import Covariance
from iwls.solver.rank import Rank, noise


class Gaps(NamedTuple):
    """Directions in which the rows say nothing about the coefficients."""

    columns: Ints
    """The columns that were set aside for it."""
    partners: tuple[tuple[int, ...], ...]
    """For each of them, the columns that it is a combination of."""
    probe: Floats
    """A vector v with |x'v| > 1 for rows that depend on them."""

    @staticmethod
    def of(rank: Rank | None) -> "Gaps | None":
        if rank is None or not len(rank.aliased):
            return None
        # An irregular mix of the null vectors misses a row only by a fluke, and costs one product.
        mix = (1 + np.random.default_rng(0).random(len(rank.aliased))) / noise(rank.null, rank.sizes)
        pairs = zip(rank.aliased.tolist(), rank.null, strict=True)
        partners = tuple(tuple(j for j in np.flatnonzero(row).tolist() if j != own) for own, row in pairs)
        return Gaps(rank.aliased, partners, mix @ rank.null / 30)

    def select(self, which: Mask) -> "Gaps | None":
        partners = tuple(itertools.compress(self.partners, which))
        return Gaps(self.columns[which], partners, self.probe) if partners else None

    def join(self, other: "Gaps") -> "Gaps":
        return Gaps(
            np.concatenate([self.columns, other.columns]),
            self.partners + other.partners,
            self.probe + other.probe,
        )


class Limit(NamedTuple):
    """How a separated fit goes to infinity."""

    directions: Floats
    """Design vectors, each infinitely faster than the next; |x'd| > 1 where a row follows one."""
    rows: float
    gaps: Gaps
    """What the other rows leave open."""


@dataclass(eq=False, slots=True)
class Solution:
    """Estimates in design coordinates. `coef` is always finite, and zero outside the model's columns."""

    family: Family
    """With its theta or power, if that was estimated."""
    coef: Floats
    deviance: float
    rank: int
    iterations: int
    converged: bool = True
    covariance: Covariance | None = None
    """At unit dispersion; None unless the solve was precise."""
    pearson: float | None = None
    """None unless the dispersion is estimated."""
    aliased: Gaps | None = None
    limit: Limit | None = None
    edge_rows: int = 0
    edge_width: float = 0.0
    """How near an end of its range a linear predictor counts as on it."""
    shape_error: float | None = None
    """The standard error of an estimated theta or power."""

    @property
    def finite(self) -> Mask:
        """The columns whose coefficients are neither aliased nor left open by separation."""
        finite = np.ones(len(self.coef), bool)
        if self.limit is not None:
            finite[list(itertools.chain(self.limit.gaps.columns, *self.limit.gaps.partners))] = False
        if self.aliased is not None:
            finite[self.aliased.columns] = False
        return finite

    @property
    def estimates(self) -> Floats:
        """The coefficients as reported: infinite where they diverge, and NaN where nothing decides them."""
        estimates = np.where(self.finite, self.coef, np.nan)
        if self.limit is not None:
            for direction in self.limit.directions[::-1]:
                estimates = np.where(direction == 0, estimates, np.copysign(np.inf, direction))
        return estimates

    def predictor(self, columns: ColumnMap) -> Callable[[Block], Floats]:
        """A function for a block's linear predictor: infinite at a limit, and NaN where not estimable."""
        stored = columns.expand
        limit = None if self.limit is None else (stored(self.limit.gaps.probe), stored(self.limit.directions))
        aliased = None if self.aliased is None else stored(self.aliased.probe)
        edges = [edge for edge in self.family.eta_range if self.edge_rows and np.isfinite(edge)]
        return partial(_predict, stored(self.coef), limit, aliased, edges, self.edge_width)


def _predict(
    coef: Floats,
    limit: tuple[Floats, Floats] | None,
    aliased: Floats | None,
    edges: list[float],
    edge_width: float,
    block: Block,
) -> Floats:
    eta = block.eta(coef)
    for edge in edges:
        # A row on the boundary lies exactly on it, not a rounding error to either side.
        eta[np.abs(eta - edge) <= edge_width] = edge
    if limit is not None:
        eta[np.abs(block.dot(limit[0])) > 1] = np.nan
        for speeds in block.dot(limit[1])[::-1]:
            eta = np.where(np.abs(speeds) > 1, np.copysign(np.inf, speeds), eta)
    if aliased is not None:
        eta[np.abs(block.dot(aliased)) > 1] = np.nan
    return eta

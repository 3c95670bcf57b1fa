"""A model matrix as the solver sees it: some columns of stored blocks, perhaps re-expressed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from iwls.basics import Floats, Ints
from iwls.design.block import Block, Gram
from iwls.design.columns import ColumnMap, Information
from iwls.design.layout import Layout
from iwls.engine.parts import Parts
from iwls.solver.algebra import Covariance

Weigh = Callable[[Block], Floats]


@dataclass(frozen=True, eq=False)
class Matrix:
    """Working columns over blocks.

    Coefficients come in two coordinates: *design* has an entry for every column of the layout, and
    *working* has one for each column here. `lift` and `lower` convert between them.
    """

    source: Parts[Block]
    """The blocks as stored, for use with `layout.columns` and design coordinates."""
    layout: Layout
    blocks: Parts[Block]
    """The blocks for use with `columns` and working coordinates."""
    columns: ColumnMap
    positions: Ints
    """The design column behind each working column."""
    shifts: tuple[tuple[Ints, Floats], ...] = ()
    """Design columns that were replaced by residuals, with the combinations that were subtracted."""

    @staticmethod
    def of(source: Parts[Block], layout: Layout, columns: Ints | None = None) -> "Matrix":
        """All of the layout's columns, or the given ones."""
        every = np.arange(layout.width)
        positions = layout.columns.order(every if columns is None else columns)
        selected = layout.columns if positions is every else layout.columns.select(positions)
        return Matrix(source, layout, source, selected, positions)

    def __len__(self) -> int:
        return len(self.positions)

    def select(self, keep: Ints) -> "Matrix":
        return replace(self, columns=self.columns.select(keep), positions=self.positions[keep])

    def shifted(self, weak: Ints, combinations: Floats) -> "Matrix":
        """With each weak column replaced by what is left of it after a combination of the others."""
        residuals = -combinations
        residuals[np.arange(len(weak)), weak] = 1
        blocks = self.blocks.map(partial(Block.extended, stored=self.columns.expand(residuals)))
        shifts = (*self.shifts, (self.positions[weak], self._spread(combinations)))
        return replace(self, blocks=blocks, columns=self.columns.redirect(weak), shifts=shifts)

    def lift(self, working: Floats) -> Floats:
        design = self._spread(working)
        for weak, combinations in reversed(self.shifts):
            design -= design[..., weak] @ combinations
        return design

    def lower(self, design: Floats) -> Floats:
        for weak, combinations in self.shifts:
            design = design + design[..., weak] @ combinations
        return design[..., self.positions]

    def lift_covariance(self, covariance: Covariance) -> Covariance:
        # Only the large factor has a diagonal part, and its columns are never shifted.
        return Covariance(self._spread(covariance.diagonal), self.lift(covariance.root.T).T)

    def _spread(self, working: Floats) -> Floats:
        design = np.zeros((*working.shape[:-1], self.layout.width))
        design[..., self.positions] = working
        return design

    def products(self, weigh: Weigh) -> tuple[Information, Floats]:
        """One pass for X'WX and X'W1."""

        def products(block: Block) -> tuple[Gram, Floats]:
            weights = weigh(block)
            return block.gram(weights), block.tdot(weights)

        gram, sums = self.blocks.sum(products)
        return self.columns.fold_gram(gram), self.columns.fold(sums)


def used(block: Block) -> Floats:
    """1 for the rows that count, and 0 for those of zero weight."""
    weights = block.response.weights
    return np.ones(len(block)) if weights is None else (weights > 0).astype(float)

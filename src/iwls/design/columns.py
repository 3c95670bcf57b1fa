"""The map between a model's columns and the stored columns of a block."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from iwls.basics import Floats, Ints, lazy
from iwls.design.block import Gram, Streams


class Information(NamedTuple):
    """X'WX, whose leading columns are the levels of one large factor and so meet only on the diagonal."""

    lead: Floats
    cross: Floats
    """Leading columns by the others."""
    core: Floats

    @property
    def diagonal(self) -> Floats:
        return np.concatenate([self.lead, self.core.diagonal()])

    def dot(self, vectors: Floats) -> Floats:
        head, rest = vectors[..., : len(self.lead)], vectors[..., len(self.lead) :]
        return np.concatenate(
            [head * self.lead + rest @ self.cross.T, head @ self.cross + rest @ self.core], -1
        )

    def full(self) -> Floats:
        if not len(self.lead):
            return self.core
        return np.block([[np.diag(self.lead), self.cross], [self.cross.T, self.core]])

    def times(self, factor: float) -> "Information":
        return Information(self.lead * factor, self.cross * factor, self.core * factor)


class ColumnMap(ABC):
    """X = ZE for a matrix E of zeros and ones. Vectors may be stacked; columns are the last axis."""

    @abstractmethod
    def expand(self, coef: Floats) -> Floats:
        """Eb: coefficients for `Block.dot`."""

    @abstractmethod
    def fold(self, sums: Floats) -> Floats:
        """E's: the model's sums, from those of `Block.tdot`."""

    @abstractmethod
    def fold_gram(self, gram: Gram) -> Information:
        """E'GE. The columns must be in the order that `order` gives."""

    @abstractmethod
    def select(self, columns: Ints) -> "ColumnMap":
        """The map of some of the columns."""

    @abstractmethod
    def redirect(self, columns: Ints) -> "ColumnMap":
        """The map in which these columns are those that `Block.extended` has added."""

    def order(self, columns: Ints) -> Ints:
        """The columns, with those of the large factor first."""
        return columns


class DenseMap(ColumnMap):
    """Each column is one dense row of the block."""

    def __init__(self, rows: Ints, stored: int) -> None:
        self.rows, self.stored = rows, stored

    def expand(self, coef: Floats) -> Floats:
        if self._same:
            return coef
        stored = np.zeros((*coef.shape[:-1], self.stored))
        np.add.at(stored.T, self.rows, coef.T)
        return stored

    def fold(self, sums: Floats) -> Floats:
        return sums if self._same else sums[..., self.rows]

    def fold_gram(self, gram: Gram) -> Information:
        core = gram.dense if self._same else gram.dense[self.rows][:, self.rows]
        return Information(np.empty(0), np.empty((0, len(core))), core)

    def select(self, columns: Ints) -> ColumnMap:
        return DenseMap(self.rows[columns], self.stored)

    def redirect(self, columns: Ints) -> ColumnMap:
        rows = self.rows.copy()
        rows[columns] = self.stored + np.arange(len(columns))
        return DenseMap(rows, self.stored + len(columns))

    @lazy
    def _same(self) -> bool:
        return self.rows.tolist() == list(range(self.stored))


class CodedMap(ColumnMap):
    """Each column is a dense row or a sum of slots. The first `lead` slots are the large factor's."""

    def __init__(self, spread: Any, streams: Streams, lead: int) -> None:
        self.spread, self.streams, self.lead = spread, streams, lead
        self._first_slots = spread.indices[spread.indptr[:-1]]

    def expand(self, coef: Floats) -> Floats:
        return np.asarray(self._transposed @ coef.T).T

    def fold(self, sums: Floats) -> Floats:
        return np.asarray(self.spread @ sums.T).T

    def fold_gram(self, gram: Gram) -> Information:
        assert gram.cross is not None
        upper, slots = self._upper(gram), self._first_slots[self._first_slots < self.lead]
        square = upper[self.lead :]
        square = square + square.T
        square[np.diag_indices_from(square)] /= 2
        cross = (self._rest @ upper[slots].T).T
        return Information(gram.cross[slots, 0], cross, self._rest @ (self._rest @ square).T)

    def _upper(self, gram: Gram) -> Floats:
        """The upper triangle of Z'WZ, without the large factor's own columns."""
        assert gram.cross is not None and gram.pairs is not None
        slots, lead, streams = self.streams.slots, self.lead, self.streams.table.tolist()
        upper = np.zeros((slots + len(gram.dense), slots + len(gram.dense) - lead))
        upper[:slots, slots - lead :] = gram.cross
        upper[slots:, slots - lead :] = np.triu(gram.dense)
        for s, t, at in self.streams.pairs.tolist():
            (_, _, top, height), (_, _, left, width) = streams[s], streams[t]
            table = gram.pairs[at : at + height * width].reshape(height, width)
            upper[top : top + height, left - lead : left - lead + width] = table
        for s, (code, _, top, cells) in enumerate(streams):
            for other, number, left, _ in streams[s:]:
                if other == code and left >= lead:
                    np.fill_diagonal(
                        upper[top : top + cells, left - lead :], gram.cross[top : top + cells, number]
                    )
        return upper

    def select(self, columns: Ints) -> ColumnMap:
        return CodedMap(self.spread[columns], self.streams, self.lead)

    def redirect(self, columns: Ints) -> ColumnMap:
        from scipy import sparse

        count = self.spread.shape[0]
        rows = np.arange(count)
        rows[columns] = count + np.arange(len(columns))
        wider = sparse.block_diag([self.spread, sparse.eye_array(len(columns))], format="csr")
        return CodedMap(wider[rows], self.streams, self.lead)

    def order(self, columns: Ints) -> Ints:
        return columns[np.argsort(self._first_slots[columns] >= self.lead, kind="stable")]

    @lazy
    def _transposed(self) -> Any:
        return self.spread.T

    @lazy
    def _rest(self) -> Any:
        return (
            self.spread[np.count_nonzero(self._first_slots < self.lead) :, self.lead :]
            if self.lead
            else self.spread
        )

"""A block of encoded rows, and its three products Zb, Z'v and Z'WZ.

The stored matrix Z has a slot for each cell of each stream of codes, and then the dense columns.
A `ColumnMap` relates these to a model's own columns, so that no factor is ever expanded here.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from iwls.basics import Floats, Ints, Mask, lazy
from iwls.families.rows import Response

_CACHED_NUMBERS = 100_000


def beats_blas(columns: int) -> bool:
    """Whether our kernel forms X'WX faster. On many columns it needs AVX-512's 32 registers for that."""
    return columns <= 100 or _has_avx512()


@cache
def _has_avx512() -> bool:
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return "AVX512F" in found or "X86_V4" in found


class Streams:
    """Which rows of codes multiply which dense rows, and which two-way tables their products need."""

    def __init__(self, streams: Sequence[tuple[int, int, int]], compiled: bool = True) -> None:
        """Each stream is its row of codes, its dense row and its number of cells."""
        self.compiled = compiled
        """Whether the data are large enough to be worth loading Numba."""
        starts = list(itertools.accumulate((cells for _, _, cells in streams), initial=0))
        rows = [
            (code, number, start, cells)
            for (code, number, cells), start in zip(streams, starts, strict=False)
        ]
        self.table = np.array(rows, np.int64).reshape(-1, 4)
        self.slots = starts[-1]
        # Two streams on the same codes meet only on a diagonal, which the dense cross sums already hold.
        pairs, self.pair_cells = [], 0
        for s, t in itertools.combinations(range(len(streams)), 2):
            if streams[s][0] != streams[t][0]:
                pairs.append((s, t, self.pair_cells))
                self.pair_cells += streams[s][2] * streams[t][2]
        self.pairs = np.array(pairs, np.int64).reshape(-1, 3)


class Gram(NamedTuple):
    """Z'WZ in three parts: dense by dense, slots by dense, and the streams' two-way tables."""

    dense: Floats
    cross: Floats | None = None
    pairs: Floats | None = None


@dataclass(frozen=True, eq=False)
class Block:
    """Rows that stay in cache through a pass. Vectors may be stacked; rows are always the last axis."""

    dense: Floats
    """Columns by rows. The first is all ones."""
    codes: NDArray[np.uint32]
    streams: Streams
    response: Response
    offset: Floats | None
    rows: range | Ints
    """The rows' positions in the source."""

    def __len__(self) -> int:
        return self.dense.shape[1]

    @property
    def numbers(self) -> int:
        """Roughly how many values a pass over this block handles."""
        return len(self) * (len(self.dense) + 2 * len(self.codes) + 8)

    @property
    def positions(self) -> Ints:
        return np.arange(self.rows.start, self.rows.stop) if isinstance(self.rows, range) else self.rows

    @lazy
    def idle(self) -> Ints | None:
        """The rows of zero weight, if any."""
        weights = self.response.weights
        return None if weights is None or weights.all() else np.flatnonzero(weights == 0)

    def dot(self, stored: Floats) -> Floats:
        slots = self.streams.slots
        out: Floats = np.dot(stored[..., slots:], self.dense)
        if slots and out.size:
            from iwls.design.kernels import gather

            table = np.ascontiguousarray(stored[..., :slots].reshape(-1, slots).T)
            gather(self.codes, self.streams.table, self.dense, table, out.reshape(-1, len(self)))
        return out

    def eta(self, stored: Floats) -> Floats:
        """The linear predictor, offset included."""
        eta = self.dot(stored)
        if self.offset is not None:
            eta += self.offset
        return eta

    def tdot(self, values: Floats) -> Floats:
        sums: Floats = np.dot(values, self.dense.T)
        if not self.streams.slots:
            return sums
        from iwls.design.kernels import scatter

        stacked = np.ascontiguousarray(np.atleast_2d(values))
        table = np.zeros((self.streams.slots, len(stacked)))
        scatter(self.codes, self.streams.table, self.dense, stacked, table)
        return np.concatenate([table.T.reshape(*values.shape[:-1], self.streams.slots), sums], axis=-1)

    def gram(self, weights: Floats) -> Gram:
        streams, weights = self.streams, np.ascontiguousarray(weights)
        if not streams.slots:
            return Gram(self._dense_gram(weights))
        from iwls.design.kernels import scatter_dense, scatter_pairs

        cross, pairs = np.zeros((streams.slots, len(self.dense) + 3)), np.zeros(streams.pair_cells)
        scatter_dense(self.codes, streams.table, self.dense, weights, cross)
        scatter_pairs(self.codes, streams.table, self.dense, streams.pairs, weights, pairs)
        return Gram(self._dense_gram(weights), cross[:, :-3], pairs)

    def _dense_gram(self, weights: Floats) -> Floats:
        width = len(self.dense)
        if self.streams.compiled and beats_blas(width):
            from iwls.design.products import add_products

            products = np.zeros((width + 3, width + 3))
            add_products(self.dense, weights, products)
            return np.where(np.tri(width, dtype=bool), products.T[:width, :width], products[:width, :width])
        # The symmetric product takes half the time, but needs a square root of the weights.
        if width > 12 and weights.min(initial=0) >= 0:
            scaled = self.dense * np.sqrt(weights)
            return np.dot(scaled, scaled.T)
        return np.dot(self.dense * weights, self.dense.T)

    def take(self, rows: slice | Mask | Ints) -> "Block":
        """A copy of some of the rows."""
        offset = None if self.offset is None else self.offset[rows]
        dense, codes = _columns(self.dense, rows), _columns(self.codes, rows)
        positions = self.rows[rows] if isinstance(rows, slice) else self.positions[rows]
        return Block(dense, codes, self.streams, self.response.take(rows), offset, positions)

    def split(self, vectors: int) -> Iterator["Block"]:
        """Smaller blocks, for which this many stacked vectors stay in cache. There is at least one."""
        size = max(_CACHED_NUMBERS // max(vectors, 1), 64, self.streams.slots)
        count = -(-len(self) // size)
        if count <= 1:
            yield self
            return
        for part in range(count):
            yield self.take(slice(part * len(self) // count, (part + 1) * len(self) // count))

    def repeated(self, times: Floats) -> "Block":
        """The same rows, each counted this many times more; zero leaves a row out."""
        old = self.response
        counts = times if old.counts is None else old.counts * times
        return replace(self, response=Response(old.y, old.weigh(times), counts, old.trials))

    def shifted(self, stored: Floats) -> "Block":
        """The same rows with these coefficients' effect moved into the offset."""
        return replace(self, offset=self.eta(stored))

    def extended(self, stored: Floats) -> "Block":
        """The same rows with these combinations of columns added as dense columns."""
        return replace(self, dense=np.concatenate([self.dense, self.dot(stored)]))


def _columns(matrix: NDArray[Any], which: slice | Mask | Ints) -> NDArray[Any]:
    """A contiguous copy. Plain indexing would give a transposed one, slowly and holding the GIL."""
    if isinstance(which, slice):
        return np.ascontiguousarray(matrix[:, which])
    return matrix.compress(which, axis=1) if which.dtype == bool else matrix.take(which, axis=1)


def join(blocks: Sequence[Block]) -> Block:
    """One block with the rows of all."""

    def joined(vectors: Sequence[Floats | None]) -> Floats | None:
        return None if vectors[0] is None else np.concatenate(vectors)  # type: ignore[arg-type]

    responses = [block.response for block in blocks]
    weights, counts, trials = (
        joined([getattr(r, name) for r in responses]) for name in ("weights", "counts", "trials")
    )
    return Block(
        np.concatenate([block.dense for block in blocks], axis=1),
        np.concatenate([block.codes for block in blocks], axis=1),
        blocks[0].streams,
        Response(np.concatenate([response.y for response in responses]), weights, counts, trials),
        joined([block.offset for block in blocks]),
        np.concatenate([block.positions for block in blocks]),
    )

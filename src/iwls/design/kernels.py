"""Numba kernels for the coded part of a block. Importing this module loads or compiles them.

A stream is a row of codes times a row of numbers. `streams[s]` holds its row in `codes`, its row in
`dense` (row 0 is all ones), its first slot and its number of slots.

Adding to a slot waits for the last addition to it, which makes sorted data or one common level several
times slower. So small tables are kept in four copies, or lanes, that consecutive rows take in turn.
"""

from typing import Any

import numpy as np
from numba import types

from iwls.compiled import kernel
from iwls.design.products import MATRIX, VECTOR

_TILE = 64
_FEW = 5
"""Up to this many vectors are faster one at a time than in tiles."""
_ONE, _TWO, _THREE = np.uint64(1), np.uint64(2), np.uint64(3)
_TABLE = types.Array(types.int64, 2, "C", readonly=True)
_BLOCK = (types.Array(types.uint32, 2, "C", readonly=True), _TABLE, MATRIX)


@kernel(types.uint64(types.int64, types.int64))
def _lanes(cells: int, rows: int) -> Any:
    return np.uint64(4 if 16 * cells < rows else 1)


@kernel(types.void(*_BLOCK, MATRIX, types.float64[:, ::1]))
def gather(codes: Any, streams: Any, dense: Any, table: Any, out: Any) -> None:
    """Add each row's slots of `table` (slots by vectors) to `out` (vectors by rows)."""
    vectors, rows = out.shape
    if vectors <= _FEW:
        for v in range(vectors):
            for s in range(len(streams)):
                code, number, target = codes[streams[s, 0]], dense[streams[s, 1]], out[v]
                part = table[streams[s, 2] :, v]
                for i in range(rows):
                    target[i] += part[code[i]] * number[i]
        return
    # Working on a transposed tile lets the loop over vectors use SIMD.
    tile = np.empty((_TILE, vectors))
    for start in range(0, rows, _TILE):
        size = min(_TILE, rows - start)
        tile[:] = 0.0
        for s in range(len(streams)):
            code, number = codes[streams[s, 0], start:], dense[streams[s, 1], start:]
            part = table[streams[s, 2] :]
            for i in range(size):
                slot, value = code[i], number[i]
                for v in range(vectors):
                    tile[i, v] += part[slot, v] * value
        for v in range(vectors):
            target = out[v, start:]
            for i in range(size):
                target[i] += tile[i, v]


@kernel(types.void(*_BLOCK, MATRIX, types.float64[:, ::1]))
def scatter(codes: Any, streams: Any, dense: Any, values: Any, table: Any) -> None:
    """Add `values` (vectors by rows) to each row's slots of `table` (slots by vectors)."""
    vectors, rows = values.shape
    if vectors <= _FEW:
        for v in range(vectors):
            for s in range(len(streams)):
                code, number, lanes = codes[streams[s, 0]], dense[streams[s, 1]], _lanes(streams[s, 3], rows)
                source, sums = values[v], np.zeros(streams[s, 3] * np.int64(lanes))
                for i in range(rows):
                    sums[code[i] * lanes + (np.uint64(i) & (lanes - _ONE))] += source[i] * number[i]
                for k in range(len(sums)):
                    table[streams[s, 2] + (k if lanes == 1 else k >> 2), v] += sums[k]
        return
    tile = np.empty((_TILE, vectors))
    for start in range(0, rows, _TILE):
        size = min(_TILE, rows - start)
        for v in range(vectors):
            source = values[v, start:]
            for i in range(size):
                tile[i, v] = source[i]
        for s in range(len(streams)):
            code, number = codes[streams[s, 0], start:], dense[streams[s, 1], start:]
            part = table[streams[s, 2] :]
            for i in range(size):
                slot, value = code[i], number[i]
                for v in range(vectors):
                    part[slot, v] += tile[i, v] * value


@kernel(types.void(*_BLOCK, _TABLE, VECTOR, types.float64[::1]))
def scatter_pairs(codes: Any, streams: Any, dense: Any, pairs: Any, weights: Any, tables: Any) -> None:
    """Add up a two-way table for each of `pairs`: two streams and where their table starts."""
    for p in range(len(pairs)):
        s, t, table = pairs[p, 0], pairs[p, 1], tables[pairs[p, 2] :]
        down, across, width = codes[streams[s, 0]], codes[streams[t, 0]], np.uint64(streams[t, 3])
        first, second = dense[streams[s, 1]], dense[streams[t, 1]]
        cells = streams[s, 3] * streams[t, 3]
        lanes = _lanes(cells, len(weights))
        sums = table if lanes == 1 else np.zeros(4 * cells)
        for i in range(len(weights)):
            at = (down[i] * width + across[i]) * lanes + (np.uint64(i) & (lanes - _ONE))
            sums[at] += weights[i] * first[i] * second[i]
        for k in range(0 if lanes == 1 else len(sums)):
            table[k >> 2] += sums[k]


@kernel(types.void(*_BLOCK, VECTOR, types.float64[:, ::1]))
def scatter_dense(codes: Any, streams: Any, dense: Any, weights: Any, table: Any) -> None:
    """Add the weighted dense columns to each row's slots of `table`, which has three spare columns."""
    last = len(dense) - 1
    for s in range(len(streams)):
        code, number, cells = codes[streams[s, 0]], dense[streams[s, 1]], streams[s, 3]
        lanes = _lanes(cells, len(weights))
        for j in range(0, last + 1, 4):
            x0, x1, x2, x3 = (
                dense[j],
                dense[min(j + 1, last)],
                dense[min(j + 2, last)],
                dense[min(j + 3, last)],
            )
            sums = np.zeros(4 * cells * np.int64(lanes))
            for i in range(len(weights)):
                at, weight = (
                    (code[i] * lanes + (np.uint64(i) & (lanes - _ONE))) << _TWO,
                    weights[i] * number[i],
                )
                sums[at] += weight * x0[i]
                if j < last:
                    sums[at + _ONE] += weight * x1[i]
                    sums[at + _TWO] += weight * x2[i]
                    sums[at + _THREE] += weight * x3[i]
            for k in range(len(sums)):
                table[streams[s, 2] + (k >> (2 if lanes == 1 else 4)), j + (k & 3)] += sums[k]

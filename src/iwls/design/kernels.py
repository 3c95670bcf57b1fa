"""Numba kernels for the coded part of a block. Importing this module loads or compiles them.

A stream is a row of codes times a row of numbers. `streams[s]` holds its row in `codes`, its row in
`dense` (row 0 is all ones), its first slot and its number of slots.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

_TILE = 64
_CODES = types.Array(types.uint32, 2, "C", readonly=True)
_STREAMS = types.Array(types.int64, 2, "C", readonly=True)
_MATRIX = types.Array(types.float64, 2, "C", readonly=True)
_VECTOR = types.Array(types.float64, 1, "C", readonly=True)


def _kernel(*arguments: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def compile_now(function: Callable[..., None]) -> Callable[..., None]:
        signature = types.void(_CODES, _STREAMS, _MATRIX, *arguments)
        try:
            compiled = numba.njit(signature, nogil=True, cache=True)(function)
        except (RuntimeError, OSError):  # no folder to cache in
            compiled = numba.njit(signature, nogil=True)(function)
        return compiled

    return compile_now


@_kernel(_MATRIX, types.float64[:, ::1])
def gather(codes: Any, streams: Any, dense: Any, table: Any, out: Any) -> None:
    """Add each row's slots of `table` (slots by vectors) to `out` (vectors by rows)."""
    vectors, rows = out.shape
    if vectors == 1:
        for s in range(len(streams)):
            code, number, part = codes[streams[s, 0]], dense[streams[s, 1]], table[streams[s, 2] :]
            for i in range(rows):
                out[0, i] += part[code[i], 0] * number[i]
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


@_kernel(_MATRIX, types.float64[:, ::1])
def scatter(codes: Any, streams: Any, dense: Any, values: Any, table: Any) -> None:
    """Add `values` (vectors by rows) to each row's slots of `table` (slots by vectors)."""
    vectors, rows = values.shape
    if vectors == 1:
        for s in range(len(streams)):
            code, number, part = codes[streams[s, 0]], dense[streams[s, 1]], table[streams[s, 2] :]
            for i in range(rows):
                part[code[i], 0] += values[0, i] * number[i]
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


@_kernel(_STREAMS, _VECTOR, types.float64[::1])
def scatter_pairs(codes: Any, streams: Any, dense: Any, pairs: Any, weights: Any, tables: Any) -> None:
    """Add up a two-way table for each of `pairs`: two streams and where their table starts."""
    for p in range(len(pairs)):
        s, t, table = pairs[p, 0], pairs[p, 1], tables[pairs[p, 2] :]
        down, across, width = codes[streams[s, 0]], codes[streams[t, 0]], np.uint64(streams[t, 3])
        if streams[s, 1] == 0 and streams[t, 1] == 0:
            for i in range(len(weights)):
                table[down[i] * width + across[i]] += weights[i]
        else:
            first, second = dense[streams[s, 1]], dense[streams[t, 1]]
            for i in range(len(weights)):
                table[down[i] * width + across[i]] += weights[i] * first[i] * second[i]

"""A Numba kernel for the dense part of Z'WZ. Importing this module loads or compiles it."""

from typing import Any

import numpy as np
from numba import types

from iwls.compiled import kernel

MATRIX = types.Array(types.float64, 2, "C", readonly=True)
VECTOR = types.Array(types.float64, 1, "C", readonly=True)
_TILE = 512
_PANEL = 128
"""A tile of this many columns stays in the second-level cache."""


@kernel(types.void(MATRIX, VECTOR, types.float64[:, ::1]), fastmath={"reassoc", "contract"})
def add_products(dense: Any, weights: Any, out: Any) -> None:
    """Add the upper triangle of the weighted products to `out`, which has three spare rows and columns.

    BLAS spends most of its time copying when there are few columns. This reads each tile of rows once
    and keeps four by four sums in registers, which is two to four times as fast below 100 columns.
    """
    last, rows = len(dense) - 1, len(weights)
    weighted = np.empty((4, _TILE))
    a0, a1, a2, a3 = weighted[0], weighted[1], weighted[2], weighted[3]
    panels = -(-len(dense) // _PANEL)
    for job in range(-(-rows // _TILE) * panels):
        start, panel = job // panels * _TILE, job % panels * _PANEL
        size, w, end = min(_TILE, rows - start), weights[start:], min(panel + _PANEL, last + 1)
        for a in range(0, end, 4):
            for j in range(4):
                column = dense[min(a + j, last), start:]
                for i in range(size):
                    weighted[j, i] = column[i] * w[i]
            for b in range(max(a, panel), end, 4):
                b0, b1 = dense[b, start:], dense[min(b + 1, last), start:]
                b2, b3 = dense[min(b + 2, last), start:], dense[min(b + 3, last), start:]
                s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = 0.0
                for i in range(size):
                    x0, x1, x2, x3 = b0[i], b1[i], b2[i], b3[i]
                    s0, s1, s2, s3 = s0 + a0[i] * x0, s1 + a0[i] * x1, s2 + a0[i] * x2, s3 + a0[i] * x3
                    t0, t1, t2, t3 = t0 + a1[i] * x0, t1 + a1[i] * x1, t2 + a1[i] * x2, t3 + a1[i] * x3
                    u0, u1, u2, u3 = u0 + a2[i] * x0, u1 + a2[i] * x1, u2 + a2[i] * x2, u3 + a2[i] * x3
                    v0, v1, v2, v3 = v0 + a3[i] * x0, v1 + a3[i] * x1, v2 + a3[i] * x2, v3 + a3[i] * x3
                sums = (s0, s1, s2, s3, t0, t1, t2, t3, u0, u1, u2, u3, v0, v1, v2, v3)
                for j in range(16):
                    out[a + j // 4, b + j % 4] += sums[j]

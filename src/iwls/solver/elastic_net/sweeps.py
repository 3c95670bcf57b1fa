"""The Numba kernel for coordinate descent. Importing this module loads or compiles it."""

import math
from typing import Any

import numpy as np
from numba import types

from iwls.compiled import kernel

_VECTOR, _MATRIX, _INDEX = types.float64[::1], types.float64[:, ::1], types.int64[::1]
_SIGNATURE = types.float64(
    *(_VECTOR, _MATRIX, _MATRIX, _MATRIX, _MATRIX),
    *(types.int64, _VECTOR, _INDEX, _VECTOR, _VECTOR, _VECTOR),
    *(_VECTOR, _VECTOR, types.int64, types.float64),
)


@kernel(_SIGNATURE, fastmath={"reassoc", "contract"})
def sweep(
    lead: Any,
    cross: Any,
    cross_t: Any,
    core: Any,
    root: Any,
    free: int,
    slopes: Any,
    starts: Any,
    bounds: Any,
    lasso: Any,
    ridge: Any,
    coef: Any,
    score: Any,
    most: int,
    tolerance: float,
) -> float:
    """Update `coef` a group at a time, until a sweep gains less than `tolerance`; give the last gain.

    The curvature is the three parts of an `Information` (`cross` both ways round) or else `root root'`.
    Column `free`, if not -1, is the intercept. Each step moves it by `slopes` too, which centres the
    columns without filling the diagonal block; the caller applies that move. `bounds` holds an upper
    bound on each group's centred curvature, and `score` is overwritten.
    """
    size, rows = len(lead), root.shape[1]
    moved, target = np.zeros(rows), np.empty(len(coef))
    head, tail = score[:size], score[size:]
    gain = 0.0
    for _ in range(most):
        gain = 0.0
        for group in range(len(bounds)):
            bound, length = bounds[group], 0.0
            if bound <= 0:
                continue
            for j in range(starts[group], starts[group + 1]):
                pull = score[j] - (slopes[j] * score[free] if free >= 0 else 0.0)
                for i in range(rows):
                    pull -= root[j, i] * moved[i]
                target[j] = bound * coef[j] + pull
                length += target[j] ** 2
            length = math.sqrt(length)
            shrink = (1 - lasso[group] / length) / (bound + ridge[group]) if length > lasso[group] else 0.0
            for j in range(starts[group], starts[group + 1]):
                step = shrink * target[j] - coef[j]
                if step == 0:
                    continue
                coef[j] = shrink * target[j]
                gain += (bound + ridge[group]) * step * step
                if rows:
                    for i in range(rows):
                        moved[i] += step * root[j, i]
                elif j < size:
                    head[j] -= step * lead[j]
                    for k in range(len(tail)):
                        tail[k] -= step * cross[j, k]
                else:
                    for k in range(size):
                        head[k] -= step * cross_t[j - size, k]
                    for k in range(len(tail)):
                        tail[k] -= step * core[j - size, k]
        if gain <= tolerance:
            break
    return gain

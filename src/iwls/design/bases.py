"""Polynomial and spline bases, evaluated from what was learned. They match R's, beyond the data too."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np

from iwls.basics import Floats
from iwls.design.values import Basis, State

_WORK_CELLS = 1 << 16
"""Rows are taken in runs whose scratch matrix stays in cache."""


def _numbered(matrix: Floats) -> Basis:
    return Basis(matrix, tuple(f"[{row}]" for row in range(len(matrix))))


def raw_polynomial(x: Floats, degree: int) -> Basis:
    matrix = np.empty((degree, len(x)))
    matrix[0] = x
    for row in range(1, degree):
        np.multiply(matrix[row - 1], x, out=matrix[row])
    return _numbered(matrix)


def monic_polynomials(z: Floats, alpha: Sequence[float], norm2: Sequence[float]) -> Iterator[Floats]:
    """Orthogonal polynomials of degree 0 to `len(alpha)`, by their three-term recurrence."""
    before = current = np.ones(len(z))
    yield current
    for degree, shift in enumerate(alpha):
        following = (z - shift) * current
        if degree:
            following -= norm2[degree] / norm2[degree - 1] * before
        before, current = current, following
        yield current


def polynomial(x: Floats, state: State) -> Basis:
    """R's `poly`: columns that are orthonormal over the rows from which they were learned."""
    alpha, norm2 = state["alpha"], state["norm2"]
    matrix = np.empty((len(alpha), len(x)))
    polynomials = monic_polynomials((x - state["center"]) / state["scale"], alpha, norm2)
    for row, values in enumerate(islice(polynomials, 1, None)):
        np.divide(values, np.sqrt(norm2[row + 1]), out=matrix[row])
    return _numbered(matrix)


def spline(x: Floats, state: State, degree: int, intercept: bool, natural: bool) -> Basis:
    """R's `bs`, or `ns` if natural.

    Each row's powers of its distance into its interval go to that interval's slots, and one matrix
    product does the rest. This needs no search, releases the GIL and keeps structural zeros exact.
    """
    edges, origins, table = polynomial_pieces(
        tuple(state["knots"]), tuple(state["boundary"]), degree, intercept, natural
    )
    matrix = np.empty((len(table), len(x)))
    order, run = degree + 1, max(_WORK_CELLS // table.shape[1], 256)
    for start in range(0, len(x), run):
        part = x[start : start + run]
        ends = np.fmin.reduce(part), np.fmax.reduce(part)
        first, last = np.searchsorted(origins[1:], ends, "right")
        reached = part >= edges[first : last + 2, None]
        powers = np.empty((last + 1 - first, order, len(part)))
        powers[:, 0] = reached[:-1] ^ reached[1:]
        distance = part - origins[first : last + 1, None]
        for power in range(1, order):
            np.multiply(powers[:, power - 1], distance, out=powers[:, power])
        slots = table[:, first * order : (last + 1) * order]
        np.matmul(slots, powers.reshape(-1, len(part)), out=matrix[:, start : start + run])
    return _numbered(matrix)


@lru_cache(maxsize=64)
def polynomial_pieces(
    inner: tuple[float, ...], boundary: tuple[float, float], degree: int, intercept: bool, natural: bool
) -> tuple[Floats, Floats, Floats]:
    """The intervals' edges and origins, and for each column the coefficients of each interval's powers."""
    low, high = boundary
    knots = np.array([low] * (degree + 1) + list(inner) + [high] * (degree + 1))
    spans = np.flatnonzero(np.diff(knots) > 0).tolist()
    # Beyond the boundary, the outermost polynomials go on.
    origins = np.array([low, *knots[spans], high])
    pairs = zip([spans[0], *spans, spans[-1]], origins, strict=True)
    table = np.stack([_b_splines(knots, degree, span, origin) for span, origin in pairs], axis=1)
    if not intercept:
        table = table[1:]
    if natural:
        # Rotate to the columns with no curvature at the boundary. Adding 0.0 clears the negative zeros,
        # which would flip a reflection's sign away from R's.
        rotation = np.linalg.qr(table[:, [0, -1], 2] + 0.0, mode="complete").Q
        table = np.tensordot(rotation.T[2:], table, 1)
        table[:, [0, -1], 2:] = 0
    return np.array([-np.inf, *origins[1:], np.inf]), origins, table.reshape(len(table), -1)


def _b_splines(knots: Floats, degree: int, span: int, origin: float) -> Floats:
    """Every B-spline on one interval, as coefficients of powers of x - origin (Cox-de Boor recursion)."""
    table = np.zeros((len(knots) - degree - 1, degree + 1))
    table[span, 0] = 1
    for step in range(1, degree + 1):
        rows = np.arange(span - step + 1, span + 1)
        left, right = knots[rows, None], knots[rows + step, None]
        share = table[rows] / (right - left)
        times_x = np.roll(share, 1, axis=1)
        table[rows] = (origin - left) * share + times_x
        table[rows - 1] += (right - origin) * share - times_x
    return table

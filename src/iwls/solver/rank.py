"""Deciding which columns are aliased, and re-expressing those that are nearly so.

Normal equations cannot tell the two apart. So each weak column is regressed on the strong ones and
its residual is formed row by row: Gram-Schmidt, in passes, without expanding any factor.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from iwls.basics import Floats, Ints
from iwls.design.block import Block
from iwls.design.columns import Information
from iwls.solver.algebra import Inverse, invert
from iwls.solver.matrix import Matrix, used

_ALIASED = 1e-9
"""A column is aliased when its residual is this small beside its spread,"""
_ROUNDING = 1e-14
"""or this small beside the raw values that cancelled in it."""
_ROUNDS = 12


class Rank(NamedTuple):
    """The independent part of a matrix, and how the other columns depend on it."""

    matrix: Matrix
    aliased: Ints
    """Design columns."""
    null: Floats
    """For each aliased column, a design vector with 1 there, 0 at the other aliased ones, and Xv = 0."""
    sizes: Floats
    """The `column_sizes` of the design columns."""

    def without_aliased(self, coef: Floats) -> Floats:
        """Design coefficients with the same linear predictor, and zero at the aliased columns."""
        return coef - coef[self.aliased] @ self.null


def noise(vectors: Floats, sizes: Floats) -> Floats:
    """The size below which x'v counts as zero for design vectors v."""
    raw, spread = sizes
    return np.maximum(np.abs(vectors) @ (_ALIASED * spread + 2 * _ROUNDING * raw), 1e-100)


def column_sizes(squares: Floats, sums: Floats, rows: float) -> Floats:
    """Each column's root mean square: as it is, and about its mean."""
    return np.sqrt([squares / rows, np.maximum(squares / rows - (sums / rows) ** 2, 0)])


def find_rank(matrix: Matrix) -> Rank:
    """Drop aliased columns, keeping earlier ones as R does, and condition the rest."""
    found = _reduce(matrix)
    aliased, null = _last_columns(found.null, found.sizes[0])
    leaned_on = any(combinations[:, aliased].any() for _, combinations in found.matrix.shifts)
    if not leaned_on and np.array_equal(np.sort(found.aliased), np.sort(aliased)):
        return found._replace(aliased=aliased, null=null)
    # The large factor is eliminated first, wherever it stands, so the wrong columns may have gone.
    kept = _reduce(matrix.select(np.flatnonzero(~np.isin(matrix.positions, aliased))))
    return Rank(
        kept.matrix, np.concatenate([aliased, kept.aliased]), np.concatenate([null, kept.null]), found.sizes
    )


def _reduce(matrix: Matrix) -> Rank:
    information, sums = matrix.products(used)
    rows = max(matrix.blocks.sum(lambda block: used(block).sum()), 1)
    sizes = column_sizes(matrix.lift(information.diagonal), matrix.lift(sums), rows)
    aliased, null = np.empty(0, np.intp), np.empty((0, matrix.layout.width))
    for _ in range(_ROUNDS):
        inverse = invert(information)
        weak = np.flatnonzero(inverse.weak)
        if not len(weak):
            break
        combinations, left = _regress(matrix, information, inverse, weak)
        residuals = matrix.lift(_units(weak, len(matrix)) - combinations)
        limit = np.maximum(
            _ALIASED * sizes[1][matrix.positions[weak]], _ROUNDING * np.abs(residuals) @ sizes[0]
        )
        gone = np.sqrt(left / rows) <= limit
        aliased = np.concatenate([aliased, matrix.positions[weak[gone]]])
        null = np.concatenate([null, _cleaned(residuals[gone], sizes)])
        if not gone.all():
            matrix = _shift(matrix, information, weak[~gone], combinations[~gone])
        matrix = matrix.select(np.setdiff1d(np.arange(len(matrix)), weak[gone]))
        if gone.all():
            break
        information, _ = matrix.products(used)
    return Rank(matrix, aliased, null, sizes)


def recondition(matrix: Matrix, information: Information, inverse: Inverse) -> Matrix | None:
    """Re-express columns that extreme working weights have made weak, if any can be."""
    weak = np.flatnonzero(inverse.weak & (information.diagonal > 0))
    if not len(weak):
        return None
    return _shift(
        matrix, information, weak, inverse.covariance.dot(information.dot(_units(weak, len(matrix))))
    )


def _units(columns: Ints, width: int) -> Floats:
    units = np.zeros((len(columns), width))
    units[np.arange(len(columns)), columns] = 1
    return units


def _regress(matrix: Matrix, information: Information, inverse: Inverse, weak: Ints) -> tuple[Floats, Floats]:
    """Regress the weak columns on earlier strong ones; give the coefficients and residual sums of squares."""
    combinations, left = np.zeros((len(weak), len(matrix))), np.zeros(len(weak))
    filled = np.flatnonzero(information.diagonal[weak] > 0)
    if len(filled):
        units = _units(weak[filled], len(matrix))
        first = _earlier_only(information, inverse, weak[filled], information.dot(units))
        stored = matrix.columns.expand(units - first)
        squares, sums = matrix.blocks.sum(partial(_residual_sums, stored))
        # One step of refinement removes the error of the normal equations from both.
        scores = matrix.columns.fold(sums)
        refinement = _earlier_only(information, inverse, weak[filled], scores)
        combinations[filled] = first + refinement
        left[filled] = np.maximum(squares - np.vecdot(scores, refinement), 0)
    return combinations, left


def _earlier_only(information: Information, inverse: Inverse, columns: Ints, scores: Floats) -> Floats:
    """Solve each row of `scores` on the strong columns before its own column. The root is triangular."""
    diagonal, root = inverse.covariance
    before = np.arange(root.shape[1]) + len(information.lead) < columns[:, None]
    return scores * diagonal + ((scores @ root) * before) @ root.T


def _residual_sums(stored: Floats, block: Block) -> tuple[Floats, Floats]:
    squares, sums = np.zeros(len(stored)), np.zeros_like(stored)
    for part in block.split(len(stored)):
        residuals = part.dot(stored) * used(part)
        squares += np.vecdot(residuals, residuals)
        sums += part.tdot(residuals)
    return squares, sums


def _shift(matrix: Matrix, information: Information, weak: Ints, combinations: Floats) -> Matrix:
    # Without its negligible entries, centring a timestamp is one exact subtraction.
    norms = np.sqrt(np.abs(information.diagonal))
    return matrix.shifted(
        weak, np.where(np.abs(combinations) * norms > 1e-5 * norms[weak, None], combinations, 0)
    )


def _cleaned(vectors: Floats, sizes: Floats) -> Floats:
    """Without entries that are only rounding error."""
    effects = np.abs(vectors) * np.where(sizes[0] > 0, sizes[0], np.inf)
    return np.where(effects > noise(vectors, sizes)[:, None], vectors, 0)


def _last_columns(null: Floats, sizes: Floats) -> tuple[Ints, Floats]:
    """The echelon form of null vectors, taken from the last column backwards."""
    scale = np.where(sizes > 0, sizes, 1)
    null, todo = null * scale, np.ones(len(null), bool)
    columns = np.zeros(len(null), np.intp)
    for column in np.flatnonzero(null.any(axis=0))[::-1]:
        rows = np.flatnonzero(null[:, column])
        if not todo[rows].any():
            continue
        row = rows[np.argmax(np.abs(null[rows, column]) * todo[rows])]
        columns[row], todo[row], others = column, False, rows[rows != row]
        change = np.outer(null[others, column] / null[row, column], null[row])
        null[others] = np.where(
            np.abs(null[others] - change) > 1e-9 * np.abs(change), null[others] - change, 0
        )
    null /= scale
    return columns, null / null[np.arange(len(null)), columns, None]

"""Sandwich covariances, C M C for the model's covariance C and the scores' own covariance M.

M is formed in the coordinates in which C is the identity. Its root then gives the sandwich's, and a
badly centred column costs no more digits than it does in the fit.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from iwls.basics import Floats
from iwls.design.block import Block, Gram
from iwls.design.columns import Information
from iwls.errors import IwlsError, choose, listing, warn
from iwls.inference.diagnostics.clusters import check_root_size, clustered, square_root
from iwls.inference.diagnostics.influence import Leverage, each_observation, where_free
from iwls.model import Model, Robust
from iwls.solver.algebra import WEAK_PIVOT, Covariance
from iwls.solver.matrix import Matrix

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


def robust(model: Model, kind: str | None, cluster: Any) -> Model:
    """The same model with a sandwich covariance."""
    default = "HC3" if cluster is None else "HC0"
    kind = default if kind is None else choose("kind of covariance", kind, list(_LEVERAGE_POWERS))
    if model.df_resid <= 0:
        raise IwlsError(
            "Robust errors come from residuals, and this model has as many coefficients as observations. "
            "Use the model's own errors, or fewer terms."
        )
    if cluster is None:
        label, root = kind, _unclustered(model, _LEVERAGE_POWERS[kind])
    else:
        name, count, root = clustered(model, cluster, _LEVERAGE_POWERS[kind])
        label = f"{kind}, {count:,} clusters{name and f' of {name}'}"
        _warn_of_vanished(model, root)
    if kind == "HC1":
        root = root * np.sqrt((model.nobs - (cluster is not None)) / model.df_resid)
    return replace(model, robust=Robust(label, Covariance(np.zeros(len(root)), root), (kind, copy(cluster))))


def _warn_of_vanished(model: Model, root: Floats) -> None:
    own = model.unit_covariance.variances * model.scale
    vanished = model.solution.finite & (np.vecdot(root, root) < 1e-12 * own)
    if vanished.any():
        warn(
            f"The clustered errors of {listing(model.index[vanished])} are zero but for rounding, and mean "
            "nothing: those coefficients fit single clusters. Cluster by a coarser column, or drop the term."
        )


def _unclustered(model: Model, power: int) -> Floats:
    bread, stored = model.unit_covariance, model.problem.matrix
    matrix = Matrix.of(stored.source, stored.layout)
    check_root_size(len(matrix), len(matrix))
    squares = partial(_squared_scores, Leverage.of(model), power, model.scale)
    gram, alone = matrix.source.sum(partial(_meat, squares))
    if alone:
        warn(
            f"{alone:,} of the rows have leverage 1, as the only row of a level does, and so no residual. "
            "Coefficients that rest on them take their variance from the model. Merge such levels."
        )
    meat = matrix.columns.fold_gram(gram)
    products = _times_root(matrix, meat, bread.root, squares)
    diagonal = np.zeros(len(matrix))
    diagonal[matrix.positions] = meat.diagonal
    # The large factor's block of M is diagonal, so the first steps of its Cholesky factor are at hand.
    lead = np.flatnonzero(bread.diagonal * diagonal > 0)
    border = products[:, lead] / np.sqrt(diagonal[lead])
    rest = square_root(products @ bread.root - border @ border.T)
    root: Floats = bread.root @ np.concatenate([border, rest], axis=1)
    root[lead, np.arange(len(lead))] += bread.diagonal[lead] * np.sqrt(diagonal[lead])
    return root


Squares = Callable[[Block], tuple[Floats, int]]


def _squared_scores(leverage: Leverage, power: int, scale: float, block: Block) -> tuple[Floats, int]:
    """Each row's weight in M, and the number of rows that have no residual to give one."""
    rows = leverage.at(block)
    squares = where_free(rows, rows.score) * each_observation(rows, rows.score)
    if not power:
        return squares, 0
    rest = 1 - leverage.hat(block, rows)
    if rest.all():
        return squares / rest**power, 0
    return np.where(rest > 0, squares / rest**power, scale * rows.expected), int((rest == 0).sum())


def _meat(squares: Squares, block: Block) -> tuple[Gram, int]:
    weights, alone = squares(block)
    return block.gram(weights), alone


def _times_root(matrix: Matrix, meat: Information, root: Floats, squares: Squares) -> Floats:
    """R'M for the root R. Where that product cancels badly, it is taken row by row in another pass."""
    working = matrix.lower(root.T)
    products = meat.dot(working)
    weak = np.vecdot(products, working) < WEAK_PIVOT * (working**2 @ meat.diagonal)
    if weak.any():
        sums = matrix.source.sum(partial(_row_products, squares, matrix.columns.expand(working[weak])))
        products[weak] = matrix.columns.fold(sums)
    return matrix.lift(products)


def _row_products(squares: Squares, stored: Floats, block: Block) -> Floats:
    return sum(part.tdot(part.dot(stored) * squares(part)[0]) for part in block.split(len(stored)))  # type: ignore[return-value]

"""The root of a clustered sandwich covariance.

Each cluster's score is kept sparse and in stored columns, so that very many clusters beside a large
factor need no clusters-by-coefficients matrix.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from iwls.basics import Floats, Ints
from iwls.data.columns import Factor, Piece
from iwls.design.block import Block
from iwls.design.columns import ColumnMap
from iwls.design.encode import Encoder
from iwls.design.layout import MOST_INFORMATION_CELLS
from iwls.engine.parts import Parts
from iwls.errors import IwlsError
from iwls.families.rows import Rows
from iwls.inference.diagnostics.influence import each_observation, where_free
from iwls.inference.predict import with_role
from iwls.inference.rowwise import pieces_with
from iwls.model import Model
from iwls.solver.algebra import Covariance
from iwls.solver.matrix import used

_BATCH_NUMBERS = 4_000_000
_EXACT_WHOLE_NUMBERS = 2.0**53

Labels = NDArray[Any]


class _Sums(NamedTuple):
    """For some clusters: their labels, numbers of rows, and scores as the rows of a sparse matrix."""

    labels: Labels
    sizes: Floats
    scores: Any

    def grouped(self) -> "_Sums":
        from scipy import sparse

        codes, labels = pd.factorize(self.labels)
        members = (np.ones(len(codes)), codes, np.arange(len(codes) + 1))
        adding = sparse.csc_array(members, shape=(len(labels), len(codes))).tocsr()
        return _Sums(labels, adding @ self.sizes, adding @ self.scores)


@dataclass(frozen=True, eq=False)
class _Pile:
    """Sums that a pass adds up. Merging only when the backlog outgrows the first keeps the work linear."""

    parts: tuple[_Sums, ...]

    def __add__(self, other: "_Pile") -> "_Pile":
        pile = _Pile(self.parts + other.parts)
        sizes = [len(part.labels) for part in pile.parts]
        return _Pile((pile.merged(),)) if sum(sizes) > 3 * sizes[0] else pile

    def merged(self) -> _Sums:
        from scipy import sparse

        labels, sizes, scores = zip(*self.parts, strict=True)
        return _Sums(np.concatenate(labels), np.concatenate(sizes), sparse.vstack(scores, "csr")).grouped()


@dataclass(frozen=True, eq=False)
class _Reader:
    """Gives a piece's blocks, without rows of zero weight, beside their clusters' labels."""

    encoder: Encoder
    at: Callable[[Block], Rows]
    column: str

    def blocks(self, piece: Piece) -> Iterator[tuple[Block, Labels]]:
        column = piece.columns[self.column]
        if isinstance(column, Factor):
            values = np.array([*column.levels, None], object).take(column.codes)
            absent = column.codes < 0
        else:
            values, absent = column, np.isnan(column)
        for whole in self.encoder.for_fitting(piece):
            block = whole if whole.idle is None else whole.take(used(whole) > 0)
            rows = block.positions - piece.start
            self._check(values[rows], bool(absent[rows].any()))
            yield block, values[rows]

    def _check(self, labels: Labels, absent: bool) -> None:
        name = self.column.removesuffix("=")
        if absent:
            raise IwlsError(
                f"{name} is missing in rows that the fit uses, so they belong to no cluster. "
                "Fill it in, or fit without those rows."
            )
        if labels.dtype != object and (largest := np.abs(labels).max(initial=0)) > _EXACT_WHOLE_NUMBERS:
            raise IwlsError(
                f"{name} has the value {largest:.6g}, too large to tell clusters apart as a number. "
                "Convert it to text or to a categorical."
            )

    def sums(self, piece: Piece) -> _Pile:
        parts = []
        for block, labels in self.blocks(piece):
            rows = self.at(block)
            scores = _sparse_rows(block, where_free(rows, rows.score))
            parts.append(_Sums(labels, np.ones(len(block)), scores).grouped())
        return _Pile(tuple(parts))

    def members(self, wanted: "pd.Index[Any]", basis: Floats, piece: Piece) -> list[tuple[Ints, Floats]]:
        """The rows of some clusters: their score, working weight and count, then their whitened columns."""
        found = []
        for whole, labels in self.blocks(piece):
            places = wanted.get_indexer(pd.Index(labels))
            block = whole.take(places >= 0)
            rows, counts = self.at(block), block.response.counts
            facts = [each_observation(rows, rows.score), where_free(rows, rows.expected)]
            facts.append(np.ones(len(block)) if counts is None else counts)
            found.append((places[places >= 0], np.concatenate([facts, block.dot(basis)]).T))
        return found


def _sparse_rows(block: Block, weights: Floats) -> Any:
    """The stored matrix with each row multiplied by its weight."""
    from scipy import sparse

    code, number, start, _ = block.streams.table.T
    slots, dense = block.streams.slots, np.arange(len(block.dense))
    places = np.empty((len(block), len(code) + len(dense)), np.int32)
    places[:, : len(code)], places[:, len(code) :] = block.codes[code].T + start, slots + dense
    values = (block.dense[np.concatenate([number, dense])] * weights).T
    ends = np.arange(len(block) + 1, dtype=np.int32) * places.shape[1]
    return sparse.csr_array((values.ravel(), places.ravel(), ends), shape=(len(block), slots + len(dense)))


def clustered(model: Model, cluster: Any, power: int) -> tuple[str, int, Floats]:
    """The clusters' column, if they have one, their number, and the root. `power` is that of HC2 and HC3."""
    if (
        isinstance(cluster, list | tuple)
        and 0 < len(cluster) < model.sample.size
        and all(isinstance(item, str) and item in model.sample.request.source.names for item in cluster)
    ):
        raise IwlsError(f"cluster takes one column's name, not {cluster!r}. Combine the columns into one.")
    source, column = with_role(model.sample.request.source, "cluster", cluster)
    layout, bread = model.problem.matrix.layout, model.unit_covariance
    pieces = pieces_with(source, model.design, [column])
    reader = _Reader(Encoder(model.design, layout, model.family), model.at, column)
    sums = pieces.sum(reader.sums).merged()
    count = len(sums.labels)
    if count < 2:
        raise IwlsError(
            f"{column.removesuffix('=')} has the same value in every row that the fit uses, which makes one "
            "cluster. Clustered errors need at least two, and are reliable with dozens."
        )
    check_root_size(layout.width, layout.width if power else min(count, layout.width))
    if power:
        root = _leverage_adjusted(pieces, reader, sums, bread, layout.columns, power)
    elif count <= layout.width:
        root = bread.dot(layout.columns.fold(sums.scores.toarray())).T
    else:
        root = bread.colour(square_root(_whitened_meat(sums.scores, bread, layout.columns)).T).T
    name = column if isinstance(cluster, str) else ""
    return name, count, root if power else root * np.sqrt(count / (count - 1))


def _whitened_meat(scores: Any, bread: Covariance, columns: ColumnMap) -> Floats:
    from scipy import sparse

    basis, lead = _whitening(bread, columns), np.count_nonzero(bread.diagonal)
    levels, root = scores @ sparse.csr_array(basis[:lead].T), np.ascontiguousarray(basis[lead:].T)
    meat, step = np.zeros((len(basis), len(basis))), _BATCH_NUMBERS // (4 * root.shape[1] + 1) + 1
    meat[:lead, :lead] = (levels.T @ levels).toarray()
    for start in range(0, scores.shape[0], step):
        white = scores[start : start + step] @ root
        meat[:lead, lead:] += levels[start : start + step].T @ white
        meat[lead:, lead:] += np.dot(white.T, white)
    meat[lead:, :lead] = meat[:lead, lead:].T
    return meat


def _whitening(bread: Covariance, columns: ColumnMap) -> Floats:
    """Stored vectors whose products with a row are its whitened columns."""
    return columns.expand(bread.colour(np.eye(np.count_nonzero(bread.diagonal) + bread.root.shape[1])))


def _leverage_adjusted(
    pieces: Parts[Piece], reader: _Reader, sums: _Sums, bread: Covariance, columns: ColumnMap, power: int
) -> Floats:
    """HC2 and HC3 need a cluster's rows together, so each pass fetches those of a batch of clusters."""
    basis = _whitening(bread, columns)
    if sums.sizes.max() * len(basis) > MOST_INFORMATION_CELLS:
        raise IwlsError(
            f"Clustered HC2 and HC3 hold a cluster in memory, and one has {sums.sizes.max():,.0f} rows. "
            'Use kind="HC0" or "HC1".'
        )
    meat, batches = np.zeros((len(basis), len(basis))), np.cumsum(sums.sizes) * len(basis) // _BATCH_NUMBERS
    for batch in np.unique(batches):
        wanted = pd.Index(sums.labels[batches == batch])
        found = pieces.sum(partial(reader.members, wanted, basis))
        places, rows = map(np.concatenate, zip(*found, strict=True))
        order, sizes = np.argsort(places, kind="stable"), np.bincount(places)
        for size in np.unique(sizes):
            members = order[np.repeat(sizes == size, sizes)].reshape(-1, size)
            scores = _adjusted_scores(rows[members], power)
            meat += np.dot(scores.T, scores)
    return bread.colour(square_root(meat).T).T


def _adjusted_scores(clusters: Floats, power: int) -> Floats:
    """Z'(I - ZZ'W)^(-power/2) u for a stack of equally large clusters, as R's vcovCL defines it."""
    score, weight, count, white = clusters[..., :1], clusters[..., 1:2], clusters[..., 2:3], clusters[..., 3:]
    _, lengths, axes = np.linalg.svd(white * np.sqrt(weight), full_matrices=False)
    hat = np.maximum(lengths**2, 1e-300)
    # A direction that the cluster alone decides has no residual to enlarge.
    growth = np.where(hat < 1 - 1e-9, np.expm1(-power / 2 * np.log1p(-hat)) / hat, 0)
    shift = axes.mT @ (growth[..., None] * (axes @ (white.mT @ (weight * score))))
    return np.asarray(white.mT @ (count * (score + white @ shift)))[..., 0]


def square_root(matrix: Floats) -> Floats:
    """R with RR' equal to a matrix that is positive semidefinite but for rounding."""
    matrix = (matrix + matrix.T) / 2
    with suppress(np.linalg.LinAlgError):
        return np.asarray(np.linalg.cholesky(matrix), float)
    sizes = np.sqrt(np.maximum(matrix.diagonal(), 0))
    sizes = np.maximum(sizes, 1e-7 * sizes.max(initial=0) + 1e-150)
    values, vectors = np.linalg.eigh(matrix / sizes / sizes[:, None])
    return np.asarray(sizes[:, None] * vectors * np.sqrt(np.maximum(values, 0)))


def check_root_size(coefficients: int, rank: int) -> None:
    if coefficients * rank > MOST_INFORMATION_CELLS:
        raise IwlsError(
            f"A robust covariance of {coefficients:,} coefficients is too large. Merge levels, or use "
            f"HC0 or HC1 with at most {MOST_INFORMATION_CELLS // coefficients:,} clusters."
        )

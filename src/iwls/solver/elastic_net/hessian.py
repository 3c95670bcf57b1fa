"""The information of some columns, as a matrix or, where rows are fewer than columns, as its root."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from iwls.basics import Floats, Ints
from iwls.design.block import Block, Gram
from iwls.design.columns import CodedMap, ColumnMap, DenseMap, Information
from iwls.solver.algebra import invert
from iwls.solver.elastic_net.standardize import dense_rows
from iwls.solver.problem import Arithmetic, Problem

Solver = Callable[[Floats], Floats]

_NOTHING = np.empty((0, 0))


class Hessian(ABC):
    """A positive semidefinite matrix H.

    Attributes:
        free: The intercept's column, or -1.
        slopes: The regression of each column on that one.
        centred: The diagonal that is left after this regression.
    """

    def __init__(self, diagonal: Floats, free: int) -> None:
        self.diagonal, self.free = diagonal, free
        self.slopes = np.zeros(len(diagonal))
        if free >= 0 and diagonal[free] > 0:
            self.slopes = self.dot(np.eye(1, len(diagonal), free)[0]) / diagonal[free]
        self.centred = np.maximum(diagonal - self.slopes**2 * diagonal[free], 1e-13 * diagonal)

    @abstractmethod
    def dot(self, vector: Floats) -> Floats:
        """Hv."""

    @abstractmethod
    def solver(self, active: Ints, added: Floats) -> Solver:
        """The inverse of H on some columns, with more on its diagonal; damped where that is singular."""

    @abstractmethod
    def sweeps_per_solve(self, active: Ints) -> float:
        """Roughly how many sweeps of coordinate descent cost as much as `solver`."""

    @abstractmethod
    def parts(self) -> tuple[Floats, ...]:
        """The first five arguments of `sweep`."""

    @abstractmethod
    def plus(self, rows: Floats) -> "Hessian":
        """H + R'R."""


class Square(Hessian):
    """The matrix itself."""

    def __init__(self, information: Information, free: int) -> None:
        self.information = information
        lead, cross, core = information
        self._parts = (*map(np.ascontiguousarray, (lead, cross, cross.T, core)), _NOTHING)
        super().__init__(information.diagonal, free)

    def dot(self, vector: Floats) -> Floats:
        return self.information.dot(vector) if len(self.information.lead) else self.information.core @ vector

    def solver(self, active: Ints, added: Floats) -> Solver:
        lead, cross, core = self.information
        head, rest = active[active < len(lead)], active[active >= len(lead)] - len(lead)
        return _damped(Information(lead[head], cross[head][:, rest], core[rest][:, rest]), added)

    def sweeps_per_solve(self, active: Ints) -> float:
        return np.count_nonzero(active >= len(self.information.lead)) / 4

    def parts(self) -> tuple[Floats, ...]:
        return self._parts

    def plus(self, rows: Floats) -> Hessian:
        return Square(_plain(self.information.full() + rows.T @ rows), self.free)


class Root(Hessian):
    """H = RR', where R is columns by rows."""

    def __init__(self, root: Floats, free: int) -> None:
        self.root = root
        super().__init__(np.vecdot(root, root), free)
        self._centred_root = np.ascontiguousarray(root - self.slopes[:, None] * root[free])

    def dot(self, vector: Floats) -> Floats:
        return self.root @ (vector @ self.root)

    def solver(self, active: Ints, added: Floats) -> Solver:
        root = self.root[active]
        if len(active) <= root.shape[1]:
            return _damped(_plain(root @ root.T), added)
        # Woodbury's identity, whose cancellation the floor keeps to half the digits.
        scales = np.maximum(added, 1e-8 * self.diagonal[active]) ** -0.5
        root *= scales[:, None]
        middle = np.linalg.inv(np.eye(root.shape[1]) + root.T @ root)
        return lambda vectors: (vectors * scales - (vectors * scales) @ root @ middle @ root.T) * scales

    def sweeps_per_solve(self, active: Ints) -> float:
        return min(len(active), self.root.shape[1]) / 16

    def parts(self) -> tuple[Floats, ...]:
        return np.empty(0), _NOTHING, _NOTHING, _NOTHING, self._centred_root

    def plus(self, rows: Floats) -> Hessian:
        return Root(np.hstack([self.root, rows.T]), self.free)


def _plain(matrix: Floats) -> Information:
    return Information(np.empty(0), np.empty((0, len(matrix))), matrix)


def _damped(information: Information, added: Floats) -> Solver:
    lead, cross, core = information
    added = added + 1e-12 * information.diagonal
    core[np.diag_indices_from(core)] += added[len(lead) :]
    return invert(Information(lead + added[: len(lead)], cross, core), 1e-14).covariance.dot


def form_hessian(problem: Problem, coef: Floats, columns: Ints, scales: Floats, free: int) -> Hessian:
    """One pass for the information at `coef` of some working columns, each divided by its scale."""
    matrix = problem.matrix
    weigh = partial(_weights, problem.arithmetic, matrix.columns.expand(coef))
    kept, narrow = _narrowed(problem, columns)
    if problem.totals.rows < (np.inf if kept is None else len(kept)) and problem.totals.rows < len(columns):
        root = narrow.fold(np.concatenate(matrix.blocks.sum(partial(_root, weigh, kept))))
        return Root(np.ascontiguousarray((root[root.any(axis=1)] / scales).T), free)
    lead, cross, core = narrow.fold_gram(matrix.blocks.sum(partial(_gram, weigh, kept)))
    head, rest = scales[: len(lead)], scales[len(lead) :]
    return Square(
        Information(lead / head**2, cross / head[:, None] / rest, core / rest[:, None] / rest), free
    )


def _narrowed(problem: Problem, columns: Ints) -> tuple[Ints | None, ColumnMap]:
    """The dense rows that these columns need (None for all), and their map for blocks with only those."""
    matrix, streams = problem.matrix, problem.matrix.layout.streams
    if len(columns) == len(matrix):
        return None, matrix.columns
    rows = dense_rows(matrix)[columns]
    # Streams refer to dense rows by number, so all up to their last stay in place.
    kept = np.union1d(np.arange(streams.table[:, 1].max(initial=0) + 1), rows[rows >= 0])
    if not isinstance(matrix.columns, CodedMap):
        return kept, DenseMap(np.searchsorted(kept, rows), len(kept))
    stored = np.concatenate([np.arange(streams.slots), streams.slots + kept])
    return kept, CodedMap(matrix.columns.spread[columns][:, stored], streams, matrix.columns.lead)


def _weights(arithmetic: Arithmetic, stored: Floats, block: Block) -> Floats:
    """The observed curvature, with a floor that keeps the quadratic convex and its steps finite."""
    rows = arithmetic.rows(block, block.eta(stored))
    if arithmetic.family.canonical:
        return rows.expected
    # Towards an edge the deviance may fall in a straight line, which a lower floor would follow too far.
    floor = (1e-3 if arithmetic.edges else 1e-8) * arithmetic.curvature
    bent = rows.observed > 1e-12 * rows.expected
    return np.where(bent, rows.observed, block.response.even(floor))


def _only(kept: Ints | None, block: Block) -> Block:
    return block if kept is None else replace(block, dense=block.dense[kept])


def _gram(weigh: Callable[[Block], Floats], kept: Ints | None, block: Block) -> Gram:
    return _only(kept, block).gram(weigh(block))


def _root(weigh: Callable[[Block], Floats], kept: Ints | None, block: Block) -> list[Floats]:
    roots, narrow = np.sqrt(weigh(block)), _only(kept, block)
    if not block.streams.slots:
        return [(narrow.dense * roots).T]
    runs = [slice(start, start + 32) for start in range(0, len(block), 32)]
    return [narrow.take(run).tdot(np.diag(roots[run])) for run in runs]

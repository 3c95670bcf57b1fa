"""Inverting an information matrix, and the covariance that results."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from iwls.basics import Floats, Mask
from iwls.design.block import Block
from iwls.design.columns import ColumnMap, Information

WEAK_PIVOT = 1e-6
"""Below this squared pivot, normal equations lose too many digits to be trusted."""


class Covariance(NamedTuple):
    """The matrix diag(diagonal) + root root'.

    This form is small beside a large factor, and x'Cx taken from it does not square the
    cancellation of a badly centred column.
    """

    diagonal: Floats
    root: Floats

    @property
    def variances(self) -> Floats:
        return self.diagonal + np.einsum("ij,ij->i", self.root, self.root)

    def full(self) -> Floats:
        matrix: Floats = self.root @ self.root.T
        matrix[np.diag_indices_from(matrix)] += self.diagonal
        return matrix

    def dot(self, vectors: Floats) -> Floats:
        return vectors * self.diagonal + (vectors @ self.root) @ self.root.T

    def whiten(self, vectors: Floats) -> Floats:
        """Vectors whose inner products are those of the given ones under this matrix."""
        used = np.flatnonzero(self.diagonal)
        return np.concatenate(
            [vectors[..., used] * np.sqrt(self.diagonal[used]), vectors @ self.root], axis=-1
        )

    def colour(self, white: Floats) -> Floats:
        """The transpose of `whiten`: it gives standard normal vectors this covariance."""
        used = np.flatnonzero(self.diagonal)
        vectors = white[..., len(used) :] @ self.root.T
        vectors[..., used] += white[..., : len(used)] * np.sqrt(self.diagonal[used])
        return vectors

    def times(self, factor: float) -> "Covariance":
        return Covariance(self.diagonal * factor, self.root * np.sqrt(factor))


class Inverse(NamedTuple):
    """The inverse of the part of an information matrix that its strong columns span; zero elsewhere."""

    covariance: Covariance
    weak: Mask
    """Columns that earlier ones nearly or wholly explain, or along which the curvature is negative."""


def invert(information: Information, weak_pivot: float = WEAK_PIVOT) -> Inverse:
    """Eliminate the large factor, then take a Cholesky factor of the rest, passing over weak columns."""
    lead, cross, core = information
    scale = unit_scales(core)
    if len(lead):
        variances = np.where(lead > 0, 1 / lead, 0)
        slopes = cross * variances[:, None]
        core = core - cross.T @ slopes
    root = strong_root(core * scale * scale[:, None], weak_pivot)
    weak = root.diagonal() == 0
    root *= scale[:, None]
    if not len(lead):
        return Inverse(Covariance(np.zeros(len(root)), root), weak)
    covariance = Covariance(
        np.concatenate([variances, np.zeros(len(root))]), np.concatenate([-slopes @ root, root])
    )
    return Inverse(covariance, np.concatenate([variances == 0, weak]))


def unit_scales(matrix: Floats) -> Floats:
    """The factors that give a matrix a unit diagonal; zero where its diagonal is not positive."""
    diagonal = matrix.diagonal()
    return np.where(diagonal > 0, diagonal, np.inf) ** -0.5


def strong_root(matrix: Floats, weak_pivot: float = WEAK_PIVOT) -> Floats:
    """The inverse of the upper Cholesky factor of a scaled matrix, with zeros for its weak columns.

    Halving keeps the work in NumPy's matrix products, which release the GIL, unlike SciPy's LAPACK.
    """
    size = len(matrix)
    if size <= 64:
        try:
            upper = np.linalg.cholesky(matrix, upper=True)
            if upper.diagonal().min(initial=1) ** 2 > weak_pivot:
                return np.linalg.inv(upper)
        except np.linalg.LinAlgError:
            pass
        if size == 1:
            return np.zeros((1, 1))
    half, root = size // 2, np.zeros((size, size))
    top = root[:half, :half] = strong_root(matrix[:half, :half], weak_pivot)
    border = top.T @ matrix[:half, half:]
    bottom = root[half:, half:] = strong_root(matrix[half:, half:] - border.T @ border, weak_pivot)
    root[:half, half:] = -(top @ border) @ bottom
    return root


def quadratic_form(covariance: Covariance, columns: ColumnMap) -> Callable[[Block], Floats]:
    """A function for x'Cx in each row of a block."""
    root = columns.expand(np.ascontiguousarray(covariance.root.T))
    # The diagonal part belongs to a factor's dummies, which are their own squares.
    diagonal = columns.expand(covariance.diagonal) if covariance.diagonal.any() else None

    def form(block: Block) -> Floats:
        products = (part.dot(root) for part in block.split(len(root)))
        squares = np.concatenate([np.einsum("ij,ij->j", product, product) for product in products])
        return squares if diagonal is None else squares + block.dot(diagonal)

    return form


class Secants:
    """Limited-memory BFGS corrections to an approximate inverse. Vectors may be stacked."""

    _KEPT = 10

    def __init__(self) -> None:
        self.pairs: list[tuple[Floats, Floats, Floats]] = []

    def add(self, step: Floats, score_drop: Floats) -> None:
        curvature = np.vecdot(step, score_drop)[..., None]
        weight = np.where(curvature > 0, 1 / curvature, 0)
        self.pairs = [*self.pairs[-self._KEPT :], (step, score_drop, weight)]

    def keep(self, which: Mask) -> None:
        self.pairs = [(step[which], drop[which], weight[which]) for step, drop, weight in self.pairs]

    def direction(self, score: Floats, approximate: Callable[[Floats], Floats]) -> Floats:
        shares = []
        for step, drop, weight in reversed(self.pairs):
            shares.append(weight * np.vecdot(step, score)[..., None])
            score = score - shares[-1] * drop
        direction = approximate(score)
        for (step, drop, weight), share in zip(self.pairs, reversed(shares), strict=True):
            direction = direction + step * (share - weight * np.vecdot(drop, direction)[..., None])
        return direction

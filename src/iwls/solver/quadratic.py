"""The deviance's quadratic model at a solved model, and its minimum for models nearby.

All of them share one information matrix H. Sweeping H on the base's columns leaves each one's
inverse a low-rank update, in the columns that it adds or drops.
"""

import numpy as np

from iwls.basics import Floats, Ints, Mask
from iwls.solver.algebra import strong_root
from iwls.solver.problem import Problem

_SINGULAR = 1e-11
_ACCURATE = 1e-5
"""With no scaled pivot below this, the normal equations alone give a least squares deviance exactly."""


class Quadratic:
    """One pass at the base's coefficients, over all of a problem's columns, in design coordinates.

    Attributes:
        kept: The columns that the base solves for.
        sound: Whether H is positive definite in them.
    """

    def __init__(self, problem: Problem, coef: Floats, kept: Mask) -> None:
        point = problem.evaluate(problem.matrix.lower(coef), "observed")
        assert point.information is not None
        self.problem, self.coef, self.kept, self.deviance = problem, coef, kept, point.deviance
        self.information, self.score = point.information.full(), point.score
        if len(point.information.lead):  # the large factor's columns were moved to the front
            back = problem.matrix.positions.argsort()
            self.information, self.score = self.information[back][:, back], self.score[back]
        diagonal = self.information.diagonal()
        scale, inside = np.where(diagonal > 0, diagonal, 1) ** -0.5, np.flatnonzero(kept)
        scaled = self.information * scale * scale[:, None]
        root = strong_root(scaled[inside][:, inside], 10 * _SINGULAR)
        inverse = np.zeros_like(scaled)
        inverse[inside[:, None], inside] = root @ root.T
        slopes = inverse @ scaled
        updates = np.where(kept, -inverse, slopes - np.eye(len(kept)))
        self.sound = bool(root.diagonal().all()) and bool(np.isfinite(scaled.sum()))
        self.accurate = problem.family.linear and inverse.max(initial=0) < 1 / _ACCURATE
        self.swept = np.where(kept[:, None], updates, np.where(kept, slopes.T, scaled - scaled @ slopes))
        # The rounding error in an added column's pivot grows with its slopes on the others.
        self.rounding = np.where(kept, 1, np.vecdot(updates.T, updates.T))
        self.inverse, self.updates = inverse * scale * scale[:, None], updates * scale[:, None]


class Nearby:
    """The inverse information of several models. `free` has a row for each, marking its columns.

    Attributes:
        sound: The models whose columns are clearly independent.
        accurate: Those for which `minimize` is exact.
    """

    def __init__(self, quadratic: Quadratic, free: Mask) -> None:
        self.quadratic, self.free, self.toggled = quadratic, free, free ^ quadratic.kept
        self._groups: list[tuple[Ints, Ints, Floats]] = []
        self._singles = np.zeros(free.shape)
        sizes, least = self.toggled.sum(axis=1), np.ones(len(free))
        for size in set(sizes.tolist()) - {0}:
            models = np.flatnonzero(sizes == size)
            least[models] = self._invert(
                models[:, None], np.nonzero(self.toggled[models])[1].reshape(-1, size)
            )
        self.sound, self.accurate = least > _SINGULAR, (least > _ACCURATE) & quadratic.accurate

    def _invert(self, models: Ints, columns: Ints) -> Floats:
        """Invert the swept blocks of models that toggle equally many columns; give their least pivots."""
        quadratic, size = self.quadratic, columns.shape[1]
        blocks = quadratic.swept[columns[:, :, None], columns[:, None, :]]
        values, vectors = (blocks[:, 0], None) if size == 1 else np.linalg.eigh(blocks)
        # Each dropped column must bring a negative eigenvalue, and each added one a positive.
        dropped = np.arange(size) < quadratic.kept[columns].sum(axis=1, keepdims=True)
        least = np.where(dropped, -values, values).min(axis=1) / quadratic.rounding[columns].max(axis=1)
        reciprocals = np.where(least[:, None] > _SINGULAR, 1 / values, 0)
        if vectors is None:
            self._singles[models, columns] = reciprocals
        else:
            self._groups.append((models, columns, (vectors * reciprocals[:, None, :]) @ vectors.mT))
        return least

    def apply(self, scores: Floats, which: Ints | slice = slice(None)) -> Floats:
        """The steps of these models, from their scores."""
        quadratic, free = self.quadratic, self.free[which]
        scores = scores * free
        projected = scores @ quadratic.updates
        amounts = projected * self._singles[which]
        if self._groups:
            every, more = np.zeros((2, *self.free.shape))
            every[which] = projected
            for models, columns, inverses in self._groups:
                more[models, columns] = np.vecdot(inverses, every[models, columns][:, None, :])
            amounts += more[which]
        return (scores @ quadratic.inverse + amounts @ quadratic.updates.T) * free

    def minimize(self, starts: Floats) -> tuple[Floats, Floats]:
        """Each model's minimum of the quadratic, with its other columns as in `starts`; and its deviance."""
        quadratic = self.quadratic
        coefs = starts + self.apply(quadratic.score - (starts - quadratic.coef) @ quadratic.information)
        moves = coefs - quadratic.coef
        return coefs, quadratic.deviance + np.vecdot(
            moves, moves @ quadratic.information - 2 * quadratic.score
        )

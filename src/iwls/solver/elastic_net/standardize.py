"""The scales on which an elastic net penalizes, found without copying the columns."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from iwls.basics import Floats, Ints
from iwls.design.block import Block
from iwls.solver.matrix import Matrix
from iwls.solver.problem import Problem

_OFF_CENTER = 1e-4
"""Below this ratio of variance to mean square, sums of raw squares lose too many digits."""


class Standardized(NamedTuple):
    """A problem's working columns, with their weighted standard deviations."""

    problem: Problem
    """Columns far from zero are centred in it, if there is an intercept."""
    spreads: Floats
    """Zero for constant columns."""
    centers: Floats
    """What was subtracted from each column."""
    free: int
    """The constant column that serves as the intercept, or -1."""
    constant: float
    """Its value."""
    response: float
    """What glmnet divides a Gaussian response by; 1 for other models."""

    def lift(self, coefs: Floats) -> Floats:
        """Design coefficients from working ones."""
        design = self.problem.matrix.lift(coefs)
        design[..., 0] -= coefs @ self.centers
        return design


def standardize(problem: Problem, intercept: bool) -> Standardized:
    """Divisors are the total weight, as in glmnet, which also measures spread about the mean in any case."""
    matrix, weight = problem.matrix, problem.totals.weight
    means, variances = _moments(matrix, weight)
    rows, sizes = dense_rows(matrix), variances + means**2
    far = np.flatnonzero((variances < _OFF_CENTER * sizes) & (rows > 0))
    noise, centers = 1e-13 * sizes, np.zeros(len(matrix))
    if len(far):
        blocks = matrix.blocks.amend(partial(_with_centred, rows[far], means[far]))
        centred = replace(matrix, blocks=blocks, columns=matrix.columns.redirect(far))
        variances, noise[far] = _moments(centred, weight)[1], 1e-28 * sizes[far]
        if intercept:
            problem, centers[far] = problem.on(centred), means[far]
    spreads = np.sqrt(np.where(variances > noise, variances, 0))
    constant = np.flatnonzero((spreads == 0) & (means != 0))
    free = int(constant[matrix.positions[constant].argmin()]) if len(constant) else -1
    return Standardized(
        problem, spreads, centers, free, float(means[free]), _response_scale(problem, intercept)
    )


def dense_rows(matrix: Matrix) -> Ints:
    """The dense row of a block that holds each working column, or -1 if it is coded."""
    slots, columns = matrix.layout.streams.slots, matrix.columns
    stored = len(columns.expand(np.zeros(len(matrix))))
    return columns.fold(np.maximum(np.arange(stored) - slots + 1.0, 0)).astype(np.intp) - 1


def _with_centred(rows: Ints, centers: Floats, block: Block) -> Block:
    return replace(block, dense=np.concatenate([block.dense, block.dense[rows] - centers[:, None]]))


def _moments(matrix: Matrix, weight: float) -> tuple[Floats, Floats]:
    means, squares = matrix.columns.fold(matrix.blocks.sum(_power_sums)) / weight
    return means, squares - means**2


def _power_sums(block: Block) -> Floats:
    weights = block.response.even()
    return np.array([block.tdot(weights), replace(block, dense=block.dense**2).tdot(weights)])


def _response_scale(problem: Problem, intercept: bool) -> float:
    if not problem.family.linear:
        return 1.0
    totals = problem.totals
    center = (totals.weighted_y - totals.weighted_offset) / totals.weight if intercept else 0.0
    return math.sqrt(problem.matrix.source.sum(partial(_squares, center)) / totals.weight) or 1.0


def _squares(center: float, block: Block) -> float:
    shift = center if block.offset is None else center + block.offset
    return float(block.response.total((block.response.y - shift) ** 2))

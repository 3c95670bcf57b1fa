"""Where the Newton loop starts: a least squares fit, or on tall data a fit to a sample."""

import itertools
import math
from functools import partial
from typing import NamedTuple

import numpy as np

from iwls.basics import Floats
from iwls.design.block import Block, Gram, join
from iwls.design.columns import Information
from iwls.engine.parts import InMemory
from iwls.solver.algebra import Inverse, invert
from iwls.solver.boundary import feasible_start
from iwls.solver.newton import QuasiNewton, descend
from iwls.solver.problem import Arithmetic, Curvature, Point, Problem

_RUN = 16
"""Sampled rows come in runs of this many, so that the cache lines that are read are used whole."""
_ROWS_WORTH_MORE_PASSES = 5_000_000
"""On a cluster the sample stays with the workers, so each pass over it has a full pass's overhead."""


class Start(NamedTuple):
    """First coefficients, with the matrix behind them."""

    coef: Floats
    information: Information
    inverse: Inverse
    flat: Floats | None = None
    """Coefficients for the same mean in every row, in case `coef` is wild."""


def least_squares_start(problem: Problem) -> Start:
    """One weighted least squares fit, about means taken from the response."""
    arithmetic, columns = problem.arithmetic, problem.matrix.columns
    mean_offset = problem.totals.weighted_offset / problem.totals.weight
    gram, targets, weights = problem.matrix.blocks.sum(partial(_start_sums, arithmetic, mean_offset))
    information = columns.fold_gram(gram)
    inverse = invert(information)
    coef, ones = inverse.covariance.dot(columns.fold(np.array([targets, weights])))
    return Start(coef, information, inverse, ones * (arithmetic.eta_center - mean_offset))


def _start_sums(arithmetic: Arithmetic, mean_offset: float, block: Block) -> tuple[Gram, Floats, Floats]:
    family = arithmetic.family
    mean, trust = family.start(block.response.y, arithmetic.center)
    eta = family.link.link(mean) + 0.0
    if block.offset is not None and not arithmetic.edges:
        eta += (1 - trust) * (block.offset - mean_offset)
    rows = arithmetic.rows(block, eta)
    targets = rows.expected * (eta if block.offset is None else eta - block.offset) + rows.score
    return block.gram(rows.expected), block.tdot(targets), block.tdot(rows.expected)


def first_point(problem: Problem, start: Start, curvature: Curvature | None) -> Point:
    """The start evaluated, or a safer one where it is out of range or far off."""
    point = problem.evaluate(start.coef, curvature)
    if start.flat is None:
        return point
    metric = start.inverse.covariance
    if math.isfinite(point.deviance) and point.score @ metric.dot(point.score) < point.deviance:
        return point
    if not math.isfinite(point.deviance) and problem.arithmetic.edges:
        point = problem.evaluate(feasible_start(problem, start.coef, metric), "observed")
    flat = problem.evaluate(start.flat, "observed")
    return point if point.deviance < flat.deviance or not math.isfinite(flat.deviance) else flat


def sample_start(problem: Problem) -> Start | None:
    """A rough fit to rows spread over the data, if that is cheaper than the first passes over all."""
    matrix, rows = problem.matrix, problem.totals.rows
    cost = matrix.layout.information_cost(rows)
    # A factor's rare levels need far more rows than dense columns do.
    size = max(
        min(rows // 16, 200_000), (1_000 if matrix.layout.groups and cost < 4 else 20) * len(matrix), 8_000
    )
    if rows < 4 * size or (cost < 3 and rows < 300_000) or matrix.shifts:
        return None
    if problem.arithmetic.edges:
        return None
    if matrix.source.local:
        thin = matrix.source.sum(partial(_thin, rows // size))
        groups = min(len(thin), 2 * math.ceil(size / 2 / matrix.layout.block_rows))
        blocks = InMemory(range(groups)).store(lambda group: [join(thin[group::groups])])
    elif rows * cost > _ROWS_WORTH_MORE_PASSES:
        blocks = matrix.source.store(partial(_thin, rows // size))
    else:
        return None
    sample = Problem.of(blocks, matrix.layout, problem.family, matrix.positions)
    found = _rough_fit(sample) if sample.totals.weight > 0 else None
    if found is None:
        return None
    share = sample.totals.weight / problem.totals.weight
    inverse = found.inverse._replace(covariance=found.inverse.covariance.times(share))
    return Start(found.coef, found.information.times(1 / share), inverse)


def _thin(stride: int, block: Block) -> list[Block]:
    """One run from each stretch of rows, at an irregular place so that periodic data cannot mislead."""
    stretches = np.arange(-(-len(block) // (_RUN * stride)))
    starts = (stretches * stride + (stretches * 0.6180339887 % 1 * stride).astype(np.intp)) * _RUN
    rows = (starts[:, None] + np.arange(_RUN)).ravel()
    return [block.take(rows[rows < len(block)])]


def _rough_fit(sample: Problem) -> Start | None:
    """Iterate only until the sample's own noise dominates."""
    start = least_squares_start(sample)
    if start.inverse.weak.any():
        return None
    inner = QuasiNewton(sample, False, (start.information, start.inverse))
    first = first_point(sample, start, "observed" if inner.cost < 4 else None)
    if not math.isfinite(first.deviance):
        return None
    for point, step in itertools.islice(descend(inner, first), 12):
        if step.gain < 0.3 * len(point.coef) * inner.unit(point):
            if not step.exact:
                inner.propose(sample.evaluate(point.coef, "observed"))
            assert inner.information is not None and inner.inverse is not None
            if not inner.inverse.weak.any():
                return Start(point.coef + step.direction, inner.information, inner.inverse)
            break
    return None

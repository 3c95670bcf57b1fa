"""Optima on the edge of the range of means, as in log-binomial and identity Poisson models."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from iwls.basics import Floats, Mask
from iwls.design.block import Block, Gram
from iwls.errors import IwlsError
from iwls.solver.algebra import Covariance, Inverse, invert
from iwls.solver.cuts import Cuts
from iwls.solver.matrix import used
from iwls.solver.newton import InnerSolve, Step
from iwls.solver.problem import Arithmetic, Point, Problem
from iwls.solver.solution import Solution

_FEASIBLE = 1e-10
_TOUCHING = 1e-8


class NoValidMeans(IwlsError):
    """No coefficients keep every row's mean in range."""


def _edge_constraints(arithmetic: Arithmetic, margin: float, block: Block) -> Iterator[tuple[Floats, Floats]]:
    """Rows that may touch an edge stay on its right side. With a margin, the others keep that far from it."""
    for edge in arithmetic.edges:
        bounds = edge.side * (edge.eta - (np.zeros(len(block)) if block.offset is None else block.offset))
        others = np.where(used(block) > 0, bounds + margin, -np.inf) if margin else -np.inf
        yield (
            np.full(len(block), float(edge.side)),
            np.where(arithmetic.may_touch(block, edge), bounds, others),
        )


def edge_cuts(problem: Problem, margin: float = 0.0) -> Cuts:
    """The constraints that keep every mean in range, of which none is collected yet."""
    matrix, constraints = problem.matrix, partial(_edge_constraints, problem.arithmetic, margin)
    return Cuts(matrix.blocks, matrix.columns, len(matrix), constraints)


def feasible_start(problem: Problem, target: Floats, metric: Covariance) -> Floats:
    """Coefficients near the target that give every row a valid mean."""
    for share in (0.1, 1e-3, 1e-6):
        margin = share * problem.arithmetic.reach
        found = edge_cuts(problem, margin).nearest(target, metric, _FEASIBLE * problem.arithmetic.reach)
        if found is not None and np.isfinite(problem.evaluate(found[0]).deviance):
            return found[0]
    raise NoValidMeans(
        f"No coefficients give every row a valid mean for {problem.family.description}. "
        "Add an intercept, check the offset, or use another link."
    )


class Constrained(InnerSolve):
    """Newton steps that keep every mean in range: each solves a small quadratic program exactly."""

    def __init__(self, problem: Problem, precise: bool) -> None:
        super().__init__(problem, precise)
        self.cuts = edge_cuts(problem)
        self.inverse: Inverse | None = None

    def propose(self, point: Point) -> Step:
        assert point.information is not None
        self.information, self.inverse = point.information, invert(point.information, 1e-14)
        if self.inverse.weak.any() and point.curvature == "observed":
            return self.propose(self.problem.evaluate(point.coef, "convex"))
        metric = self.inverse.covariance
        tolerance = _FEASIBLE * self.problem.arithmetic.reach
        found = self.cuts.nearest(point.coef + metric.dot(point.score), metric, tolerance)
        direction = np.zeros_like(point.coef) if found is None else found[0] - point.coef
        # The second term sees a step along which the deviance falls in a straight line.
        linear = float(point.score @ direction) - 1e-13 * float(np.abs(point.score) @ np.abs(point.coef))
        return Step(direction, max(float(direction @ self.information.dot(direction)), linear, 0.0), True)


def with_edges(solution: Solution, problem: Problem, coef: Floats) -> Solution:
    """The solution with its rows on an edge counted, and the covariance given that they stay there."""
    matrix, columns = problem.matrix, problem.matrix.columns
    gram, pearson, count = matrix.blocks.sum(partial(_edge_sums, problem.arithmetic, columns.expand(coef)))
    covariance = invert(columns.fold_gram(gram), 1e-14).covariance
    if count:
        on_edge = partial(_on_edge, problem.arithmetic, columns.expand(coef))
        held, _ = matrix.products(lambda block: on_edge(block).astype(float))
        root = covariance.colour(np.eye(covariance.whiten(coef).shape[-1]))
        sizes, directions = np.linalg.eigh(held.dot(root) @ root.T)
        free = root.T @ directions[:, sizes <= 1e-10 * sizes.max(initial=0)]
        pinned = np.vecdot(free, free) < 1e-12 * covariance.variances
        covariance = Covariance(np.zeros(len(coef)), np.where(pinned[:, None], 0, free))
    return replace(
        solution,
        covariance=matrix.lift_covariance(covariance),
        pearson=pearson,
        edge_rows=count,
        edge_width=_TOUCHING * problem.arithmetic.reach,
    )


def _on_edge(arithmetic: Arithmetic, stored: Floats, block: Block) -> Mask:
    eta, touching = block.eta(stored), np.zeros(len(block), bool)
    for edge in arithmetic.edges:
        near = np.abs(eta - edge.eta) < _TOUCHING * arithmetic.reach
        touching |= near & arithmetic.may_touch(block, edge)
    return touching


def _edge_sums(arithmetic: Arithmetic, stored: Floats, block: Block) -> tuple[Gram, float, int]:
    touching, rows = _on_edge(arithmetic, stored, block), arithmetic.rows(block, block.eta(stored))
    # Directions that move such a row are projected out afterwards, so any finite weight serves.
    typical = block.response.even(arithmetic.curvature)
    gram = block.gram(np.where(touching, typical, rows.expected))
    pearson = float(block.response.total(rows.unit_pearson))
    return gram, pearson, round(block.response.count(touching.astype(float)))

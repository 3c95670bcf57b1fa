"""A likelihood to maximize, and the pass that evaluates it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from iwls.basics import Floats, Ints, Mask, lazy
from iwls.design.block import Block, Gram, Streams
from iwls.design.columns import Information
from iwls.design.layout import Layout
from iwls.design.response import Totals, total_response
from iwls.design.spec import INTERCEPT
from iwls.engine.parts import Parts
from iwls.families import Family
from iwls.families.base import Likelihood
from iwls.families.rows import Response, Rows
from iwls.solver.matrix import Matrix

Curvature = Literal["observed", "expected", "convex"]
"""`convex` is the observed curvature of each row, or zero where that is negative."""


class Edge(NamedTuple):
    """A finite end of the linear predictor's range. `side` is +1 if the range lies above it."""

    eta: float
    side: int
    mean: float
    reachable: bool
    """Whether an optimum can lie on it."""


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """A family's arithmetic on blocks: the part of a problem that passes may capture."""

    family: Family
    center: float
    """A typical valid mean."""
    eta_center: float
    edges: tuple[Edge, ...]
    reach: float
    """The distance from `eta_center` to the nearest edge: the unit of closeness to one."""

    @staticmethod
    def of(family: Family, totals: Totals) -> "Arithmetic":
        low, high = family.mean_range
        center, size = totals.weighted_y / totals.weight, totals.weighted_size / totals.weight
        if not low < center < high or center == 0:
            center = (low + high) / 2 if math.isfinite(high - low) else max(low, 0) + (size or 1.0)
        eta = float(family.link.link(np.array([center]))[0])
        ends = zip(family.eta_range, (1, -1), family.limits, strict=True)
        edges = [Edge(end, side, mean, math.isfinite(mean)) for end, side, mean in ends if math.isfinite(end)]
        reach = min((abs(eta - edge.eta) for edge in edges), default=math.inf)
        for position, edge in enumerate(edges):
            if not edge.reachable:
                # An infinite mean can be best only if the deviance does not leave it infinitely steeply.
                near = edge.eta + edge.side * reach * np.array([1e-6, 1e-12])
                scores = np.abs(family.at(Response(np.full(2, center)), near).score)
                edges[position] = edge._replace(reachable=bool(scores[1] < 2 * scores[0]))
        return Arithmetic(family, center, eta, tuple(edges), reach)

    @lazy
    def _typical(self) -> Rows:
        return self.family.at(Response(np.array([self.center])), np.array([self.eta_center]))

    @property
    def curvature(self) -> float:
        """The working weight of a typical row."""
        return float(self._typical.expected[0])

    @property
    def magnitude(self) -> float:
        """A typical response's squared size in units of its own spread, which sets its rounding error."""
        return self.center**2 / float(self.family.variance(np.array([self.center]))[0])

    @property
    def saturates(self) -> bool:
        """Whether the mean levels off as eta goes to an infinity, as with the log and logit."""
        return bool(self.family.asymptotes)

    @lazy
    def concave(self) -> bool:
        """Whether rows far from their mean keep a positive curvature, so that a flat place is the maximum."""
        if self.family.canonical:
            return True
        means = np.array([0.02, 0.98]) if self.family.proportion else self.center * np.array([0.02, 50])
        return bool((self.family.at(Response(means[::-1]), self.family.link.link(means)).observed >= 0).all())

    def rows(self, block: Block, eta: Floats) -> Rows:
        """The family at `eta`, which is overwritten: rows that count nowhere, or lie outside the range."""
        if block.idle is not None:
            eta[..., block.idle] = self.eta_center
        for edge in self.edges:
            room = edge.side * (eta - edge.eta)
            if room.min(initial=math.inf) < 1e-13 * self.reach:
                # Just inside the edge, every formula has its limit there.
                near = (room > -1e-7 * self.reach) & (room < 1e-13 * self.reach)
                on_edge = near & self.may_touch(block, edge)
                eta[room <= 0] = np.nan
                eta[on_edge] = edge.eta + edge.side * 1e-13 * self.reach
        return self.family.at(block.response, eta)

    def may_touch(self, block: Block, edge: Edge) -> Mask:
        """The rows whose deviance stays finite at the edge. The others' own deviance keeps them off it."""

        def find() -> Mask:
            y = block.response.y
            allowed = np.isfinite(self.family.unit_deviance(y, np.full_like(y, edge.mean))) & edge.reachable
            if block.idle is not None:
                allowed[block.idle] = False
            return allowed

        return block.response.remembered((self.family.name, edge), find)


class Point(NamedTuple):
    """The likelihood at some working coefficients. The score is that of minus half the deviance."""

    coef: Floats
    deviance: float
    score: Floats
    curvature: Curvature | None = None
    information: Information | None = None
    pearson: float | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    """A family and a model matrix over rows."""

    matrix: Matrix
    family: Family
    totals: Totals
    method: str = "ml"

    @staticmethod
    def of(
        blocks: Parts[Block], layout: Layout, family: Family, columns: Ints | None = None, method: str = "ml"
    ) -> "Problem":
        totals = blocks.sum(lambda block: total_response(family, block.response, block.offset))
        return Problem(Matrix.of(blocks, layout, columns), family, totals, method)

    def on(self, matrix: Matrix) -> "Problem":
        problem = replace(self, matrix=matrix)
        vars(problem).update(
            {name: vars(self)[name] for name in ("arithmetic", "bounded") if name in vars(self)}
        )
        return problem

    def with_columns(self, columns: Ints) -> "Problem":
        """The same rows with these design columns."""
        return self.on(Matrix.of(self.matrix.source, self.matrix.layout, columns))

    def intercept_only(self) -> "Problem":
        """The same rows without the other stored columns, whose products a fit would otherwise form."""
        layout = Layout([INTERCEPT], False)
        return self.on(Matrix.of(self.matrix.source.amend(partial(_ones, layout.streams)), layout))

    def with_family(self, family: Family) -> "Problem":
        return replace(self, family=family)

    def amended(self, change: Callable[[Block], Block]) -> "Problem":
        """The same design columns, on blocks with other weights or offsets."""
        matrix = self.matrix
        return Problem.of(
            matrix.source.amend(change), matrix.layout, self.family, np.sort(matrix.positions), self.method
        )

    @lazy
    def arithmetic(self) -> Arithmetic:
        return Arithmetic.of(self.family, self.totals)

    @lazy
    def bounded(self) -> bool:
        """Whether the optimum may lie on an edge, so that steps need constraints."""
        arithmetic = self.arithmetic
        return any(
            edge.reachable and self.matrix.source.sum(partial(_touching, arithmetic, edge)) > 0
            for edge in arithmetic.edges
        )

    @lazy
    def likelihood(self) -> Likelihood:
        """The log-likelihood of any model of these rows, from its deviance."""
        source = self.matrix.source
        return self.family.likelihood(
            lambda of: source.sum(lambda block: of(block.response)), self.totals.nobs
        )

    def evaluate(self, coef: Floats, curvature: Curvature | None = None) -> Point:
        """One pass. The deviance is not finite where some mean is out of range."""
        columns = self.matrix.columns
        if curvature == "observed" and self.family.canonical and not self.bounded:
            curvature = "expected"
        deviance, score, gram, pearson = self.matrix.blocks.sum(
            partial(_evaluate, self.arithmetic, columns.expand(coef), curvature, self.bounded)
        )
        information = None if gram is None else columns.fold_gram(gram)
        return Point(coef, float(deviance), columns.fold(score), curvature, information, pearson)


def _ones(streams: Streams, block: Block) -> Block:
    return replace(block, dense=block.dense[:1], codes=block.codes[:0], streams=streams)


def _touching(arithmetic: Arithmetic, edge: Edge, block: Block) -> int:
    return int(arithmetic.may_touch(block, edge).sum())


def _stiffness(arithmetic: Arithmetic, rows: Rows) -> Floats:
    """Curvature to add, since a row that may touch an edge can have none, which leaves the step unbounded.

    A row on the edge is held there by its constraint, so it can take much without slowing the others,
    and the step's target then stays near enough to be projected accurately.
    """
    share = np.full(len(rows.y), 1e-8)
    for edge in arithmetic.edges:
        share[np.abs(rows.eta - edge.eta) < 1e-10 * arithmetic.reach] = 1e-2
    return rows.response.weigh(share * arithmetic.curvature)


def _evaluate(
    arithmetic: Arithmetic, stored: Floats, curvature: Curvature | None, bounded: bool, block: Block
) -> tuple[Any, Floats, Gram | None, float | None]:
    rows = arithmetic.rows(block, block.eta(stored))
    gram = pearson = None
    if curvature is not None:
        weights = rows.expected if curvature == "expected" else rows.observed
        weights = np.maximum(weights, 0) if curvature == "convex" else weights
        gram = block.gram(weights + _stiffness(arithmetic, rows) if bounded else weights)
    if curvature == "expected" and not (arithmetic.family.fixed_dispersion or arithmetic.family.linear):
        pearson = float(block.response.total(rows.unit_pearson))
    return rows.deviance, block.tdot(rows.score), gram, pearson

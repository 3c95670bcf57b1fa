"""Deciding whether some estimates are infinite.

They are if a direction d exists that moves some rows toward the limit of their own response and
leaves all others unmoved. Newton steps point out the suspect rows; d must lie in the null space of
the rest; and a pass over all rows proves it. Where the steps offer no such d, a linear program
finds one or shows that there is none.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from iwls.basics import Floats, Mask
from iwls.design.block import Block, Gram
from iwls.design.columns import Information
from iwls.solver.algebra import strong_root, unit_scales
from iwls.solver.cuts import Cuts
from iwls.solver.matrix import Matrix, used
from iwls.solver.problem import Arithmetic, Problem
from iwls.solver.rank import Rank, column_sizes, find_rank, noise


class Separation(NamedTuple):
    """Rows that go to their limit, and the rank of the problem that the others leave."""

    direction: Floats
    """In design coordinates, scaled so that |x'd| exceeds 1 in exactly those rows."""
    rows: float
    deviance: float
    """What they still add, which is zero unless their responses lie beyond the limit."""
    pearson: float
    rest: Rank


@dataclass(frozen=True)
class _Watch:
    """The state of the Newton loop, in stored coordinates, as passes need it."""

    arithmetic: Arithmetic
    coef: Floats
    step: Floats
    unit: float

    def signs(self, block: Block) -> Floats:
        """Which way each row may go for ever; 0 if it may not move."""
        family, y = self.arithmetic.family, block.response.y
        signs = family.escape(y)
        if family.support.low < family.mean_range[0]:
            # Responses can lie beyond the limit, and may drag others of their group there.
            limit = min(family.limits)
            left = family.link.inverse(block.eta(self.coef)) - limit
            arrived = left < 1e-9 * (self.arithmetic.center - limit)
            signs = np.where(arrived, family.escape(np.array([limit])), signs)
        return signs if block.idle is None else signs * used(block)

    def suspects(self, block: Block) -> Mask:
        """Rows that the step moves a good part of the way to their limit, or that are there already.

        If the step changed no row's score by as much as the score itself, the updated scores would
        prove that the estimates are finite.
        """
        signs, rows = self.signs(block), self.arithmetic.rows(block, block.eta(self.coef))
        change = signs * block.dot(self.step) * np.maximum(rows.observed, rows.expected)
        size = np.abs(rows.score)
        return (signs != 0) & ((change >= 0.1 * size) | (size < 1e-8 * self.unit))

    def without_suspects(self, block: Block) -> Block:
        return block.repeated((~self.suspects(block)).astype(float))

    def suspect_sums(self, block: Block) -> tuple[int, Gram, Floats, Floats]:
        suspects = self.suspects(block)
        few = block.take(suspects)
        return len(few), few.gram(np.ones(len(few))), few.tdot(np.ones(len(few))), few.tdot(self.signs(few))

    def verify(self, directions: Floats, block: Block) -> tuple[Floats, Floats]:
        """For each direction, how many rows it moves and how many of those it moves wrongly."""
        values = block.dot(directions)
        moved = (np.abs(values) > 1) & (used(block) > 0)
        return moved.sum(axis=-1), (moved & (values * self.signs(block) <= 0)).sum(axis=-1)

    def limit_sums(self, direction: Floats, block: Block) -> tuple[float, float, float]:
        family, values = self.arithmetic.family, block.dot(direction)
        moved = (np.abs(values) > 1) & (used(block) > 0)
        response, limits = block.response.take(moved), np.where(values[moved] < 0, *family.limits)
        beyond = response.y != limits
        deviance = np.where(beyond, family.unit_deviance(response.y, limits), 0)
        pearson = np.where(beyond, (response.y - limits) ** 2 / family.variance(limits), 0)
        return response.count(), float(response.total(deviance)), float(response.total(pearson))

    def constraints(self, block: Block) -> Iterator[tuple[Floats, Floats]]:
        signs = self.signs(block)
        yield signs, np.where(signs == 0, -np.inf, 0)


def find_separation(
    problem: Problem, coef: Floats, step: Floats, unit: float, thorough: bool
) -> Separation | None:
    """Look for a separating direction near a Newton step. Both vectors are in design coordinates.

    Unless `thorough`, only directions that the step itself suggests are tried.
    """
    source, layout, columns = problem.matrix.source, problem.matrix.layout, np.sort(problem.matrix.positions)
    expand = layout.columns.expand
    watch = _Watch(problem.arithmetic, expand(coef), expand(step), unit)
    count, gram, sums, pull = source.sum(watch.suspect_sums)
    if not count:
        return None
    rest = find_rank(Matrix.of(source.amend(watch.without_suspects), layout, columns))
    if not len(rest.aliased):
        return None
    whole = Matrix.of(source, layout)
    products = whole.columns.fold_gram(gram)
    sizes = np.maximum(
        rest.sizes, column_sizes(whole.lift(products.diagonal), layout.columns.fold(sums), count)
    )
    rest = rest._replace(sizes=sizes)
    offers = np.array(
        [_even_direction(whole, rest.null, products, pull), coef[rest.aliased], step[rest.aliased]]
    )
    direction, moved = _best(problem, watch, rest, offers[:1])
    if moved != count:
        direction, moved = _best(problem, watch, rest, offers)
    if not moved and thorough:
        direction, moved = _best(problem, watch, rest, _linear_program(problem, watch, rest, pull))
    if not moved:
        return None
    if moved != count:
        rest = find_rank(Matrix.of(source.amend(partial(unmoved, expand(direction))), layout, columns))
    return Separation(direction, *source.sum(partial(watch.limit_sums, expand(direction))), rest)


def unmoved(directions: Floats, block: Block) -> Block:
    """The block without the rows that any of these stored directions sends to a limit."""
    return block.repeated((np.abs(block.dot(np.atleast_2d(directions))) <= 1).all(axis=0).astype(float))


def _even_direction(whole: Matrix, null: Floats, information: Information, pull: Floats) -> Floats:
    """The mix of null vectors that moves all suspects most equally: for a factor's level, just that level."""
    vectors = whole.lower(null)
    products = information.dot(vectors) @ vectors.T
    scale = unit_scales(products)
    root = strong_root(products * scale * scale[:, None], 1e-10) * scale[:, None]
    mix = root @ (root.T @ (vectors @ whole.columns.fold(pull)))
    return np.where(np.abs(mix) > 1e-8 * scale * np.abs(mix / scale).max(), mix, 0)


def _best(problem: Problem, watch: _Watch, rest: Rank, mixes: Floats) -> tuple[Floats, int]:
    """Of these mixes of null vectors, the first valid direction that moves the most rows."""
    directions = np.nan_to_num(mixes) @ rest.null
    directions[np.abs(directions) < 1e-9 * (np.abs(np.nan_to_num(mixes)) @ np.abs(rest.null))] = 0
    directions /= np.maximum(noise(directions, rest.sizes), 1e-300)[:, None]
    matrix = problem.matrix
    moved, wrong = matrix.source.sum(partial(watch.verify, matrix.layout.columns.expand(directions)))
    best = int(np.argmax(np.where(wrong > 0, 0, moved)))
    return directions[best], 0 if wrong[best] else int(moved[best])


def _linear_program(problem: Problem, watch: _Watch, rest: Rank, pull: Floats) -> Floats:
    """Move the suspects as far as possible in all, and none of them the wrong way."""
    from scipy.optimize import linprog

    matrix = problem.matrix
    scale = 1e-9 / noise(rest.null, rest.sizes)
    basis = rest.null * scale[:, None]
    cuts = Cuts(matrix.source, matrix.layout.columns, matrix.layout.width, watch.constraints)
    objective = basis @ matrix.layout.columns.fold(pull)
    objective /= max(np.abs(objective).max(), 1e-300)
    while True:
        rows = cuts.rows @ basis.T
        rows /= np.maximum(np.abs(rows).max(axis=1, initial=0), 1e-300)[:, None]
        tight = {"primal_feasibility_tolerance": 1e-10}
        result = linprog(
            -objective, -rows, np.zeros(len(rows)), bounds=(-1, 1), method="highs-ds", options=tight
        )
        if not result.success or not cuts.tighten(result.x @ basis, 1e-11):
            return np.atleast_2d(result.x * scale if result.success and result.fun < -1e-10 else 0 * scale)

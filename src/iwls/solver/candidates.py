"""Solving many models near one solved model, all at once.

Their coefficients are stacked, so that one pass of two matrix products advances them all, with
steps from the base's information matrix. Any that is ill-conditioned or slow gets a solve of its own.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from iwls.basics import Floats, Ints, Mask
from iwls.design.block import Block
from iwls.solver.algebra import Secants
from iwls.solver.matrix import Matrix
from iwls.solver.problem import Arithmetic, Problem
from iwls.solver.quadratic import Nearby, Quadratic
from iwls.solver.separation import unmoved
from iwls.solver.solution import Solution
from iwls.solver.solve import solve

_MOST_COLUMNS = 1200
_MOST_PASSES = 25
_ERROR = 5e-8
"""The error allowed in a deviance, in units of the dispersion."""

Memory = dict[bytes, Floats]
"""By the columns that a move toggles, how far its last solution lay from the quadratic model's."""


class Neighbourhood:
    """The surroundings of a solved model within a problem that has all the layout's columns."""

    def __init__(self, problem: Problem, base: Solution, members: Mask, memory: Memory | None = None) -> None:
        """`members` marks the base model's columns. A search hands `memory` on from step to step."""
        self.base, self.members, self.memory = base, members, memory
        self.problem = problem.with_family(base.family) if problem.family.needs_shape else problem
        shared = problem.method == "ml" and not problem.bounded and 0 < len(members) <= _MOST_COLUMNS
        # Where the likelihood is not concave, a step from far away can end on a plateau and look settled.
        self.quadratic = self._expand() if shared and self.problem.arithmetic.concave else None

    def _expand(self) -> Quadratic | None:
        problem, base, kept = self.problem, self.base, self.members.copy()
        if base.aliased is not None:
            kept[base.aliased.columns] = False
        if base.limit is not None:
            # Models that keep the infinite coefficients send the same rows to their limit.
            layout, kept[base.limit.gaps.columns] = problem.matrix.layout, False
            finite = partial(unmoved, layout.columns.expand(base.limit.directions))
            problem = problem.on(Matrix.of(problem.matrix.source.amend(finite), layout))
        quadratic = Quadratic(problem, base.coef, kept)
        return quadratic if quadratic.sound else None

    def solve(self, members: Mask, pinned: Floats | None = None) -> list[Solution]:
        """Solve a model for each row of `members`: its deviance exactly, and its coefficients roughly.

        Coefficients outside a model are zero, or else held at their values in `pinned`.
        """
        starts = np.where(members, self.base.coef, 0 if pinned is None else pinned)
        found = {} if self.quadratic is None else self._solve_together(self.quadratic, members, starts)
        # Together they share the base's theta or power, which only brings each near its own solution.
        final = not self.problem.family.needs_shape
        return [
            found[k] if final and k in found else self._solve_alone(members[k], starts[k], found.get(k))
            for k in range(len(members))
        ]

    def _solve_together(self, quadratic: Quadratic, members: Mask, starts: Floats) -> dict[int, Solution]:
        base = self.base
        free, usable, stays = self._free_columns(quadratic, members)
        nearby = Nearby(quadratic, free)
        coefs, deviances = nearby.minimize(starts)
        usable &= nearby.sound
        exact = usable & nearby.accurate & (deviances > 1e-5 * quadratic.deviance)
        deviances[~exact] = np.nan
        if (todo := np.flatnonzero(usable & ~exact)).size:
            coefs, deviances[todo] = self._refine(nearby, coefs, todo)
        ranks = free.sum(axis=1)
        if base.limit is not None:
            ranks += len(base.limit.gaps.columns)
            deviances += base.deviance - quadratic.deviance
        return {
            k: Solution(
                base.family,
                coefs[k],
                max(deviance, 0.0),
                rank,
                iterations=0,
                aliased=base.aliased and base.aliased.select(stays[k]),
                limit=base.limit,
            )
            for k, (deviance, rank) in enumerate(zip(deviances.tolist(), ranks.tolist(), strict=True))
            if math.isfinite(deviance)
        }

    def _free_columns(self, quadratic: Quadratic, members: Mask) -> tuple[Mask, Mask, Mask]:
        """The columns to solve for, the models that can share the base's rows, and what stays aliased."""
        free, usable, base = members.copy(), np.ones(len(members), bool), self.base
        if base.limit is None:
            free &= quadratic.information.diagonal() != 0
        else:
            usable &= members[:, ~base.finite & self.members].all(axis=1)
            free[:, base.limit.gaps.columns] = False
        if base.aliased is None:
            return free, usable, members[:, :0]
        groups = zip(base.aliased.columns, base.aliased.partners, strict=True)
        stays = np.array([members[:, [own, *others]].all(axis=1) for own, others in groups]).T
        free[:, base.aliased.columns] &= ~stays
        return free, usable, stays

    def _refine(self, nearby: Nearby, guesses: Floats, todo: Ints) -> tuple[Floats, Floats]:
        """All the coefficients, with those of `todo` solved from their guesses; and those deviances."""
        coefs, keys = guesses.copy(), {k: nearby.toggled[k].tobytes() for k in todo.tolist()}
        if self.memory:
            corrections = np.zeros_like(guesses)
            for k, key in keys.items():
                corrections[k] = self.memory.get(key, 0)
            # An old correction may lean on columns that the model now lacks; others then stand in.
            coefs += nearby.apply(corrections @ nearby.quadratic.information)
        deviances = _iterate(nearby, coefs, todo)[todo]
        if self.memory is not None:
            corrections = coefs - guesses
            self.memory.update({keys[k]: corrections[k] for k in todo[np.isfinite(deviances)].tolist()})
        return coefs, deviances

    def _solve_alone(self, members: Mask, start: Floats, near: Solution | None) -> Solution:
        problem, held = self.problem.with_columns(np.flatnonzero(members)), np.where(members, 0, start)
        if held.any():
            problem = problem.amended(
                partial(Block.shifted, stored=problem.matrix.layout.columns.expand(held))
            )
        # Dropping or moving a column outright can leave the others far worse than a cold start.
        warm = None if (self.members & ~members).any() or held.any() else start
        found = solve(problem, warm if near is None else near.coef - held, precise=False)
        return replace(found, coef=found.coef + held)


def _iterate(nearby: Nearby, coefs: Floats, active: Ints) -> Floats:
    """Advance the active rows of `coefs` in place. Gives each deviance, or NaN if it did not settle."""
    problem, secants, deviances = nearby.quadratic.problem, Secants(), np.full(len(coefs), np.nan)
    largest_unit = 1.0 if problem.family.fixed_dispersion else np.inf
    values, scores = evaluate_many(problem, coefs[active])
    gains, lengths = np.zeros(len(active)), np.ones(len(active))
    for _ in range(_MOST_PASSES):
        steps = secants.direction(scores, partial(nearby.apply, which=active))
        earlier, gains = gains, np.vecdot(scores, steps)
        # The gain predicts what is left, with a relative error like the steps' rate of shrinking.
        errors = gains * np.sqrt(np.fmin(np.maximum(gains / earlier, 1e-4), 1))
        allowed = _ERROR * np.minimum(values / problem.totals.nobs, largest_unit) + 1e-13 * values
        done = (errors <= allowed) & (gains >= 0)
        going = ~done & np.isfinite(values + gains) & (lengths > 1e-3)
        if not going.all():
            deviances[active[done]] = (values - gains)[done]
            coefs[active[done]] += steps[done]
            if not going.any():
                break
            active, values, scores = active[going], values[going], scores[going]
            steps, gains, lengths = steps[going], gains[going], lengths[going]
            secants.keep(going)
        steps *= lengths[:, None]
        new_values, new_scores = evaluate_many(problem, coefs[active] + steps)
        rose = ~(new_values <= values * (1 + 1e-11))
        lengths = np.where(rose, lengths / 4, 1)
        if rose.any():
            steps[rose], new_values[rose], new_scores[rose] = 0, values[rose], scores[rose]
        secants.add(steps, (scores - new_scores) * nearby.free[active])
        coefs[active] += steps
        values, scores = new_values, new_scores
    return deviances


def evaluate_many(problem: Problem, coefs: Floats) -> tuple[Floats, Floats]:
    """One pass for the deviance and the score at each row of design coefficients."""
    columns = problem.matrix.layout.columns
    evaluate = partial(_evaluate_many, problem.arithmetic, columns.expand(coefs))
    deviances, scores = problem.matrix.source.sum(evaluate)
    return deviances, columns.fold(scores)


def _evaluate_many(arithmetic: Arithmetic, stored: Floats, block: Block) -> tuple[Floats, Floats]:
    deviances, scores = np.zeros(len(stored)), np.zeros(stored.shape)
    for part in block.split(len(stored)):
        rows = arithmetic.rows(part, part.eta(stored))
        deviances += rows.deviance
        scores += part.tdot(rows.score)
    return deviances, scores

"""Solving many models near one solved model, all at once.

They share its information matrix H, over all columns. Each one's inverse is a low-rank update, and
their coefficients are stacked, so that one pass of two matrix products advances them all. Any that
is ill-conditioned or slow gets a solve of its own.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from iwls.basics import Floats, Ints, Mask
from iwls.design.block import Block
from iwls.solver.algebra import Secants, strong_root
from iwls.solver.matrix import Matrix
from iwls.solver.problem import Arithmetic, Problem
from iwls.solver.separation import unmoved
from iwls.solver.solution import Gaps, Solution
from iwls.solver.solve import solve

_MOST_COLUMNS = 1200
_MOST_PASSES = 25
_ERROR = 2e-8
"""The error allowed in a deviance, in units of the dispersion."""

Memory = dict[bytes, Floats]
"""By the columns that a move toggles, how far its last solution lay from the quadratic model's."""


class Neighbourhood:
    """The surroundings of a solved model within a problem that has all the layout's columns."""

    def __init__(self, problem: Problem, base: Solution, members: Mask, memory: Memory | None = None) -> None:
        """`members` marks the base model's columns. A search hands `memory` on from step to step."""
        self.problem, self.base, self.members, self.memory = problem, base, members, memory
        self.gaps = [gaps for gaps in (base.aliased, base.limit and base.limit.gaps) if gaps is not None]
        plain = problem.method == "ml" and not problem.family.needs_shape and not problem.bounded
        self.quadratic = self._expand() if plain and 0 < len(members) <= _MOST_COLUMNS else None

    def _expand(self) -> "_Quadratic | None":
        problem, base, kept = self.problem, self.base, self.members.copy()
        if base.limit is not None:
            layout = problem.matrix.layout
            finite = problem.matrix.source.amend(
                partial(unmoved, layout.columns.expand(base.limit.directions))
            )
            problem = problem.on(Matrix.of(finite, layout))
        for gaps in self.gaps:
            kept[gaps.columns] = False
        return _Quadratic.around(problem, base, kept)

    def solve(self, members: Mask, pinned: Floats | None = None) -> list[Solution]:
        """Solve a model for each row of `members`: its deviance exactly, and its coefficients roughly.

        Coefficients outside a model are zero, or else held at their values in `pinned`.
        """
        solutions: list[Solution | None] = [None] * len(members)
        starts = np.where(members, self.base.coef, 0 if pinned is None else pinned)
        if self.quadratic is not None and len(members):
            self._solve_together(self.quadratic, members, starts, solutions)
        return [
            found or self._solve_alone(members[k], starts[k], None if pinned is None else pinned[k])
            for k, found in enumerate(solutions)
        ]

    def _solve_together(
        self, quadratic: "_Quadratic", members: Mask, starts: Floats, solutions: list[Solution | None]
    ) -> None:
        free, usable, still_aliased = self._free_columns(quadratic, members)
        inverses = _Inverses(quadratic, free)
        chosen = np.flatnonzero(usable & inverses.sound)
        guesses, predicted = quadratic.minimize(inverses, starts)
        ranks = free.sum(axis=1) + (0 if self.base.limit is None else len(self.base.limit.gaps.columns))
        if quadratic.exact and (predicted[chosen] > 1e-5 * quadratic.deviance).all():
            coefs, deviances = guesses, np.where(usable & inverses.sound, predicted, np.nan)
        else:
            keys = [toggled.tobytes() for toggled in inverses.toggled] if self.memory is not None else []
            coefs = guesses.copy()
            for k, key in enumerate(keys):
                if self.memory is not None and key in self.memory:
                    coefs[k] += self.memory[key]
            if keys:
                # The old correction may lean on columns that this model lacks; others then stand in.
                coefs = guesses + inverses.apply((coefs - guesses) @ quadratic.information, slice(None))
            deviances = _iterate(quadratic, inverses, coefs, chosen)
            if self.memory is not None:
                self.memory.update(
                    {keys[k]: coefs[k] - guesses[k] for k in np.flatnonzero(np.isfinite(deviances))}
                )
        for k in np.flatnonzero(np.isfinite(deviances)).tolist():
            deviance = max(float(deviances[k]) + quadratic.settled, 0.0)
            aliased = still_aliased(k)
            solutions[k] = Solution(
                self.base.family, coefs[k], deviance, int(ranks[k]), 0, aliased=aliased, limit=self.base.limit
            )

    def _free_columns(
        self, quadratic: "_Quadratic", members: Mask
    ) -> tuple[Mask, Mask, Callable[[int], Gaps | None]]:
        """The columns to solve for, the models that can share the base's rows, and their known aliasing."""
        free, usable, aliased = members.copy(), np.ones(len(members), bool), self.base.aliased
        if self.base.limit is None:
            free &= quadratic.information.diagonal() != 0
        else:
            usable &= members[:, ~self.base.finite & self.members].all(axis=1)
            free[:, self.base.limit.gaps.columns] = False
        if aliased is None:
            return free, usable, lambda k: None
        stays = np.array(
            [members[:, [own, *others]].all(axis=1) for own, others in zip(*aliased[:2], strict=True)]
        ).T
        free[:, aliased.columns] &= ~stays
        return free, usable, lambda k: aliased.select(stays[k])

    def _solve_alone(self, members: Mask, start: Floats, pinned: Floats | None) -> Solution:
        problem = self.problem.with_columns(np.flatnonzero(members))
        held = np.zeros(len(members)) if pinned is None else np.where(members, 0, pinned)
        if held.any():
            problem = problem.amended(
                partial(Block.shifted, stored=problem.matrix.layout.columns.expand(held))
            )
        # Dropping a column outright can leave the others' values far worse than a cold start.
        warm = np.where(members, start, 0) if not (self.members & ~members).any() and not held.any() else None
        found = solve(
            problem.with_family(self.base.family) if problem.family.needs_shape else problem,
            warm,
            precise=False,
        )
        return replace(found, coef=found.coef + held)


class _Quadratic:
    """The deviance's quadratic model at the base, with H swept on the base's own columns."""

    def __init__(
        self,
        problem: Problem,
        base: Solution,
        kept: Mask,
        information: Floats,
        score: Floats,
        deviance: float,
    ):
        self.problem, self.coef, self.kept = problem, base.coef, kept
        self.information, self.score, self.deviance = information, score, deviance
        self.settled = 0.0 if base.limit is None else base.deviance - deviance
        self.scale = np.where(information.diagonal() > 0, information.diagonal(), 1) ** -0.5
        scaled, inside = information * self.scale * self.scale[:, None], np.flatnonzero(kept)
        root = strong_root(scaled[inside][:, inside], 1e-10)
        self.sound = bool(root.diagonal().all())
        self.inverse = np.zeros_like(scaled)
        self.inverse[inside[:, None], inside] = root @ root.T
        slopes = self.inverse @ scaled
        self.updates = np.where(kept, -self.inverse, slopes - np.eye(len(kept)))
        self.swept = np.where(kept[:, None], self.updates, np.where(kept, slopes.T, scaled - scaled @ slopes))
        self.lengths = np.einsum("ij,ij->j", self.updates, self.updates) * ~kept
        self.exact = problem.family.linear and self.inverse.max(initial=0) < 1e5

    @staticmethod
    def around(problem: Problem, base: Solution, kept: Mask) -> "_Quadratic | None":
        matrix = problem.matrix
        point = problem.evaluate(matrix.lower(base.coef), "observed")
        assert point.information is not None
        back = np.argsort(matrix.positions)
        information = point.information.full()[back][:, back]
        quadratic = _Quadratic(problem, base, kept, information, point.score[back], point.deviance)
        return quadratic if quadratic.sound else None

    def minimize(self, inverses: "_Inverses", starts: Floats) -> tuple[Floats, Floats]:
        """Each model's minimum of the quadratic, and the deviance that it predicts."""
        coefs = starts + inverses.apply(self.score - (starts - self.coef) @ self.information, slice(None))
        moves = coefs - self.coef
        return coefs, self.deviance + np.vecdot(moves, moves @ self.information - 2 * self.score)


class _Inverses:
    """Each model's inverse information, as the base's plus an update in the columns that it toggles."""

    def __init__(self, quadratic: _Quadratic, free: Mask) -> None:
        self.quadratic, self.free, self.toggled = quadratic, free, free ^ quadratic.kept
        self.sound = np.ones(len(free), bool)
        self.groups: list[tuple[Ints, Ints, Floats]] = []
        sizes = self.toggled.sum(axis=1)
        for size in set(sizes.tolist()) - {0}:
            models = np.flatnonzero(sizes == size)
            columns = np.nonzero(self.toggled[models])[1].reshape(-1, size)
            values, vectors = np.linalg.eigh(
                np.nan_to_num(quadratic.swept[columns[:, :, None], columns[:, None, :]])
            )
            # Each added column must bring one clearly positive eigenvalue, and each dropped one a negative.
            floor = 1e-11 * np.maximum(quadratic.lengths[columns].max(axis=1, keepdims=True), 1)
            added = (~quadratic.kept[columns]).sum(axis=1)
            self.sound[models] = ((values > floor).sum(axis=1) == added) & (
                (values < -floor).sum(axis=1) == size - added
            )
            values[~self.sound[models]] = np.inf
            self.groups.append((models[:, None], columns, (vectors / values[:, None, :]) @ vectors.mT))

    def apply(self, scores: Floats, which: Ints | slice) -> Floats:
        """The steps of these models, from their scores."""
        quadratic, free = self.quadratic, self.free[which]
        scaled = np.where(free, scores, 0) * quadratic.scale
        projected, amounts = np.zeros(self.free.shape), np.zeros(self.free.shape)
        projected[which] = scaled @ quadratic.updates
        for models, columns, inverses in self.groups:
            amounts[models, columns] = np.vecdot(inverses, projected[models, columns][:, None, :])
        return (
            np.where(free, scaled @ quadratic.inverse + amounts[which] @ quadratic.updates.T, 0)
            * quadratic.scale
        )


def _iterate(quadratic: _Quadratic, inverses: _Inverses, coefs: Floats, active: Ints) -> Floats:
    """Advance `coefs` in place. Gives each model's deviance, or NaN if it did not settle."""
    problem, secants, deviances = quadratic.problem, Secants(), np.full(len(coefs), np.nan)
    if not len(active):
        return deviances
    values, scores = evaluate_many(problem, coefs[active])
    gains = np.abs(values - quadratic.deviance) + np.vecdot(
        moves := coefs[active] - quadratic.coef, moves @ quadratic.information
    )
    cap = 1.0 if problem.family.fixed_dispersion else np.inf
    lengths = np.ones(len(active))
    for passes in range(_MOST_PASSES):
        steps = secants.direction(scores, partial(inverses.apply, which=active))
        earlier, gains = gains, np.vecdot(scores, steps)
        # The gain predicts what is left, with a relative error like the steps' rate of shrinking.
        errors = gains * (np.sqrt(np.clip(gains / earlier, 1e-4, 1)) if passes else 1)
        done = (errors <= _ERROR * np.minimum(values / problem.totals.nobs, cap) + 1e-13 * values) & (
            gains >= 0
        )
        deviances[active[done]] = (values - gains)[done]
        coefs[active[done]] += steps[done]
        going = ~done & np.isfinite(values + gains) & (lengths > 1e-3)
        if not going.all():
            active, values, scores, steps, gains, lengths = (
                a[going] for a in (active, values, scores, steps, gains, lengths)
            )
            secants.keep(going)
        if not len(active):
            break
        steps *= lengths[:, None]
        new_values, new_scores = evaluate_many(problem, coefs[active] + steps)
        fell = new_values <= values + 1e-11 * values
        steps[~fell], lengths = 0, np.where(fell, 1, lengths / 4)
        new_scores = np.where(fell[:, None], new_scores, scores)
        secants.add(steps, (scores - new_scores) * inverses.free[active])
        coefs[active] += steps
        values, scores = np.where(fell, new_values, values), new_scores
    return deviances


def evaluate_many(problem: Problem, coefs: Floats) -> tuple[Floats, Floats]:
    """One pass for the deviance and the score at each row of design coefficients."""
    columns = problem.matrix.layout.columns
    deviances, scores = problem.matrix.source.sum(
        partial(_evaluate_many, problem.arithmetic, columns.expand(coefs))
    )
    return deviances, columns.fold(scores)


def _evaluate_many(arithmetic: Arithmetic, stored: Floats, block: Block) -> tuple[Floats, Floats]:
    deviances, scores = np.zeros(len(stored)), np.zeros(stored.shape)
    for part in block.split(len(stored)):
        rows = arithmetic.rows(part, part.eta(stored))
        deviances += rows.deviance
        scores += part.tdot(rows.score)
    return deviances, scores

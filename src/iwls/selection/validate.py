"""Judging a search by running all of it again on resampled rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.design.block import Block
from iwls.errors import IwlsError, warn
from iwls.families import Family
from iwls.inference.scope import Candidate, Scope
from iwls.model import Model, encode, fit_model, prepare
from iwls.progress import Task
from iwls.selection.branch import Tree
from iwls.selection.plan import Plan
from iwls.selection.portion import Portion, Sieve
from iwls.selection.printing import Printed, Section
from iwls.selection.resampling import Change, Resampler, mean_over_folds
from iwls.selection.step import walk
from iwls.selection.subsets import term_shares
from iwls.solver.matrix import used

F = TypeVar("F")


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Printed, Generic[F]):
    """What repeating a search says about it. A part that was skipped is None.

    Attributes:
        inclusion: For each term, the share of bootstrap searches that chose it; largest first.
        bootstrap: How many searches those are.
        cross_validation: A row `chosen`, for the model that the search picks without each fold,
            and a row `start`, for the starting model. The columns are the held-out `deviance`, its
            `mean` for each observation, that mean's `std_error` between folds, and its `difference`
            from the starting model's with the `difference_error`.
        unscored: How many held-out observations count in neither row, because one of the models
            could not predict them: their level, say, was in no other fold.
        split: The model that the search picks on one part of the rows, fitted to the other part.
            Its tests and intervals are not biased by the search.
    """

    inclusion: "pd.Series[float] | None"
    bootstrap: int
    cross_validation: pd.DataFrame | None
    unscored: int
    split: F | None

    def _sections(self) -> list[Section]:
        sections = []
        if self.inclusion is not None:
            title = f"Share of {self.bootstrap:,} bootstrap searches that chose each term"
            sections.append(Section(title, self.inclusion.reset_index(), {"inclusion": ".3f"}))
        if self.cross_validation is not None:
            title = "Cross-validated deviance, with the search repeated for each fold"
            if self.unscored:
                title += f"\nObservations left out, as a model could not predict them: {self.unscored:,}"
            sections.append(Section(title, self.cross_validation.reset_index()))
        if self.split is not None:
            fit: Any = self.split
            title = f"Chosen on one part of the rows, and fitted to the other {fit.nobs:,}\n{fit.formula}"
            sections.append(Section(title, fit.tidy()))
        return sections


def validate(
    plan: Plan,
    bootstrap: int,
    folds: int,
    groups: Any,
    split: float,
    seed: int,
    make_fit: Callable[[Model], F],
) -> Validation[F]:
    bootstrap, folds, split = bootstrap or 0, folds or 0, split or 0
    if not (isinstance(bootstrap, Integral) and bootstrap >= 0):
        raise IwlsError(f"bootstrap is the number of resamples, or 0 for none; got {bootstrap!r}.")
    if not (isinstance(split, Real) and 0 <= split < 1):
        raise IwlsError(
            f"split is the share of rows to search on, below 1, or 0 for no split; got {split!r}."
        )
    if not (bootstrap or folds or split):
        raise IwlsError("bootstrap, folds and split are all 0, which leaves nothing to do.")
    with Task("Validating") as task:
        repeats = _Repeats(plan, groups, seed, task)
        pairs = repeats.resampler.folds(folds) if folds else []
        task.total = bootstrap + len(pairs) + bool(split)
        held_out = make_fit(repeats.split(split)) if split else None
        table, unscored = repeats.cross_validate(pairs) if pairs else (None, 0)
        inclusion, searches = repeats.bootstrap(bootstrap) if bootstrap else (None, 0)
    if repeats.unproved:
        warn(f"{repeats.unproved:,} of the searches reached the time limit, and gave their best so far.")
    return Validation(inclusion, searches, table, unscored, held_out)


class _Repeats:
    """One search, run on changed weights for the same encoded rows."""

    def __init__(self, plan: Plan, groups: Any, seed: int, task: Task) -> None:
        self.plan, self.task, self.unproved, scope = plan, task, 0, plan.scope()
        self.resampler = Resampler(scope.design, scope.sample, groups, seed)
        self.scope = scope if groups is None else scope.derived(self.resampler.numbered)

    def _search(self, change: Change, where: str) -> tuple[Scope, Candidate]:
        self.task.advance()
        try:
            scope = self.scope.reweighted(change)
            if not self.plan.exhaustive:
                *_, last = walk(scope, self.plan)
                return scope, last.current
            tree = Tree(scope, self.plan, 1).run()
        except IwlsError as error:
            raise IwlsError(f"The search failed on {where}. {error}") from None
        self.unproved += not tree.optimal
        return scope, tree.ranked[0].found

    def bootstrap(self, count: int) -> tuple["pd.Series[float]", int]:
        choices, failures = [], []
        for number in range(count):
            try:
                choices.append(self._search(self.resampler.bootstrap(number), "a bootstrap sample")[1].choice)
            except IwlsError as error:
                failures.append(error)
        if not choices:
            raise failures[0]
        if failures:
            warn(f"The inclusion rates leave out {len(failures):,} of {count:,} resamples. {failures[0]}")
        return term_shares(self.scope, choices, np.ones(len(choices)), "inclusion"), len(choices)

    def cross_validate(self, pairs: list[tuple[Change, Change]]) -> tuple[pd.DataFrame, int]:
        # Deviances are comparable only at one theta or power: the starting model's, from all rows.
        family, sums = self.scope.start.solution.family, []
        for number, (training, held_out) in enumerate(pairs, 1):
            scope, chosen = self._search(training, f"the rows outside fold {number}")
            solutions = [scope.solve_alone(found.choice).solution for found in (chosen, scope.start)]
            matrix = self.scope.sample.problem.matrix
            predictors = [solution.predictor(matrix.layout.columns) for solution in solutions]
            sums.append(matrix.source.map(held_out).sum(partial(_score, family, predictors)))
        deviances, counts, unscored = map(np.array, zip(*sums, strict=True))
        return _summarize(deviances[counts > 0], counts[counts > 0]), round(unscored.sum())

    def split(self, share: float) -> Model:
        training, rest = self.resampler.split(share)
        scope, chosen = self._search(training, "its part of the split")
        formula = self.plan.model.design.formula.with_terms([scope.terms[k] for k in chosen.choice])
        design, request = scope.design.with_formula(formula), scope.sample.request
        source = Portion(self.resampler.source, Sieve(rest, self.resampler.groups, design.roles.freq_weights))
        request = request._replace(source=source)
        try:
            design, sample = prepare(request, formula, design.required)
        except IwlsError:
            # A factor may have lost all levels but one. With the levels of all rows that is mere aliasing.
            pieces = source.pieces(design.columns)
            sample = encode(request, pieces, pieces.sum(lambda piece: piece.size), design, design.coded)
        return fit_model(design, sample)


def _score(
    family: Family, predictors: list[Callable[[Block], Floats]], block: Block
) -> tuple[Floats, float, float]:
    """Each model's deviance where all can predict, and how many observations are there and elsewhere."""
    etas = np.array([predictor(block) for predictor in predictors])
    rows = np.flatnonzero(~np.isnan(etas).any(axis=0) & (used(block) > 0))
    response, etas, (low, high) = block.response.take(rows), etas[:, rows], family.eta_range
    at = family.at(response, etas)
    # A mean outside the family's range, or at a limit that the response is not at, is infinitely wrong.
    valid = (etas >= low) & (etas <= high) & ~np.isnan(at.unit_deviance)
    deviances = np.where(at.mean == response.y, 0, np.where(valid, at.unit_deviance, math.inf))
    return response.total(deviances), response.count(), block.response.count() - response.count()


def _summarize(deviances: Floats, counts: Floats) -> pd.DataFrame:
    """From each fold's deviances, the starting model's last, and its number of observations."""
    if not len(counts):
        raise IwlsError(
            "The rows outside each fold cannot predict any row in it: the groups are a factor of the model, "
            "or there are too few rows. Leave out terms, or skip cross-validation with folds=0."
        )
    columns = [
        deviances.sum(axis=0),
        *mean_over_folds(deviances, counts),
        *mean_over_folds(deviances - deviances[:, -1:], counts),
    ]
    names = ["deviance", "mean", "std_error", "difference", "difference_error"]
    return pd.DataFrame(np.array(columns).T, pd.Index(["chosen", "start"], name="model"), names)

"""Many models made from the same terms, on one set of rows."""

import copy
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from iwls.basics import Floats, Mask, lazy
from iwls.design.block import Block
from iwls.design.spec import CodedTerm, Design
from iwls.errors import IwlsError
from iwls.formula import Term
from iwls.model import Model, Sample, fit_model, prepare
from iwls.solver.candidates import Memory, Neighbourhood
from iwls.solver.problem import Problem
from iwls.solver.solution import Solution
from iwls.solver.solve import solve

Choice = tuple[int, ...]
"""A model, as positions in `Scope.terms`, in the model's own order."""


class Candidate(NamedTuple):
    """A solved choice. Its deviance and rank are exact, and its coefficients are in the scope's layout."""

    choice: Choice
    solution: Solution


class Scope:
    """A model's terms and perhaps more, encoded once for the rows that are complete for them all.

    Attributes:
        terms: The model's terms, and then the others.
        start: The model itself, refitted if the other terms cost it rows.
    """

    def __init__(self, model: Model, more: Iterable[Term] = (), hold_shape: bool = False) -> None:
        """With `hold_shape`, an estimated theta or power keeps the model's value in every candidate."""
        formula = model.design.formula
        self.terms = tuple(dict.fromkeys([*formula.terms, *more]))
        self.design, self.sample = model.design, model.sample
        self._origin: tuple[Scope, Callable[[Problem], Problem]] | None = None
        if hold_shape:
            request = self.sample.request._replace(family=model.problem.family)
            self.sample = self.sample._replace(request=request, problem=model.problem)
        own, solution = tuple(range(len(formula.terms))), model.solution
        if len(self.terms) > len(own):
            wide = replace(formula, terms=self.terms, written="", order=())
            self.design, self.sample = prepare(self.sample.request, wide, model.design.required)
        self._index_terms()
        same_rows = self.sample.problem.totals.rows == model.sample.problem.totals.rows
        if same_rows and len(self.terms) == len(own) and solution.converged:
            self.start = Candidate(
                own, replace(solution, family=model.problem.family) if hold_shape else solution
            )
        else:
            self.start = self.solve_alone(own, solution.coef if same_rows else None)

    @property
    def width(self) -> int:
        return self.sample.problem.matrix.layout.width

    @property
    def nobs(self) -> float:
        return self.sample.problem.totals.nobs

    @lazy
    def largest(self) -> Candidate:
        """The model with all the terms."""
        choice = tuple(sorted(range(len(self.terms)), key=lambda k: len(self.terms[k].variables)))
        return self.start if choice == self.start.choice else self.solve_alone(choice)

    def reweighted(self, change: Callable[[Block], Block]) -> "Scope":
        """The same terms and columns, on blocks whose rows count differently or are left out."""
        return self.derived(lambda problem: problem.amended(change))

    def unpenalized(self) -> "Scope":
        """The scope with plain maximum likelihood in place of Firth's method."""
        if self.sample.problem.method == "ml":
            return self
        return self.derived(lambda problem: replace(problem, method="ml"))

    def derived(self, derive: Callable[[Problem], Problem]) -> "Scope":
        """The same terms and columns in a changed problem, with the start solved afresh."""
        scope = copy.copy(self)
        vars(scope).pop("largest", None)
        scope._origin, scope.sample = (self, derive), self._derived_sample(derive)
        if not scope.sample.problem.totals.weight > 0:
            raise IwlsError("No rows are left to fit.")
        choice, solution = self.start
        scope.start = scope.solve_alone(choice, solution.coef if solution.limit is None else None)
        return scope

    def _derived_sample(self, derive: Callable[[Problem], Problem]) -> Sample:
        return self.sample._replace(problem=derive(self.sample.problem))

    def _index_terms(self) -> None:
        """Note which terms must be present for each term to get contrasts throughout, as nearly all do."""
        positions = self._positions = {term.keys: position for position, term in enumerate(self.terms)}
        needs: list[tuple[int, int]] = []
        self._owners = np.full(self.width, -1)
        spans, intercept = self.sample.problem.matrix.layout.spans, self.design.formula.intercept
        for position, coded in enumerate(self.design.coded[intercept:]):
            factors = [part for part in coded.parts if part.is_factor]
            for part in factors:
                rest = self.terms[position].keys - {part.key}
                if rest or not intercept or not part.first:
                    # The last column stands for a margin that no choice has, and so forces a recoding.
                    margin = positions.get(rest, -1) if part.first and intercept else -1
                    needs.append((position, margin))
            self._owners[spans[coded].start : spans[coded].stop] = position
        self._margins = np.array(needs, np.intp).reshape(-1, 2).T

    def columns(self, choices: Sequence[Choice]) -> Mask:
        """The columns of each choice, as fitting its own formula would code them."""
        present = np.zeros((len(choices), len(self.terms) + 1), bool)
        models = np.repeat(np.arange(len(choices)), list(map(len, choices)))
        present[models, np.fromiter(itertools.chain.from_iterable(choices), np.intp, len(models))] = True
        term, margin = self._margins
        recoded = np.flatnonzero((present[:, term] & ~present[:, margin]).any(axis=1)).tolist()
        codings = [self.design.code([self.terms[position] for position in choices[k]]) for k in recoded]
        self._include([coded for coding in codings for coded in coding])
        members = np.zeros((len(choices), self.width), bool)
        members[:, : len(self._owners)] = present[:, self._owners]
        members[:, :1] |= self.design.formula.intercept
        spans = self.sample.problem.matrix.layout.spans
        for k, coding in zip(recoded, codings, strict=True):
            members[k] = False
            members[k, [column for coded in coding for column in spans[coded]]] = True
        return members

    def _include(self, needed: list[CodedTerm]) -> None:
        """Add codings that the layout lacks. They go last, so that earlier coefficients keep their places."""
        stored = self.sample.problem.matrix.layout.spans
        if all(coded in stored for coded in needed):
            return
        if self._origin is None:
            self.sample = self.sample.with_terms(self.design, list(dict.fromkeys([*stored, *needed])))
        else:
            origin, derive = self._origin
            origin._include(needed)
            self.sample = origin._derived_sample(derive)

    def solve_alone(self, choice: Choice, start: Floats | None = None) -> Candidate:
        """Solve one choice, finding all its aliasing and separation. `start` may be in an earlier layout."""
        columns = np.flatnonzero(self.columns([choice])[0])
        if start is not None and len(start) != self.width:
            start = np.pad(start, (0, self.width - len(start))) if len(start) < self.width else None
        return Candidate(choice, solve(self.sample.problem.with_columns(columns), start, precise=False))

    def solve(
        self, around: Candidate, choices: Sequence[Choice], memory: Memory | None = None
    ) -> list[Candidate]:
        """Solve the choices together, starting from a solved one near them."""
        members = self.columns([around.choice, *choices])
        base = around.solution
        if len(base.coef) < self.width:
            base = self.solve_alone(around.choice).solution
        solutions = Neighbourhood(self.sample.problem, base, members[0], memory).solve(members[1:])
        return list(map(Candidate, choices, solutions))

    def llf(self, candidate: Candidate) -> float:
        problem, solution = self.sample.problem, candidate.solution
        return (problem.with_family(solution.family) if problem.family.needs_shape else problem).likelihood(
            solution.deviance
        )

    def choice(self, terms: Iterable[Term]) -> Choice:
        return tuple([self._positions[term.keys] for term in terms])

    def model(self, design: Design) -> Model:
        """A full fit of some of the terms, on the scope's rows. See `Design.with_formula`."""
        return fit_model(design, self.sample.with_terms(design, design.coded))

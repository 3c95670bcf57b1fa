"""The description of a model's columns. It holds no rows, and is all that prediction needs."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from iwls.basics import lazy
from iwls.data.columns import Label
from iwls.design.levels import label_text
from iwls.design.values import Learned
from iwls.formula import Expr, Formula, Term, codings, columns_of


class Roles(NamedTuple):
    """The columns given beside the formula, by name."""

    weights: str | None = None
    freq_weights: str | None = None
    offset: str | None = None
    exposure: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self if name is not None)

    @property
    def offsets(self) -> tuple[str, ...]:
        """Those that add to the linear predictor, the exposure last."""
        return tuple(name for name in (self.offset, self.exposure) if name is not None)


class Variable(NamedTuple):
    """A factor with its levels, or else numbers: one column for each suffix."""

    levels: tuple[Label, ...] | None = None
    suffixes: tuple[str, ...] = ("",)


class Part(NamedTuple):
    """A variable within a term: which of its levels or columns the term uses."""

    key: str
    is_factor: bool
    first: int
    stop: int


class CodedTerm(NamedTuple):
    """A term with R's choice of contrasts or dummies. The intercept has no parts.

    Across its columns the first part varies fastest, as in R.
    """

    parts: tuple[Part, ...]

    @property
    def width(self) -> int:
        return math.prod([part.stop - part.first for part in self.parts])


INTERCEPT = CodedTerm(())


@dataclass(frozen=True, eq=False)
class Design:
    """A formula with everything learned from the data."""

    formula: Formula
    roles: Roles
    learned: Learned
    variables: Mapping[str, Variable]
    """By `Expr.key`."""
    outcomes: tuple[Label, ...] | None = None
    """The two labels of a response that has labels. The second is the event."""
    required: tuple[Expr, ...] = ()
    """Further variables that a row must have to be used: those of a search's scope."""

    def code(self, terms: Sequence[Term]) -> list[CodedTerm]:
        """How a model with these terms codes them, the intercept first if there is one."""
        variables = self.variables
        flags = codings(terms, self.formula.intercept, lambda expr: variables[expr.key].levels is not None)
        coded = [
            CodedTerm(tuple([self._part(expr, flag) for expr, flag in zip(term.variables, row, strict=True)]))
            for term, row in zip(terms, flags, strict=True)
        ]
        return [INTERCEPT, *coded] if self.formula.intercept else coded

    def _part(self, expr: Expr, contrasts: bool) -> Part:
        levels, suffixes = self.variables[expr.key]
        if levels is None:
            return Part(expr.key, False, 0, len(suffixes))
        return Part(expr.key, True, int(contrasts), len(levels))

    @lazy
    def coded(self) -> list[CodedTerm]:
        """The formula's own terms."""
        return self.code(self.formula.terms)

    @lazy
    def spans(self) -> dict[str, range]:
        """The columns of each term, by label, without the intercept."""
        ends = list(itertools.accumulate((term.width for term in self.coded), initial=0))
        ranges = [range(*pair) for pair in itertools.pairwise(ends)][self.formula.intercept :]
        return dict(zip((term.label for term in self.formula.terms), ranges, strict=True))

    @lazy
    def names(self) -> list[str]:
        """The columns' names, as statsmodels spells them."""
        names = ["Intercept"] if self.formula.intercept else []
        for term, coded in zip(self.formula.terms, self.coded[len(names) :], strict=True):
            pairs = zip(reversed(term.variables), reversed(coded.parts), strict=True)
            choices = [self._part_names(expr, part) for expr, part in pairs]
            names += [":".join(chosen[::-1]) for chosen in itertools.product(*choices)]
        return names

    def _part_names(self, expr: Expr, part: Part) -> list[str]:
        levels, suffixes = self.variables[expr.key]
        if levels is None:
            return [expr.text + suffix for suffix in suffixes]
        opening = f"{expr.text}[T." if part.first else f"{expr.text}["
        return [f"{opening}{label_text(level)}]" for level in levels[part.first :]]

    @lazy
    def predictors(self) -> tuple[str, ...]:
        """The data columns that a prediction reads."""
        names = columns_of(*self.formula.variables, *self.formula.offsets)
        return tuple(dict.fromkeys(names + self.roles.offsets))

    @property
    def columns(self) -> tuple[str, ...]:
        """The data columns that a fit reads."""
        return fitted_columns(self.formula, self.roles, self.required)

    def with_formula(self, formula: Formula) -> "Design":
        """The design of another formula in the same variables, on the same rows."""
        return replace(
            self, formula=formula, required=tuple(dict.fromkeys(self.formula.variables + self.required))
        )


def fitted_columns(formula: Formula, roles: Roles, required: Sequence[Expr]) -> tuple[str, ...]:
    response = () if formula.response is None else (formula.response,)
    names = columns_of(*response, *formula.variables, *formula.offsets, *required)
    return tuple(dict.fromkeys(names + roles.columns))

"""A solved model: its design, its estimates and, unless it was loaded from a file, its rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from iwls.basics import Floats, lazy
from iwls.data.columns import Piece, Source
from iwls.design.block import Block
from iwls.design.encode import Encoder
from iwls.design.evaluate import numbers
from iwls.design.layout import Layout, check_size, needs_codes
from iwls.design.spec import CodedTerm, Design, Roles, fitted_columns
from iwls.design.survey import learn_design, refuse_empty
from iwls.engine.parts import Parts
from iwls.engine.threads import computing
from iwls.errors import IwlsError
from iwls.families import Family
from iwls.families.rows import Rows
from iwls.formula import Expr, Formula, Name
from iwls.solver.algebra import Covariance
from iwls.solver.problem import Problem
from iwls.solver.solution import Solution
from iwls.solver.solve import solve


class Request(NamedTuple):
    """What the caller asked for beside the formula: all that a refit needs."""

    source: Source
    family: Family
    roles: Roles
    method: str = "ml"
    max_iter: int | None = None


class Sample(NamedTuple):
    """The rows behind a model."""

    request: Request
    pieces: Parts[Piece]
    size: int
    """The number of rows in the data, complete or not."""
    problem: Problem

    def with_terms(self, design: Design, terms: Sequence[CodedTerm]) -> "Sample":
        """The same data, encoded for other terms."""
        return encode(self.request, self.pieces, self.size, design, terms)


class Robust(NamedTuple):
    """A covariance that replaces the model's own."""

    label: str
    covariance: Covariance
    options: tuple[str, Any] | None = None
    """The kind and clusters that were asked for, to give refits the same. None once the rows are gone."""


class Finding(NamedTuple):
    """Something that a user should know about a fit, with the remedy."""

    topic: str
    message: str


def prepare(request: Request, formula: Formula, required: tuple[Expr, ...] = ()) -> tuple[Design, Sample]:
    """Learn the formula's design and encode its rows."""
    pieces = request.source.pieces(fitted_columns(formula, request.roles, required))
    design, size = learn_design(formula, request.roles, pieces, request.family, required)
    check_size(design.coded, [term.label for term in formula.terms], request.method != "elastic_net")
    return design, encode(request, pieces, size, design, design.coded)


def encode(
    request: Request, pieces: Parts[Piece], size: int, design: Design, terms: Sequence[CodedTerm]
) -> Sample:
    """Store these terms' columns for the rows that are complete for the design."""
    layout = Layout(terms, needs_codes(terms, size))
    blocks = pieces.store(Encoder(design, layout, request.family).for_fitting)
    problem = Problem.of(blocks, layout, request.family, method=request.method)
    if not problem.totals.weight > 0:
        exprs = (*design.formula.variables, *design.required, *map(Name, design.columns))
        refuse_empty(pieces, exprs if not problem.totals.rows else (), design.learned)
    return Sample(request, pieces, size, problem)


def fit_model(design: Design, sample: Sample) -> "Model":
    solution, totals = solve(sample.problem, max_iter=sample.request.max_iter), sample.problem.totals
    dropped, counts = sample.size - totals.rows, design.roles.freq_weights
    if dropped and counts is not None:  # a row that occurs zero times is absent, not incomplete
        dropped -= sample.pieces.sum(lambda piece: int((numbers(Name(counts), piece, {}) == 0).sum()))
    return Model(design, solution, totals.nobs, dropped, sample.request.method, sample)


@dataclass(frozen=True, eq=False)
class Model:
    """Statistics that cost a pass are computed when first asked for."""

    design: Design
    solution: Solution
    nobs: float
    dropped: int
    """How many incomplete rows were left out."""
    method: str
    held: Sample | None
    robust: Robust | None = None
    findings: tuple[Finding, ...] = ()
    known: Mapping[str, float] = field(default_factory=dict)
    """`llf`, `null_llf`, `null_deviance` and `pearson`, where there are no rows to compute them from."""

    @property
    def sample(self) -> Sample:
        if self.held is None:
            raise IwlsError(
                "This needs the data, and a saved model holds no rows. Fit the model again with iwls.glm."
            )
        return self.held

    @property
    def family(self) -> Family:
        """With its estimated theta or power."""
        return self.solution.family

    @lazy
    def problem(self) -> Problem:
        """The model's own columns and rows, with any theta or power held at its estimate."""
        problem, shape = self.sample.problem, self.family.shape
        if shape is None:
            return problem
        return problem.with_family(self.family.with_shape(shape, estimated=False))

    @lazy
    def at(self) -> Callable[[Block], Rows]:
        """A function for passes: the family's row-wise quantities in a block, at the estimates."""
        return partial(_rows_at, self.family, self.solution.predictor(self.problem.matrix.layout.columns))

    @lazy
    def layouts(self) -> dict[bool, Layout]:
        """The layouts that predictions have used, by whether they hold codes."""
        return {}

    @lazy
    def index(self) -> "pd.Index[str]":
        """The coefficients' names."""
        return pd.Index(self.design.names)

    @property
    def boundary(self) -> bool:
        return self.solution.edge_rows > 0 or (self.family.shape_estimated and self.family.shape == math.inf)

    @property
    def df_resid(self) -> float:
        return self.nobs - self.solution.rank

    @property
    def df_null(self) -> float:
        return self.nobs - self.design.formula.intercept

    @property
    def parameters(self) -> int:
        return self.solution.rank + self.family.extra_parameters

    @lazy
    def scale(self) -> float:
        if self.family.fixed_dispersion:
            return 1.0
        return self.pearson / self.df_resid if self.df_resid > 0 else math.nan

    @property
    def test_df(self) -> float:
        """The degrees of freedom of Wald tests; infinite where they use the normal distribution."""
        return math.inf if self.family.fixed_dispersion else self.df_resid

    @property
    def unit_covariance(self) -> Covariance:
        """The model's own at a dispersion of 1, whatever robust one it has."""
        assert self.solution.covariance is not None
        return self.solution.covariance

    @lazy
    def covariance(self) -> Covariance:
        """Of `solution.coef`, with the dispersion in it. Meaningful where `solution.finite`."""
        return self.unit_covariance.times(self.scale) if self.robust is None else self.robust.covariance

    @lazy
    def errors(self) -> Floats:
        variances = self.covariance.variances
        pinned = (variances == 0) & (self.solution.edge_rows > 0)
        return np.where(self.solution.finite & ~pinned, np.sqrt(variances), np.nan)

    @lazy
    def pearson(self) -> float:
        if self.solution.pearson is not None:
            return self.solution.pearson
        if self.held is None:
            return self.known["pearson"]
        return self.problem.matrix.source.sum(partial(_pearson, self.at))

    @lazy
    @computing()
    def llf(self) -> float:
        return self.known["llf"] if self.held is None else self.problem.likelihood(self.solution.deviance)

    @lazy
    @computing()
    def null_llf(self) -> float:
        return self.known["null_llf"] if self.held is None else self.problem.likelihood(self.null_deviance)

    @lazy
    @computing()
    def null_deviance(self) -> float:
        """That of the intercept, if there is one, and the offset; with this model's theta or power."""
        if self.held is None:
            return self.known["null_deviance"]
        if not self.design.formula.intercept:
            return self.problem.with_columns(np.arange(0)).evaluate(np.empty(0)).deviance
        problem = self.problem.intercept_only()
        # Without an offset the mean response is the solution, which one pass confirms.
        start = None if problem.totals.weighted_offset else np.array([problem.arithmetic.eta_center])
        return solve(problem, start, precise=False).deviance


def _rows_at(family: Family, predictor: Callable[[Block], Floats], block: Block) -> Rows:
    return family.at(block.response, predictor(block))


def _pearson(at: Callable[[Block], Rows], block: Block) -> float:
    squares = at(block).unit_pearson
    if block.idle is not None:
        squares = np.where(block.response.prior > 0, squares, 0)
    return float(block.response.total(squares))

"""The model's mean, summed over rows, had some variables taken other values in all of them.

A variable that is the same in every row can move out of its terms and into the coefficients. The rows
are then encoded once, without it, and each of its values is only another vector of coefficients.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from iwls.basics import Floats, Ints
from iwls.data.columns import Column, Factor, Piece
from iwls.design.block import Block, join
from iwls.design.columns import ColumnMap
from iwls.design.encode import Encoder
from iwls.design.evaluate import evaluate, numbers
from iwls.design.layout import Layout, needs_codes
from iwls.design.levels import as_factor, recode
from iwls.design.spec import CodedTerm, Design, Roles
from iwls.design.values import Basis, Value, as_column, as_numbers
from iwls.errors import IwlsError
from iwls.formula import Call, Expr, Formula, Name, columns_of
from iwls.inference.effects.regressors import held_at
from iwls.inference.effects.shifts import share
from iwls.links import Link
from iwls.model import Model
from iwls.solver.algebra import Covariance

PRIME = "\0"
"""Ends the key of a variable's derivative. No formula can spell it."""

_STACK = 32
"""How many scenarios go through a block at once."""


def offsets(design: Design) -> list[Expr]:
    """The expressions whose sum is the offset."""
    roles, exprs = design.roles, list(design.formula.offsets)
    if roles.offset is not None:
        exprs.append(Name(roles.offset))
    if roles.exposure is not None:
        exprs.append(Call("log", (Name(roles.exposure),)))
    return exprs


def values_of(design: Design, exprs: Sequence[Expr], piece: Piece) -> dict[str, Value]:
    """Formula variables by key, factors with their fitted levels. All must be defined in every row."""
    values: dict[str, Value] = {}
    for expr in exprs:
        value, levels = evaluate(expr, piece, design.learned), design.variables[expr.key].levels
        if levels is not None:
            column = as_column(value, expr)
            codes = recode(as_factor(column), levels, expr.text)
            _require(expr, codes.min(initial=0) >= 0)
            values[expr.key] = Factor(codes, levels, "declared")
        else:
            value = values[expr.key] = value if isinstance(value, Basis) else as_numbers(value, expr)
            _require(expr, math.isfinite((value.matrix if isinstance(value, Basis) else value).sum()))
    return values


def offset_of(design: Design, piece: Piece, exprs: Sequence[Expr] | None = None) -> Floats | None:
    """The sum of the offsets, or of some of them."""
    total = None
    for expr in offsets(design) if exprs is None else exprs:
        values = numbers(expr, piece, design.learned)
        _require(expr, math.isfinite(values.sum()))
        total = values if total is None else total + values
    return total


def _require(expr: Expr, defined: bool) -> None:
    if not defined:
        raise IwlsError(
            f"{expr.text} is undefined or infinite at the values asked for. "
            f"Give values of {', '.join(columns_of(expr))} within the range of the data."
        )


class State(NamedTuple):
    """Some rows, with the formula's variables and offset evaluated."""

    piece: Piece
    values: dict[str, Value]
    offset: Floats | None

    @staticmethod
    def of(design: Design, piece: Piece) -> "State":
        return State(piece, values_of(design, design.formula.variables, piece), offset_of(design, piece))


class Terms:
    """Encodes any terms from values that are already evaluated."""

    def __init__(self, model: Model, terms: Sequence[CodedTerm], rows: int) -> None:
        self.names = {part.key: Name(part.key) for term in terms for part in term.parts}
        renamed = [
            CodedTerm(tuple(part._replace(key=self.names[part.key].key) for part in term.parts))
            for term in terms
        ]
        self.layout = Layout(renamed, needs_codes(renamed, rows))
        variables = {
            name.key: model.design.variables[key.removesuffix(PRIME)] for key, name in self.names.items()
        }
        design = Design(Formula(None, (), order=tuple(self.names.values())), Roles(), {}, variables)
        self.encoder = Encoder(design, self.layout, model.family)

    def block(self, values: Mapping[str, Value], size: int, offset: Floats | None = None) -> Block:
        columns = {key: cast(Column, values[key]) for key in self.names}
        blocks = self.encoder.for_predicting(Piece(columns, size))
        return replace(blocks[0] if len(blocks) == 1 else join(blocks), offset=offset)


@dataclass(frozen=True, eq=False)
class Moved:
    """For each scenario, the map from the model's coefficients to those of the reduced terms."""

    sources: Ints
    """Scenarios by entries: the model's column."""
    factors: Floats
    """Scenarios by entries: what multiplies its coefficient."""
    targets: Ints
    """For each entry, the reduced column."""
    layout: Layout
    width: int

    def take(self, scenarios: slice | Ints) -> "Moved":
        return replace(self, sources=self.sources[scenarios], factors=self.factors[scenarios])

    def reduced(self, coef: Floats) -> Floats:
        return _add_up(coef[self.sources] * self.factors, self.targets, self.layout.width)

    def expand(self, coef: Floats) -> Floats:
        """As a `ColumnMap` does, with an axis for the scenarios before the last."""
        if coef.ndim > 1:
            return np.array([self.expand(vector) for vector in coef])
        return self.layout.columns.expand(self.reduced(coef))

    def fold(self, sums: Floats) -> Floats:
        """Each scenario's sums in the model's columns, from those of `Block.tdot`."""
        entries = self.layout.columns.fold(sums)[:, self.targets] * self.factors
        return _add_up(entries, self.sources, self.width)


def _add_up(entries: Floats, columns: Ints, width: int) -> Floats:
    places = np.arange(len(entries))[:, None] * width + columns
    return np.bincount(places.ravel(), entries.ravel(), len(entries) * width).reshape(len(entries), width)  # type: ignore[return-value]


def move(model: Model, fixed: Mapping[str, Value], count: int, rows: int) -> tuple[Terms, Moved]:
    """Take the `fixed` variables, which have a value for each of `count` scenarios, out of the terms."""
    starts: dict[CodedTerm, int] = {CodedTerm(()): 0}
    sources, factors, targets = [np.empty((count, 0), int)], [np.empty((count, 0))], [np.empty(0, int)]
    first, free = 0, 1
    for term in model.design.coded:
        rest = CodedTerm(tuple(part for part in term.parts if part.key not in fixed))
        if rest not in starts:
            starts[rest], free = free, free + rest.width
        source, factor, target = _entries(term, fixed, count)
        sources.append(source + first)
        factors.append(factor)
        targets.append(target + starts[rest])
        first += term.width
    terms = Terms(model, list(starts), rows)
    return terms, Moved(np.hstack(sources), np.hstack(factors), np.hstack(targets), terms.layout, first)


def _entries(term: CodedTerm, fixed: Mapping[str, Value], count: int) -> tuple[Ints, Floats, Ints]:
    source, target = np.zeros((count, 1), np.intp), np.zeros(1, np.intp)
    factor: Floats = np.ones((count, 1))
    sizes: Floats
    stride = reduced_stride = 1
    for part in term.parts:
        value, width = fixed.get(part.key), part.stop - part.first
        picks = np.broadcast_to(np.arange(width), (count, width))
        if value is None:
            sizes = np.ones((count, width))
            steps = np.arange(width) * reduced_stride
            reduced_stride *= width
        elif isinstance(value, Factor):
            places = value.codes.astype(np.intp)[:, None] - part.first
            picks, sizes, steps = np.maximum(places, 0), (places >= 0).astype(float), np.zeros(1, np.intp)
        else:
            sizes, steps = (
                value.matrix.T if isinstance(value, Basis) else value[:, None],
                np.zeros(width, np.intp),
            )
        source = (source[:, None] + picks[..., None] * stride).reshape(count, -1)
        factor = (factor[:, None] * sizes[..., None]).reshape(count, -1)
        target, stride = (target + steps[:, None]).ravel(), stride * width
    return source, factor, target


def mean_slope(link: Link, eta: Floats) -> Floats:
    """The mean's derivative, which is zero at a limit."""
    slope = link.slope(eta)
    return slope if math.isfinite(eta.sum()) else np.where(np.isinf(eta), 0.0, slope)


class Lifted(NamedTuple):
    """Offsets that a scenario makes the same in every row only lift its linear predictor."""

    lifts: Floats
    rest: list[Expr]
    """The offsets that still differ by row."""


class Scenarios:
    """Sums of the mean, and of its gradient in the coefficients, under each of several scenarios."""

    def __init__(
        self,
        model: Model,
        link: Link,
        fixed: Mapping[str, Value],
        count: int,
        setting: Piece | None = None,
        lifted: Lifted | None = None,
    ) -> None:
        """`setting` is given if some expression mixes its columns with others, and so differs by row."""
        self.lifted, lifts = lifted, np.zeros(count) if lifted is None else lifted.lifts
        self.design, self.link, self.count, self.setting = model.design, link, count, setting
        self.terms, self.moved = move(model, fixed, count, model.sample.size)
        self.shared = share(model.solution, link if setting is None else None, self.moved.reduced, lifts)
        self.stack = min(len(self.shared.scenarios), _STACK) if setting is None else 1
        self.batches = _batches(len(self.shared.scenarios), self.stack)
        self.predictors = [
            model.solution.predictor(cast(ColumnMap, self.moved.take(self.shared.scenarios[rows])))
            for rows in self.batches
        ]

    @staticmethod
    def of(model: Model, link: Link, setting: Piece) -> "Scenarios":
        """One scenario for each row of a table of data columns."""
        design, names = model.design, set(setting.columns)
        inside = [expr for expr in design.formula.variables if _reads(expr, names, only=True)]
        # On a boundary the predictor must see the whole offset, to put rows exactly on the edge.
        set_ = [] if model.solution.edge_rows else [e for e in offsets(design) if _reads(e, names, only=True)]
        rest = [expr for expr in offsets(design) if expr not in set_]
        others = [*(expr for expr in design.formula.variables if expr not in inside), *rest]
        fixed = values_of(design, inside, setting)
        if any(_reads(expr, names, only=False) for expr in others):
            return Scenarios(model, link, fixed, setting.size, setting)
        lifts = offset_of(design, setting, set_)
        return Scenarios(
            model, link, fixed, setting.size, None, None if lifts is None else Lifted(lifts, rest)
        )

    def sums(self, state: State, counts: Floats) -> Floats:
        """For each of the shared evaluations, the total mean and then the gradient's stored sums."""
        if self.lifted is not None:
            state = state._replace(offset=offset_of(self.design, state.piece, self.lifted.rest))
        if self.setting is None:
            return self._sums(state, counts, range(len(self.predictors)))
        states = (State.of(self.design, held_at(state.piece, self.setting, row)) for row in range(self.count))
        return np.concatenate([self._sums(own, counts, [row]) for row, own in enumerate(states)])

    def _sums(self, state: State, counts: Floats, batches: Sequence[int]) -> Floats:
        block = self.terms.block(state.values, state.piece.size, state.offset)
        block = replace(block, rows=range(len(block)))
        return np.asarray(
            sum(self._part_sums(part, counts[part.positions], batches) for part in block.split(self.stack))
        )

    def _part_sums(self, block: Block, counts: Floats, batches: Sequence[int]) -> Floats:
        sums = []
        for batch in batches:
            eta = self.predictors[batch](block) + self.shared.lifts[self.batches[batch], None]
            gradient = block.tdot(mean_slope(self.link, eta) * counts)
            sums.append(np.column_stack([np.dot(self.link.inverse(eta), counts), gradient]))
        return np.concatenate(sums)

    def averages(self, means: Floats, covariance: Covariance, contrast: bool) -> tuple[Floats, Floats]:
        """Estimates and errors from `sums` over the count of rows; as contrasts, less the first one."""
        means = self.shared.spread(means)
        base = self.moved.take(slice(0, 1)).fold(means[:1, 1:]) if contrast else 0.0
        gradients = (self.moved.take(rows).fold(means[rows, 1:]) - base for rows in _batches(self.count, 256))
        errors = np.concatenate([delta_errors(covariance, gradient) for gradient in gradients])
        return (means[1:, 0] - means[0, 0], errors[1:]) if contrast else (means[:, 0], errors)


def delta_errors(covariance: Covariance, gradients: Floats) -> Floats:
    return np.asarray(np.linalg.norm(covariance.whiten(gradients), axis=-1))


def _batches(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def _reads(expr: Expr, names: Collection[str], only: bool) -> bool:
    found = [name in names for name in columns_of(expr)]
    return any(found) and (all(found) or not only)

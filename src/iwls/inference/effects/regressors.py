"""The data columns behind a model's terms: their used rows, typical values, and values that a user gives."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from iwls.basics import Floats, Ints, Mask
from iwls.data.columns import Column, Factor, Label, Piece, is_missing
from iwls.data.frames import to_column, to_dates
from iwls.design.block import join
from iwls.design.encode import Encoder
from iwls.design.layout import Layout
from iwls.design.levels import Tally, as_factor
from iwls.design.response import response_parts
from iwls.design.spec import INTERCEPT, Design
from iwls.engine.parts import Parts
from iwls.errors import IwlsError, suggestion
from iwls.formula import Call, Name, columns_of
from iwls.inference.rowwise import pieces_with
from iwls.model import Model

_MOST_SETTINGS = 1_000_000


class Used(NamedTuple):
    """Rows that count in a fit."""

    piece: Piece
    counts: Floats
    """How many observations each stands for."""
    weights: Floats
    """Prior weights, times trials, times counts."""

    def take(self, rows: slice | Mask | Ints) -> "Used":
        counts = self.counts[rows]
        columns = {name: column[rows] for name, column in self.piece.columns.items()}
        return Used(Piece(columns, len(counts)), counts, self.weights[rows])

    def batches(self, rows: int) -> Iterator["Used"]:
        """Runs of at most this many rows, none of them empty."""
        return (self.take(slice(start, start + rows)) for start in range(0, self.piece.size, rows))


def used_rows(model: Model, more: Sequence[str] = ()) -> Parts[Used]:
    """The rows that are complete and of positive weight, with the model's columns and `more`."""
    design = model.design
    pieces = pieces_with(model.sample.request.source, design, more)
    if not model.dropped and design.roles[:2] == (None, None) and len(response_parts(design.formula)) == 1:
        return pieces.map(_every_row)
    return pieces.map(partial(_used, Encoder(model.design, Layout([INTERCEPT], False), model.family)))


def _every_row(piece: Piece) -> Used:
    return Used(piece, np.ones(piece.size), np.ones(piece.size))


def _used(encoder: Encoder, piece: Piece) -> Used:
    block, whole = join(encoder.for_fitting(piece)), _every_row(piece)
    rows, response = block.positions - piece.start, block.response
    whole.counts[rows] = 1 if response.counts is None else response.counts
    whole.weights[:] = 0
    whole.weights[rows] = 1 if response.weights is None else response.weights
    return whole if whole.weights.all() else whole.take(np.flatnonzero(whole.weights))


def regressor(name: object, known: Sequence[str]) -> str:
    """The column that a user means, which the model must read."""
    if not isinstance(name, str) or name not in known:
        advice = suggestion(name, known)
        raise IwlsError(f"{name!r} is not a data column among the model's regressors. {advice}")
    return name


def as_names(given: Any, what: str) -> list[str]:
    """One name or several, as a list without repeats."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        wrong = next(name for name in names if not isinstance(name, str))
        raise IwlsError(f"{what} takes a name or a list of names, not {wrong!r}.")
    return list(dict.fromkeys(names))


def under_factor(design: Design, name: str, directly: bool) -> bool:
    """Whether the formula makes a factor of the column itself, or else of anything computed from it."""
    makers = ("factor", "relevel") if directly else ("factor", "relevel", "cut")
    parts = (part for expr in design.formula.variables for part in expr.walk())
    inputs = [part.args[0] for part in parts if isinstance(part, Call) and part.function in makers]
    return Name(name) in inputs if directly else name in columns_of(*inputs)


@dataclass(frozen=True, eq=False)
class Profile:
    """What one pass says about a column."""

    numeric: bool
    tally: Tally | None
    """None for numbers other than 0 and 1, unless the formula makes a factor of them."""
    low: float = math.inf
    high: float = -math.inf
    total: float = 0.0
    count: float = 0.0

    def __add__(self, other: "Profile") -> "Profile":
        tally = None if self.tally is None or other.tally is None else self.tally + other.tally
        low, high = min(self.low, other.low), max(self.high, other.high)
        total, count = self.total + other.total, self.count + other.count
        return Profile(self.numeric and other.numeric, tally, low, high, total, count)

    @property
    def levels(self) -> tuple[Label, ...] | None:
        """The values of a discrete column, in order."""
        return None if self.tally is None else self.tally.levels("")


def profiles(model: Model, names: Sequence[str]) -> dict[str, Profile]:
    if not names:
        return {}
    counted = {name: under_factor(model.design, name, directly=True) for name in names}
    return used_rows(model).sum(partial(_profiles, counted))


def _profiles(counted: Mapping[str, bool], used: Used) -> dict[str, Profile]:
    return {name: _profile(used.piece.columns[name], used.counts, flag) for name, flag in counted.items()}


def _profile(column: Column, counts: Floats, counted: bool) -> Profile:
    # A column can be missing in used rows, where the formula asks is.na() of it.
    if (absent := is_missing(column)).any():
        column, counts = column[~absent], counts[~absent]
    if isinstance(column, Factor):
        return Profile(False, _tally(column, counts))
    low, high = float(column.min(initial=math.inf)), float(column.max(initial=-math.inf))
    discrete = counted or (low >= 0 and high <= 1 and bool(((column == 0) | (column == 1)).all()))
    return Profile(
        True,
        _tally(as_factor(column), counts) if discrete else None,
        low,
        high,
        float(column @ counts),
        float(counts.sum()),
    )


def _tally(factor: Factor, counts: Floats) -> Tally:
    totals = np.bincount(factor.codes, counts, len(factor.levels)).astype(np.int64)
    return Tally(((factor.levels, totals),), factor.kind)


def typical_values(model: Model, found: Mapping[str, Profile]) -> dict[str, Any]:
    """The commonest value of each discrete column, and the mean of any other."""
    values: dict[str, Any] = {}
    for name, profile in found.items():
        if profile.tally is None:
            values[name] = usable(model, name, np.array([profile.total / profile.count]))[0]
        else:
            values[name] = max(profile.tally.levels(name), key=profile.tally.counts.__getitem__, default=None)
    return values


def usable(model: Model, name: str, targets: Floats) -> Floats:
    """The targets; or the nearest values in the data, if others might make a level that was not fitted."""
    if not under_factor(model.design, name, directly=False):
        return targets
    found = np.array(used_rows(model).sum(partial(_nearest, name, targets)))
    return np.unique(found[np.abs(found - targets).argmin(axis=0), np.arange(len(targets))])


def _nearest(name: str, targets: Floats, used: Used) -> list[Floats]:
    column = used.piece.columns[name]
    assert not isinstance(column, Factor)
    values = np.unique(column[~np.isnan(column)])
    after = np.searchsorted(values, targets)
    return [values.take(place, mode="clip") for place in (after - 1, after)] if len(values) else []


def settings(design: Design, given: Any, what: str) -> pd.DataFrame:
    """Every combination of the values given for some regressors, the last varying fastest."""
    if not isinstance(given, Mapping):
        raise IwlsError(f'{what} maps columns to values, as in {{"age": [30, 40]}}; got {given!r}.')
    choices = {}
    for name, values in given.items():
        several = (
            isinstance(values, Iterable) and not isinstance(values, str) and getattr(values, "ndim", True)
        )
        listed = choices[regressor(name, design.predictors)] = list(values) if several else [values]
        if not listed or any(np.ndim(value) or pd.isna(value) for value in listed):
            raise IwlsError(f"{what} needs one or more values for {name}, none missing; got {values!r}.")
    if (count := math.prod(map(len, choices.values()))) > _MOST_SETTINGS:
        raise IwlsError(
            f"{what} makes {count:,} combinations; the limit is {_MOST_SETTINGS:,}. Give fewer values."
        )
    return pd.DataFrame(list(itertools.product(*choices.values())), columns=list(choices))


def as_piece(table: pd.DataFrame) -> Piece:
    """A few rows of settings, typed as any data are."""
    return Piece({name: to_column(name, table[name]) for name in table.columns}, len(table))


def held_at(piece: Piece, setting: Piece, row: int) -> Piece:
    """The piece with some columns set, in every row, to one row of the setting."""
    if not setting.columns:
        return piece
    rows = np.full(piece.size, row)
    return Piece(
        {**piece.columns, **{name: column[rows] for name, column in setting.columns.items()}}, piece.size
    )


def with_dates(model: Model, table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The table with dates again in those of these data columns that held dates."""
    for name in names:
        if model.sample.request.source.holds_dates(name):
            table = table.assign(**{name: to_dates(table[name])})
    return table


def labelled(keys: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The two side by side. A data column that is named like a result gets an underscore."""
    keys = keys.rename(columns={name: f"{name}_" for name in results.columns})
    return pd.concat([keys.reset_index(drop=True), results.reset_index(drop=True)], axis=1)

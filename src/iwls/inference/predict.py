"""Predictions for new rows, with their errors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.data.columns import Piece, Source, Values
from iwls.data.sources import open_source
from iwls.data.table import Table
from iwls.design.block import Block
from iwls.design.encode import Encoder
from iwls.design.layout import Layout, needs_codes
from iwls.design.spec import CodedTerm
from iwls.engine.parts import Parts
from iwls.errors import IwlsError, choose
from iwls.formula import resolve_column
from iwls.inference.wald import cutoff
from iwls.model import Model
from iwls.solver.algebra import quadratic_form

PREDICTION_COLUMNS = ("estimate", "std_error", "conf_low", "conf_high")


def array_name(role: str) -> str:
    """The column under which an array given for weights, offset or exposure is kept."""
    return f"{role}="


def open_new_data(model: Model, data: Any, given: Mapping[str, Any]) -> tuple[Source, Parts[Piece]]:
    """New rows, or else the fit's, with the model's column names. `given` may hold an offset or exposure."""
    design, own = model.design, data is None
    source = model.sample.request.source if own else open_source(data, design.predictors)
    names, constants = {name: name for name in design.predictors}, {}
    for role, value in given.items():
        name = getattr(design.roles, role)
        if value is None:
            if name == array_name(role) and not own:
                raise IwlsError(
                    f"The model was fitted with an array as its {role}. Give one for the new rows: {role}=..."
                )
        elif name is None:
            raise IwlsError(f"The model was fitted without an {role}= argument, so predictions take none.")
        elif isinstance(value, Real):
            constants[name] = float(value)
        else:
            source, names[name] = with_role(source, role, value)
    known = {*source.names, *map(array_name, given)}
    found = {
        name: wanted if own or wanted in known else resolve_column(wanted, source.names, "a predictor")
        for name, wanted in names.items()
        if name not in constants
    }
    pieces = source.pieces(list(found.values()))
    if not constants and all(name == other for name, other in found.items()):
        return source, pieces
    return source, pieces.map(partial(_as_fitted, found, constants))


def _as_fitted(found: Mapping[str, str], constants: Mapping[str, float], piece: Piece) -> Piece:
    columns = {name: piece.columns[other] for name, other in found.items()}
    return replace(piece, columns=columns | {name: np.full(piece.size, at) for name, at in constants.items()})


def with_role(source: Source, role: str, value: Any) -> tuple[Source, str]:
    """The column that serves as weights, offset or exposure; an array or a number becomes one."""
    if isinstance(value, str):
        return source, resolve_column(value, source.names, role)
    return source.with_column(array_name(role), value), array_name(role)


def predicts_with_codes(terms: Sequence[CodedTerm], source: Source) -> bool:
    """Dummies for a few rows, so that Numba need not load, and codes for many."""
    return needs_codes(terms, source.size // 4 if isinstance(source, Table) else 10**9)


def prediction_layout(model: Model, source: Source) -> Layout:
    coded = predicts_with_codes(model.design.coded, source)
    if coded not in model.layouts:
        model.layouts[coded] = Layout(model.design.coded, coded)
    return model.layouts[coded]


def in_place(encoder: Encoder, width: int, compute: Callable[[Block], Floats]) -> Callable[[Piece], Floats]:
    """A function for a piece's values, `width` of them for each row, with NaN for incomplete rows."""

    def values(piece: Piece) -> Floats:
        out = np.full((width, piece.size), np.nan)
        for block in encoder.for_predicting(replace(piece, start=0)):
            rows = block.rows
            out[:, slice(rows.start, rows.stop) if isinstance(rows, range) else rows] = compute(block)
        return out

    return values


def new_row_table(
    source: Source, pieces: Parts[Piece], names: Sequence[str], values: Callable[[Piece], Floats]
) -> pd.DataFrame:
    """A table with a row for each new row. On data that are not in memory it is lazy."""
    return source.results(pieces.map(partial(_with_positions, values)), names)


def _with_positions(values: Callable[[Piece], Floats], piece: Piece) -> Values:
    return np.arange(piece.start, piece.start + piece.size), values(piece)


def predict(model: Model, data: Any, which: str, given: Mapping[str, Any]) -> "pd.Series[float]":
    source, pieces = open_new_data(model, data, given)
    layout = prediction_layout(model, source)
    eta, scale = model.solution.predictor(layout.columns), output_scale(model, which)
    values = in_place(Encoder(model.design, layout, model.family), 1, lambda block: scale(eta(block)))
    return source.scores(pieces.map(partial(_with_positions, values)), (), series=True)


def predictions(model: Model, data: Any, which: str, alpha: float, given: Mapping[str, Any]) -> pd.DataFrame:
    """Intervals are found for the linear predictor and then transformed, so they respect the mean's range."""
    source, pieces = open_new_data(model, data, given)
    layout, link = prediction_layout(model, source), model.family.link
    eta, variance = model.solution.predictor(layout.columns), quadratic_form(model.covariance, layout.columns)
    scale, reach, linear = output_scale(model, which), cutoff(alpha, model.test_df), is_linear(which)
    low, high = (-np.inf, np.inf) if linear else model.family.eta_range

    def table(block: Block) -> Floats:
        center = eta(block)
        error = np.where(np.isfinite(center), np.sqrt(variance(block)), np.nan)
        ends = np.array([center - reach * error, center + reach * error])
        inside = (center >= low) & (center <= high)
        ends = np.sort(scale(np.where(inside, np.clip(ends, low, high), ends)), axis=0)
        return np.array([scale(center), error if linear else error * np.abs(link.slope(center)), *ends])

    values = in_place(Encoder(model.design, layout, model.family), len(PREDICTION_COLUMNS), table)
    return source.scores(pieces.map(partial(_with_positions, values)), PREDICTION_COLUMNS)


def is_linear(which: str) -> bool:
    """Whether the option `which` asks for the linear predictor rather than the mean."""
    return choose("value of which", which, ("mean", "linear")) == "linear"


def output_scale(model: Model, which: str) -> Callable[[Floats], Floats]:
    return np.asarray if is_linear(which) else model.family.link.inverse

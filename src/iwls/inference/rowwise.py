"""What a model has for each row: fitted values, residuals and counts of observations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iwls.basics import Floats, Ints
from iwls.data.columns import Piece, Source
from iwls.design.block import Block
from iwls.design.spec import Design
from iwls.engine.parts import Parts
from iwls.families.rows import Rows
from iwls.model import Model


def row_table(model: Model, names: Sequence[str], compute: Callable[[Block], Floats]) -> pd.DataFrame:
    """A table over the used rows. `compute` gives a block's values: a row of them for each name.

    On data that are not in memory it is lazy, and takes nothing but a choice of columns.
    """
    return _results(model, names, compute, series=False)


def _results(model: Model, names: Sequence[str], compute: Callable[[Block], Floats], series: bool) -> Any:
    parts = model.problem.matrix.source.map(partial(_with_positions, compute))
    return model.sample.request.source.results(parts, names, series)


def _with_positions(compute: Callable[[Block], Floats], block: Block) -> tuple[Ints, Floats]:
    return block.positions, compute(block)


def row_values(model: Model, name: str) -> "pd.Series[float]":
    """One of `QUANTITIES`."""
    at, quantity = model.at, QUANTITIES[name]
    return _results(model, [name], lambda block: quantity(at(block)), series=True)


def observations(block: Block) -> Floats:
    """How many observations each row stands for."""
    response = block.response
    return np.where(response.prior > 0, 1.0 if response.counts is None else response.counts, 0.0)


def per_observation(rows: Rows, values: Floats) -> Floats:
    """One observation's share of a weighted quantity."""
    counts = rows.response.counts
    return values if counts is None else values / counts


def pieces_with(source: Source, design: Design, more: Sequence[str]) -> Parts[Piece]:
    """The design's columns and some more, such as labels of clusters or groups."""
    return source.pieces(list(dict.fromkeys([*design.columns, *more])))


def _signed_root(rows: Rows, squares: Floats) -> Floats:
    """For one observation each, so that a frequency weight does not enlarge a residual."""
    weights = rows.response.prior
    roots = np.sign(rows.residual) * np.sqrt(np.maximum(squares, 0) * weights)
    return np.where((weights > 0) & (rows.residual != 0), roots, 0)


def pearson_residuals(rows: Rows) -> Floats:
    return _signed_root(rows, rows.unit_pearson)


def deviance_residuals(rows: Rows) -> Floats:
    return _signed_root(rows, rows.unit_deviance)


def working_residuals(rows: Rows) -> Floats:
    """Where the mean is at a limit these are 0/0, so they are taken just short of it."""
    return rows.family.at(rows.response, np.nan_to_num(rows.eta, nan=np.nan, posinf=30, neginf=-30)).working


QUANTITIES: dict[str, Callable[[Rows], Floats]] = {
    "fittedvalues": lambda rows: rows.mean,
    "linear_predictor": lambda rows: rows.eta,
    "resid_response": lambda rows: rows.residual,
    "resid_pearson": pearson_residuals,
    "resid_deviance": deviance_residuals,
    "resid_working": working_residuals,
}

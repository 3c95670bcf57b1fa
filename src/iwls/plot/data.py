"""Plots of the data before any fit."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from iwls.basics import Floats
from iwls.data.columns import Factor, Piece
from iwls.data.sources import open_source
from iwls.design.evaluate import numbers
from iwls.design.response import refuse
from iwls.engine.parts import Parts
from iwls.engine.threads import computing
from iwls.errors import IwlsError, whole
from iwls.formula import Name, resolve_column
from iwls.inference.predict import with_role
from iwls.plot import canvas
from iwls.plot.binning import Points, binned
from iwls.plot.canvas import Axes

_MOST_LEVELS = 24
_SHADES = (
    ("#f4f7fa", ""),
    (canvas.PALE, "///"),
    ("#8fb6da", ""),
    ("#5590c4", "..."),
    (canvas.BLUE, ""),
    ("#0f2f4d", ""),
)


@computing()
def histogram(
    data: Any, column: str, *, bins: int = 40, weights: Any = None, ax: "Axes | None" = None
) -> Axes:
    """Draw a histogram. Counts and labels get a bar for each value, as far as `bins` allows.

    Args:
        data: Anything that `glm` takes.
        column: A column's name. Missing values are left out.
        bins: The most bars. The rarest labels share the last one.
        weights: How much each row counts: a column's name or an array.
        ax: The axes to draw on; by default those of a new figure.
    """
    points, names, dated = _open(data, [column], weights)
    found = binned(points, [whole("bins", bins)], names)
    groups = found.groups[0]
    ax = canvas.open_axes(ax, names[0], "Rows" if weights is None else "Weighted rows")
    look: dict[str, Any] = {"color": canvas.PALE, "edgecolor": canvas.BLUE, "linewidth": 0.8}
    if groups.levels is not None:
        ax.bar(groups.low, found.weights, **look)
        canvas.label_columns(ax, groups.low, groups.labels)
        return ax
    low, high, integral = groups.low[0], groups.high[-1], not found.means[0].any()
    if integral or low == high:
        width = math.ceil((high - low + 1) / bins)
        starts = low - 0.5 + width * np.arange((high - low) // width + 1)
        ax.locator_params(axis="x", integer=integral, min_n_ticks=1)
    else:
        starts, width = np.linspace(low, high, bins, endpoint=False, retstep=True)
    if dated[0]:
        canvas.date_axis(ax)
    found = binned(points, [starts], names)
    ax.bar(
        starts[np.searchsorted(starts, found.groups[0].low, "right") - 1] + width / 2,
        found.weights,
        width,
        **look,
    )
    return ax


@computing()
def spine(
    data: Any, response: str, by: str, *, bins: int = 8, weights: Any = None, ax: "Axes | None" = None
) -> Axes:
    """Draw a spine plot: a column for each group of `by`, as wide as its share, split by the response.

    Args:
        data: Anything that `glm` takes.
        response: A column of counts or labels. Other numbers are cut into ranges.
        by: A column of labels, or of numbers, which are cut into ranges of about equal size.
        bins: The most ranges of `by`.
        weights: How much each row counts: a column's name or an array.
        ax: The axes to draw on; by default those of a new figure.
    """
    points, names, dated = _open(data, [by, response], weights)
    first = binned(points, [_MOST_LEVELS, 100], names)
    columns = whole("bins", bins) if first.groups[0].levels is None else _MOST_LEVELS
    classes: int | Floats = len(_SHADES)
    shares = first.weights.sum(axis=0)
    if first.groups[1].levels is None and shares[: len(_SHADES)].sum() > 0.8 * shares.sum():
        classes = first.groups[1].low[: len(_SHADES)]  # small counts each keep a class
    found = binned(points, [columns, classes], names)
    totals = found.weights.sum(axis=1)
    widths = totals / totals.sum()
    centers = np.cumsum(widths) - widths / 2 + 0.008 * np.arange(len(widths))
    heights = (found.weights / totals[:, None]).T
    ax = canvas.open_axes(ax, names[0], "Share of rows")
    shades = np.linspace(0, len(_SHADES) - 1 - (len(heights) < 4), len(heights)).round().astype(int)
    bars = [
        ax.bar(centers, height, widths, bottom, color=color, hatch=hatch, edgecolor=canvas.INK, linewidth=0.5)
        for height, bottom, (color, hatch) in zip(
            heights, np.cumsum(heights, axis=0) - heights, (_SHADES[shade] for shade in shades), strict=True
        )
    ]
    ax.set(xlim=(0, centers[-1] + widths[-1] / 2 + 0.004), ylim=(0, 1))
    canvas.label_columns(ax, centers, found.groups[0].named(dated[0]), span=1.1)
    canvas.legend(ax, list(zip(bars, found.groups[1].named(dated[1]), strict=True))[::-1], beside=names[1])
    return ax


def _open(data: Any, columns: Sequence[str], weights: Any) -> tuple[Parts[Points], list[str], list[bool]]:
    for column in columns:
        if not isinstance(column, str):
            raise IwlsError(
                f"Give the data and then names of its columns; got {type(column).__name__} for a name."
            )
    source = open_source(data, [*columns, *([weights] if isinstance(weights, str) else [])])
    names = [resolve_column(column, source.names, "the column to plot") for column in columns]
    if weights is not None:
        source, weights = with_role(source, "weights", weights)
    pieces = source.pieces(list(dict.fromkeys(names if weights is None else [*names, weights])))
    return pieces.map(partial(_points, names, weights)), names, list(map(source.holds_dates, names))


def _points(names: list[str], weighting: str | None, piece: Piece) -> Points:
    """The one value of each point is whether its first key has a fraction."""
    keys, weights = tuple(piece.columns[name] for name in names), np.ones(piece.size)
    if weighting is not None:
        weights = numbers(Name(weighting), piece, {})
        refuse(weighting, weights, (weights < 0) | np.isinf(weights), "weights are finite and not negative.")
    for name, key in zip(names, keys, strict=True):
        if not isinstance(key, Factor):
            refuse(name, key, np.isinf(key), "an infinite value cannot be drawn. Correct or drop such rows.")
    fractions = np.zeros(piece.size) if isinstance(keys[0], Factor) else keys[0] % 1
    return Points(keys, weights, fractions[None], piece.start + np.arange(piece.size)).usable()

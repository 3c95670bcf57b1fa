"""What all plots share: axes, styles that differ without colour, and text that stays text."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from iwls.basics import Floats
from iwls.data.frames import to_dates
from iwls.errors import IwlsError, optional

if TYPE_CHECKING:
    import matplotlib.axes

Axes: TypeAlias = "matplotlib.axes.Axes"

SIZE = (5.4, 3.6)
INK, BLUE, PALE, ORANGE, GREY = "#22272e", "#1f5f99", "#c9dcee", "#c4540a", "#8a929b"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": "--", "zorder": 1}


class Style(NamedTuple):
    """How one of several series looks."""

    color: str
    marker: str
    linestyle: Any


STYLES = (
    Style(BLUE, "o", "-"),
    Style(ORANGE, "s", "--"),
    Style("#1b7f5c", "^", "-."),
    Style("#8c4a9e", "D", ":"),
    Style(INK, "v", (0, (7, 2))),
    Style("#967300", "P", (0, (4, 1, 1, 1, 1, 1))),
)


def open_axes(ax: "Axes | None", xlabel: str, ylabel: str, rows: int = 0) -> Axes:
    """The caller's axes, or new ones with room for this many labelled rows."""
    if ax is None:
        size = (SIZE[0], height_for(rows)) if rows else SIZE
        ax = optional("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]
    elif not isinstance(ax, optional("matplotlib.axes", "plot").Axes):
        raise IwlsError(f"ax must be one Matplotlib Axes; got {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(shortened(xlabel, 56), **LITERAL)
    ax.set_ylabel(shortened(ylabel, 40), **LITERAL)
    return ax


def height_for(rows: int) -> float:
    return max(1.1 + 0.24 * rows, 2.0)


def shortened(text: str, most: int) -> str:
    """One printable line. The middle goes, since names tend to differ at their ends."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most - most // 2) :]}"


def number(value: float, digits: int = 3) -> str:
    """Whole numbers in full, and others to a few digits."""
    if abs(value) < 1e12 and (value == round(value) or abs(value) >= 10 ** (digits - 1)):
        return f"{value + 0.0:,.0f}" if abs(value) >= 10_000 else f"{value + 0.0:.0f}"
    return f"{value:.{digits}g}"


def dates(days: Any) -> list[str]:
    """Days since 1970 as dates, with times only if they span under a week."""
    moments = to_dates(days)
    return list(map(str, (moments.floor("D") if np.ptp(days) >= 7 else moments).astype(str)))


def date_axis(ax: Axes) -> None:
    """Mark an x axis of days since 1970, which is how Matplotlib counts too, with dates."""
    module = optional("matplotlib.dates", "plot")
    locator = module.AutoDateLocator(minticks=3, maxticks=8)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(module.ConciseDateFormatter(locator))


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], beside: str | None = None) -> None:
    """A legend that hides no data: above the axes, or beside them under a title."""
    labels = [shortened(label, 44 if beside is None else 16) for _, label in entries]
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)}
    if beside is None:
        columns = max(58 // (max(map(len, labels)) + 7), 1)
        columns = len(labels) if sum(len(label) + 7 for label in labels) <= 64 else columns
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1.02), "ncols": columns, "columnspacing": 1.2}
    # Matplotlib would skip labels that start with an underscore, so they are set afterwards.
    handles = [handle for handle, _ in entries]
    box = ax.legend(handles, ["-"] * len(labels), frameon=False, fontsize="small", borderaxespad=0, **place)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)
    if beside is not None:
        box.set_title(shortened(beside, 16))
        box.get_title().set(**LITERAL)


def label_columns(ax: Axes, places: Any, labels: Sequence[str], span: float | None = None) -> None:
    """Name places on the x axis: slanted if the names are long, and thinned where they would collide."""
    places, labels = np.asarray(places, float), [shortened(label, 18) for label in labels]
    width = (span or len(labels)) / 48  # of a letter, in the units of the axis
    needs = np.array([len(label) + 1 for label in labels]) * width
    level = bool((np.diff(places) >= (needs[1:] + needs[:-1]) / 2).all())
    slant: dict[str, Any] = {} if level else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    kept = [0]
    for index in range(1, len(places)):
        if level or places[index] - places[kept[-1]] >= 1.9 * width:
            kept.append(index)
    ax.set_xticks(places[kept], [labels[index] for index in kept], fontsize="small", **slant, **LITERAL)


def label_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Name rows 0, 1, ... from the top down."""
    ax.set_yticks(range(len(labels)), [shortened(label, 34) for label in labels], fontsize="small", **LITERAL)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def label_ends(ax: Axes, x: float, heights: Floats, labels: Sequence[str]) -> None:
    """Name curves at their right ends, with the names pushed apart."""
    low, high = ax.get_ylim()
    order, gap = np.argsort(heights), 0.055
    steps = gap * np.arange(len(order))
    places = np.maximum.accumulate((heights[order] - low) / (high - low) - steps)
    for index, place in zip(order, np.minimum(places, 1 - gap * len(order)) + steps, strict=True):
        ax.annotate(
            shortened(labels[index], 24),
            (x, heights[index]),
            (1.04, place),
            textcoords="axes fraction",
            va="center",
            fontsize="small",
            arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.6, "relpos": (0, 0.5)},
            **LITERAL,
        )


def note(ax: Axes, text: str) -> None:
    """A remark above the axes, such as what was left out."""
    ax.set_title(text, loc="right", fontsize="small", **LITERAL)


def ratio_axis(ax: Axes, low: float, high: float) -> None:
    """A logarithmic x axis over these limits, with ticks written as plain numbers."""
    ticker = optional("matplotlib.ticker", "plot")
    ax.set_xscale("log")
    ax.set_xlim(low, high)
    decades = math.log10(high) - math.log10(low)
    steps = (1, 2, 5) if decades < 2.2 else (1,)
    ax.xaxis.set_major_locator(
        ticker.MaxNLocator(5, steps=[1, 2, 5, 10])
        if decades < 0.9
        else ticker.LogLocator(subs=steps, numticks=6)
    )
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())

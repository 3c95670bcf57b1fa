"""Exact quantiles of rows that are reached only through passes.

Each pass narrows down the window of values in which a wanted rank lies, by a histogram. A window
with few enough rows is fetched whole, so small data needs a single pass.
"""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from iwls.basics import Floats

T = TypeVar("T")
Passes = Generator[Callable[[Floats, Floats | None], Any], Any, T]
"""A computation that yields a function of one piece's values and counts, and is sent its sum."""

_MOST_ROWS_FETCHED = 1 << 15
_BINS = 512


class Window(NamedTuple):
    """The values from `low` to `high`, both included."""

    low: float
    high: float
    rows: int
    below: float = 0
    """The count of smaller values."""


@dataclass(frozen=True)
class _Histogram:
    rows: Any
    counts: Floats
    lows: Floats
    highs: Floats

    def __add__(self, other: "_Histogram") -> "_Histogram":
        extremes = np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs)
        return _Histogram(self.rows + other.rows, self.counts + other.counts, *extremes)


def quantiles(shares: Sequence[float], everything: Window, count: float) -> Passes[list[float]]:
    """R's default quantiles (type 7), of values that are repeated by their counts."""
    places = [1 + max(count - 1, 0) * share for share in shares]
    windows = {rank: everything for place in places for rank in (math.floor(place), math.ceil(place))}
    while unsettled := {window for window in windows.values() if window.low < window.high}:
        found = yield partial(_look, {window: _edges(window) for window in unsettled})
        bins = {window: _as_histogram(result) for window, result in found.items()}
        windows = {
            rank: _narrow(window, bins[window], rank) if window in bins else window
            for rank, window in windows.items()
        }
    results = []
    for place in places:
        low, high, part = windows[math.floor(place)].low, windows[math.ceil(place)].low, place % 1
        results.append(low if low == high else (1 - part) * low + part * high)
    return results


def _edges(window: Window) -> Floats | None:
    """Where the window's bins start, or None if it is small enough to fetch.

    Even steps suit most data. Even steps through the doubles' bit patterns bound the passes for any.
    """
    if window.rows <= _MOST_ROWS_FETCHED:
        return None
    low, high = (int(np.float64(abs(end)).view(np.int64)) * (-1 if end < 0 else 1) for end in window[:2])
    patterns = np.array([low + (high - low) * step // _BINS for step in range(_BINS + 1)], np.int64)
    by_bits = np.copysign(np.abs(patterns).view(np.float64), patterns)
    by_value = 2 * np.linspace(window.low / 2, window.high / 2, _BINS)
    return np.unique(np.concatenate([by_bits, by_value]).clip(window.low, window.high))


def _look(plan: dict[Window, Floats | None], x: Floats, counts: Floats | None) -> dict[Window, Any]:
    """One piece's part of each window: its values with their counts, or else their histogram."""
    if counts is None:
        x, running = np.sort(x), np.arange(len(x) + 1.0)
    else:
        order = np.argsort(x)
        x, running = x[order], np.concatenate([[0], np.cumsum(counts[order])])
    found: dict[Window, Any] = {}
    for window, edges in plan.items():
        stop = np.searchsorted(x, window.high, "right")
        if edges is None:
            start = np.searchsorted(x, window.low)
            found[window] = [(x[start:stop].copy(), np.diff(running[start : stop + 1]))]
        else:
            cuts = np.append(np.searchsorted(x, edges), stop)
            rows = np.diff(cuts)
            lows, highs = np.full(len(rows), np.inf), np.full(len(rows), -np.inf)
            lows[rows > 0], highs[rows > 0] = x[cuts[:-1][rows > 0]], x[cuts[1:][rows > 0] - 1]
            found[window] = _Histogram(rows, np.diff(running[cuts]), lows, highs)
    return found


def _as_histogram(result: _Histogram | list[tuple[Floats, Floats]]) -> _Histogram:
    """Fetched values are a histogram with a bin for each."""
    if isinstance(result, _Histogram):
        return result
    x, counts = (np.concatenate(arrays) for arrays in zip(*result, strict=True))
    order = np.argsort(x)
    return _Histogram(np.ones(len(x), np.int64), counts[order], x[order], x[order])


def _narrow(window: Window, bins: _Histogram, rank: int) -> Window:
    """The bin that holds the value of this rank, counted from 1."""
    used = np.flatnonzero(bins.rows)
    reached = window.below + np.cumsum(bins.counts[used])
    place = min(int(np.searchsorted(reached, rank - 1, "right")), len(used) - 1)
    at, below = used[place], reached[place - 1] if place else window.below
    return Window(float(bins.lows[at]), float(bins.highs[at]), int(bins.rows[at]), float(below))

"""Rows reduced, in passes, to the few numbers that a plot can show.

A first pass draws a sample, from which the bins are chosen; a second adds up every row in them. Rows are
sampled by their position, so the result does not depend on how they are split.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from iwls.basics import Floats, Ints, Mask
from iwls.data.columns import Column, Factor, Label, is_missing
from iwls.design.levels import label_text, tally, translate
from iwls.engine.parts import Parts
from iwls.errors import IwlsError
from iwls.inference.chance import row_uniforms, stream_key
from iwls.plot.canvas import dates, number

SAMPLE = 5000
"""With no more rows than this, bins are exact quantiles."""


class Points(NamedTuple):
    """Some rows: what to group them by, how much each counts, and what to average."""

    keys: tuple[Column, ...]
    weights: Floats
    values: Floats
    """Quantities by rows."""
    positions: Ints

    def take(self, rows: Mask | Ints) -> "Points":
        keys = tuple(key[rows] for key in self.keys)
        return Points(keys, self.weights[rows], self.values[:, rows], self.positions[rows])

    def usable(self) -> "Points":
        """The rows that count and have every key."""
        keep = self.weights > 0
        for key in self.keys:
            keep &= ~is_missing(key)
        return self if keep.all() else self.take(keep)


@dataclass(frozen=True, eq=False)
class Top:
    """The rows with the highest scores, as a sum that a pass can return."""

    scores: Floats
    values: Floats
    size: int

    @staticmethod
    def of(scores: Floats, values: Floats, size: int) -> "Top":
        best = np.argpartition(-scores, size)[:size] if len(scores) > size else slice(None)
        return Top(scores[best], values[:, best], size)

    def __add__(self, other: "Top") -> "Top":
        return Top.of(np.append(self.scores, other.scores), np.hstack([self.values, other.values]), self.size)

    @property
    def ranked(self) -> Floats:
        return self.values[:, np.argsort(-self.scores, kind="stable")]


def sample(points: Points, values: Floats, size: int) -> Top:
    """Priority sampling: a row's chance grows with its weight."""
    return Top.of(points.weights / row_uniforms(points.positions, stream_key(0, 7)), values, size)


class Groups(NamedTuple):
    """Bins of a number, or levels of a factor."""

    labels: list[str]
    low: Floats
    high: Floats
    """The least and greatest number in each bin; for a factor, the level's place."""
    levels: tuple[Label, ...] | None
    """A factor's own levels. One more group may follow, for all the rarer ones."""

    def named(self, are_dates: bool) -> list[str]:
        """The labels; for dates, where each bin starts."""
        return dates(self.low) if are_dates and self.levels is None else self.labels


class Binned(NamedTuple):
    """Weighted means in groups, with an axis for each key. Cells without rows have NaN."""

    groups: list[Groups]
    weights: Floats
    centers: Floats
    """The means of the first key."""
    means: Floats
    """The means of each of the values."""


Rule = Floats | tuple[Label, ...]
"""Where each bin starts, or the levels that keep a group of their own."""


def binned(points: Parts[Points], wanted: Sequence[int | Floats], names: Sequence[str]) -> Binned:
    """Group by each key: into at most so many groups of about equal weight, or bins with given starts."""
    surveys = points.sum(_survey)
    rules = [_rule(survey, most, name) for survey, most, name in zip(surveys, wanted, names, strict=True)]
    total = points.sum(partial(_add_up, rules))
    assert total is not None
    sums, ranges = total
    groups = []
    for axis, (rule, found) in enumerate(zip(rules, ranges, strict=True)):
        used = np.flatnonzero(found.low <= found.high)
        sums = sums.take(used, axis + 1)
        groups.append(_groups(rule, found.low[used], found.high[used]))
    means = sums[1:] / sums[0]
    return Binned(groups, sums[0], means[0], means[1:])


def _survey(points: Points) -> tuple[Any, ...]:
    surveys: list[Any] = []
    for key in points.keys:
        if not len(key):
            surveys.append(None)
        elif isinstance(key, Factor):
            weights = np.bincount(key.codes, points.weights, len(key.levels))
            surveys.append((tally(key), dict(zip(key.levels, weights.tolist(), strict=True))))
        else:
            surveys.append(sample(points, np.array([key, points.weights]), SAMPLE))
    return tuple(surveys)


def _rule(survey: Any, wanted: int | Floats, name: str) -> Rule:
    if survey is None:
        raise IwlsError(f"There is nothing to plot: no row has both a value of {name} and a positive weight.")
    if isinstance(wanted, np.ndarray):
        return wanted
    if isinstance(survey, Top):
        values, weights = survey.values
        # A light row in a full sample stands for others that were not drawn.
        return _starts(values, np.maximum(weights, survey.scores.min() * (len(values) == SAMPLE)), wanted)
    levels, shares = survey[0].levels(name), survey[1]
    if len(levels) <= wanted:
        return levels
    common = set(sorted(levels, key=lambda level: -shares[level])[: max(wanted - 1, 1)])
    return tuple(level for level in levels if level in common)


def _starts(values: Floats, weights: Floats, most: int) -> Floats:
    """Each bin takes an equal share of what the bins before it have left, so that ties waste none."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) <= most:
        return distinct
    weights = np.bincount(places, weights).astype(float)
    before = np.cumsum(weights) - weights
    middles, total, starts = before + weights / 2, weights.sum(), [0]
    for left in range(most, 1, -1):
        target = before[starts[-1]] + (total - before[starts[-1]]) / left
        starts.append(max(int(np.searchsorted(middles, target)), starts[-1] + 1))
        if starts[-1] >= len(distinct) - 1:
            break
    return distinct[[start for start in starts if start < len(distinct)]]


@dataclass(frozen=True, eq=False)
class _Range:
    low: Floats
    high: Floats

    def __add__(self, other: "_Range") -> "_Range":
        return _Range(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


def _add_up(rules: list[Rule], points: Points) -> tuple[Floats, tuple[_Range, ...]] | None:
    if not len(points.weights):
        return None
    cells, shape, ranges, coordinates = np.zeros(len(points.weights), np.intp), [], [], []
    for rule, key in zip(rules, points.keys, strict=True):
        if isinstance(key, Factor):
            places = {level: place for place, level in enumerate(rule)}
            codes = translate(key.codes, [places.get(level, len(rule)) for level in key.levels])
            key = codes.astype(float)
        else:
            codes = np.searchsorted(rule[1:], key, "right")
        size = len(rule) + 1
        found = _Range(np.full(size, np.inf), np.full(size, -np.inf))
        np.minimum.at(found.low, codes, key)
        np.maximum.at(found.high, codes, key)
        cells = cells * size + codes
        shape.append(size)
        ranges.append(found)
        coordinates.append(key)
    rows: list[Any] = [1.0, coordinates[0], *points.values]
    sums = [np.bincount(cells, points.weights * row, int(np.prod(shape))) for row in rows]
    return np.reshape(sums, (len(sums), *shape)), tuple(ranges)


def _groups(rule: Rule, low: Floats, high: Floats) -> Groups:
    if isinstance(rule, tuple):
        return Groups([*map(label_text, rule), "(others)"][: len(low)], low, high, rule)
    # The fewest digits that tell the bins apart, judged by the first fifty ends.
    ends, bins = np.unique([low, high])[:50], min(len(low), 50)
    digits = next((n for n in range(3, 16) if len({number(end, n) for end in ends}) >= bins), 16)
    dash = " to " if low[0] < 0 else "\N{EN DASH}"
    pairs = ((number(start, digits), number(end, digits)) for start, end in zip(low, high, strict=True))
    return Groups([dash.join(dict.fromkeys(pair)) for pair in pairs], low, high, None)

"""A factor's levels: counted across pieces, put in order, and matched in new data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from iwls.basics import Floats, Ints, Mask, lazy
from iwls.data.columns import Factor, Kind, Label
from iwls.errors import IwlsError, listing

_Counted = tuple[tuple[Label, ...], Ints]

_TRUTH_WORDS = {"true": True, "false": False}
_WIDEST_LOOKUP = 1 << 16


class Position(int):
    """A reference level given by its place from 1, as R's `relevel` reads a number."""


@dataclass(frozen=True, eq=False)
class Tally:
    """How many rows have each label."""

    groups: tuple[_Counted, ...]
    """Levels with their counts. Pieces with different levels are merged only now and then."""
    kind: Kind
    first: Label | None = None

    def __add__(self, other: "Tally") -> "Tally":
        (levels, counts), (others, more) = self.groups[-1], other.groups[0]
        kind = self.kind if levels and other.kind != "declared" else other.kind
        if not others:
            return self
        if levels is others or levels == others:
            return Tally((*self.groups[:-1], (levels, counts + more), *other.groups[1:]), kind, self.first)
        groups = (self.groups if levels else ()) + other.groups
        # Merging whenever the backlog outgrows the first group keeps the total work linear.
        if sum(len(group[0]) for group in groups) > 3 * len(groups[0][0]):
            merged = _merge(groups, kind)
            groups = ((tuple(merged), np.fromiter(merged.values(), np.int64, len(merged))),)
        return Tally(groups, kind, self.first)

    @lazy
    def _all_counts(self) -> dict[Label, int]:
        return _merge(self.groups, self.kind)

    @lazy
    def counts(self) -> dict[Label, int]:
        """The number of kept rows for each label that has any."""
        return {label: count for label, count in self._all_counts.items() if count}

    def levels(self, name: str) -> tuple[Label, ...]:
        """The used levels in their final order, the reference first."""
        counts = self._all_counts
        known = list(counts) if self.kind == "declared" else _sort(counts)
        used = [label for label in known if counts[label]]
        if self.first is None or not used:
            return tuple(used)
        by_place = isinstance(self.first, Position) and 1 <= self.first <= len(known)
        first = known[int(self.first) - 1] if by_place else self.first
        if (place := match([first], used)[0]) < 0:
            raise IwlsError(
                f"The reference level {label_text(first)!r} of {name} is in none of the rows used. "
                f"Choose from: {listing(map(label_text, used))}."
            )
        return (used.pop(place), *used)


def _merge(groups: Sequence[_Counted], kind: Kind) -> dict[Label, int]:
    total = dict(zip(groups[0][0], groups[0][1].tolist(), strict=True))
    for levels, counts in groups[1:]:
        if kind == "declared":
            total = {label: total.get(label, 0) for label in _merge_orders(list(total), levels)}
        for label, count in zip(levels, counts.tolist(), strict=True):
            total[label] = total.get(label, 0) + count
    return total


def _merge_orders(order: list[Label], other: Sequence[Label]) -> list[Label]:
    """One order that respects the first, and the other as far as it can."""
    if order == _sort(order) and list(other) == _sort(other):
        return _sort({*order, *other})
    before: dict[Label, list[Label]] = {label: [] for label in order}
    waiting: list[Label] = []
    for label in other:
        if label in before:
            before[label], waiting = waiting, []
        else:
            waiting.append(label)
    return [new for label in order for new in (*before[label], label)] + waiting


def _sort(labels: Iterable[Label]) -> list[Label]:
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (isinstance(label, str), label))


def tally(factor: Factor, keep: Mask | None = None) -> Tally:
    """Count the kept rows of one piece by label."""
    shifted = np.add(factor.codes, 1, dtype=np.intp)
    if keep is not None:
        shifted *= keep
    counts = np.bincount(shifted, minlength=len(factor.levels) + 1)[1:]
    return Tally(((factor.levels, counts),), factor.kind, factor.first)


def label_text(label: Label) -> str:
    """A level as coefficient names show it: 3 rather than 3.0."""
    return str(_number_label(label) if isinstance(label, float) else label)


def _number_label(value: float) -> int | float:
    """Like R, take numbers that agree to 15 digits for one level; but keep long identifiers apart."""
    if not value.is_integer():
        value = float(f"{value:.15g}")
    return int(value) if value.is_integer() and abs(value) < 1e18 else value


def match(labels: Sequence[Label], levels: Sequence[Label]) -> list[int]:
    """Each label's place among the levels, or -1. A number or logical also matches its spellings."""
    exact = {level: place for place, level in enumerate(levels)}
    places = [exact.get(label, -1) for label in labels]
    if -1 not in places:
        return places
    by_meaning: dict[Label, int] = {}
    for place, level in enumerate(levels):
        meaning = _meaning(level)
        by_meaning[meaning] = -1 if meaning in by_meaning else place
    for index, label in enumerate(labels):
        if places[index] < 0:
            meaning = _meaning(label)
            place = exact.get(label_text(label), by_meaning.get(meaning, -1))
            # As text on both sides, "01" and "1" are different codes.
            both_text = place >= 0 and isinstance(label, str) and isinstance(levels[place], str)
            places[index] = -1 if both_text and not isinstance(meaning, bool) else place
    return places


def _meaning(label: Label) -> Label:
    if not isinstance(label, str):
        return _number_label(label) if isinstance(label, float) else label
    try:
        return int(label) if label.isdecimal() else _number_label(float(label))
    except ValueError:
        return _TRUTH_WORDS.get(label.lower(), label)


def translate(codes: Ints, places: Sequence[int]) -> Ints:
    """Replace each code by its entry in `places`, keeping -1 for missing."""
    return np.array([*places, -1], np.int32).take(codes)


def recode(factor: Factor, levels: tuple[Label, ...], name: str, keep: Mask | None = None) -> Ints:
    """Codes into the fitted levels, with -1 for missing. A kept row with any other label is an error."""
    if factor.levels is levels or factor.levels == levels:
        return factor.codes
    places = match(factor.levels, levels)
    if -1 in places:
        used = tally(factor, keep).counts
        unseen = [
            label for label, place in zip(factor.levels, places, strict=True) if place < 0 and label in used
        ]
        if unseen:
            shown = listing(repr(label_text(label)) for label in unseen)
            raise IwlsError(
                f"{name} has the level{'s' * (len(unseen) > 1)} {shown}, "
                f"which the model was not fitted on. Its levels are: {listing(map(label_text, levels))}. "
                "Correct or remove those rows."
            )
    return translate(factor.codes, places)


def as_factor(values: Factor | Floats) -> Factor:
    """A factor as it is, or numbers with one level for each distinct value, in increasing order."""
    if isinstance(values, Factor):
        return values
    absent = np.isnan(values)
    if absent.any():
        known = as_factor(values[~absent])
        codes = np.full(len(values), -1, np.int32)
        codes[~absent] = known.codes
        return Factor(codes, known.levels, "number")
    if len(values) and (factor := _of_small_whole_numbers(values)):
        return factor
    distinct, inverse = np.unique(values, return_inverse=True)
    labels = [_number_label(value) for value in distinct.tolist()]
    if any(left == right for left, right in pairwise(labels)):
        merged = list(dict.fromkeys(labels))
        return Factor(translate(inverse, match(labels, merged)), tuple(merged), "number")
    return Factor(inverse.astype(np.int32), tuple(labels), "number")


def _of_small_whole_numbers(values: Floats) -> Factor | None:
    """The factor by table look-up rather than sorting, if the values are whole and close together."""
    low, high = float(values.min()), float(values.max())
    if not (high - low < _WIDEST_LOOKUP and abs(low) < 1e15):
        return None
    whole = values.astype(np.int64)
    if not (whole == values).all():
        return None
    whole -= int(low)
    seen = np.zeros(int(high - low) + 1, np.bool_)
    seen[whole] = True
    codes = whole.astype(np.int32) if seen.all() else (np.cumsum(seen, dtype=np.int32) - 1).take(whole)
    return Factor(codes, tuple((np.flatnonzero(seen) + int(low)).tolist()), "number")

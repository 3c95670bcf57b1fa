"""The functions that make factors, or numbers of them: factor, relevel, cut and as.numeric."""

import math
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from iwls.basics import Floats
from iwls.data.columns import Column, Factor, Label
from iwls.design.levels import Position, as_factor, label_text, match, recode, translate
from iwls.design.values import Learned, as_numbers, finite
from iwls.errors import IwlsError
from iwls.formula import Call

_MOST_BREAKS_TO_COMPARE = 24
"""Up to here, comparing with each break in turn is faster than a binary search."""


def factor(call: Call, column: Column, learned: Learned) -> Factor:
    result = column if isinstance(column, Factor) else as_factor(finite(column, call.args[0], call))
    ends = result.levels[:1] + result.levels[-1:] if result.kind == "number" else ()
    if (largest := max((abs(float(end)) for end in ends), default=0)) >= 2**53:
        raise IwlsError(
            f"{call.args[0].text} has a value of size {largest:.6g}, too large to tell levels "
            "apart as a number. "
            "Convert it to text or to a categorical."
        )
    if levels := call.option("levels"):
        codes = translate(result.codes, match(result.levels, levels))
        result = _declared(codes, call.option("labels", levels))
    reference = call.option("reference")
    return result if reference is None else replace(result, first=_label(reference))


def relevel(call: Call, column: Column, learned: Learned) -> Factor:
    reference = _label(call.option("ref"))
    # For a plain column of numbers, which R would refuse, a number can only mean the value.
    if type(reference) is int and isinstance(column, Factor):
        reference = Position(reference)
    return replace(factor(call, column, learned), first=reference)


def _label(value: Label) -> Label:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _declared(codes: Any, labels: tuple[Label, ...]) -> Factor:
    """A factor in the order of these labels. As in R, a repeated label joins its levels into one."""
    labels = tuple(map(_label, labels))
    levels = tuple(dict.fromkeys(labels))
    return Factor(codes if levels == labels else translate(codes, match(labels, levels)), levels, "declared")


def cut(call: Call, column: Column, learned: Learned) -> Column:
    x, breaks = as_numbers(column, call.args[0]), call.option("breaks")
    if len(breaks) == 1:
        x, breaks = finite(x, call.args[0], call), learned[call.key]["breaks"]
    breaks = tuple(sorted(breaks))
    right, closed = call.option("right", True), call.option("include.lowest", False)
    if len(breaks) <= _MOST_BREAKS_TO_COMPARE:
        codes: Any = np.full(len(x), -1, np.int8)
        for point in breaks:
            codes += (x > point if right else x >= point).view(np.int8)
    else:
        codes = np.searchsorted(breaks, x, "left" if right else "right").astype(np.int32) - 1
    codes[codes == len(breaks) - 1] = -1
    if closed:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    labels = call.option("labels")
    if labels and labels[0] is False and len(labels) == 1:
        return np.where(codes < 0, np.nan, codes + 1.0)
    return _declared(codes, labels or _interval_labels(breaks, right, closed, int(call.option("dig.lab", 3))))


@lru_cache(maxsize=64)
def _interval_labels(breaks: tuple[float, ...], right: bool, closed: bool, digits: int) -> tuple[str, ...]:
    """R's labels, with as few digits as tell the breaks apart."""
    infinities = {-math.inf: "-Inf", math.inf: " Inf" if breaks[0] == -math.inf else "Inf"}
    for shown in range(digits, max(digits, 12) + 1):
        ends = [infinities.get(point, f"{point + 0.0:.{shown}g}") for point in breaks]
        if len(set(ends)) == len(ends):
            labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
            if closed:
                end = 0 if right else -1
                labels[end] = f"[{labels[end][1:-1]}]"
            return tuple(labels)
    return tuple(f"Range_{number}" for number in range(1, len(breaks)))


def as_numeric(call: Call, column: Column, learned: Learned) -> Floats:
    """As in R, a factor gives its levels' places from 1, and text is read as numbers."""
    if levels := learned[call.key]["levels"]:
        labels = as_factor(column)
        codes = recode(labels, tuple(levels), call.args[0].text)
        return np.where(codes < 0, np.nan, codes + 1.0)
    if not isinstance(column, Factor):
        return column
    return np.array([*(_read_number(label, call) for label in column.levels), np.nan]).take(column.codes)


def _read_number(label: Label, call: Call) -> float:
    try:
        return float(label)
    except ValueError:
        raise IwlsError(
            f"{call.text} meets the text {label_text(label)!r}, which is not a number. "
            f"To number the levels from 1, write as.numeric(factor({call.args[0].text}))."
        ) from None

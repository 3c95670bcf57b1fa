"""Values as the text of table cells."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd

Format = str | Callable[[Any], str]
"""A format specification such as `.2f`, or a function from a value to its text."""

MISSING = "NA"
_SMALLEST_P = 1e-300
_MOST_DECIMALS = 6
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Column(NamedTuple):
    title: str
    cells: list[str]
    numeric: bool


def number(value: float, digits: int = 6) -> str:
    """One number to so many significant digits, but never rounded before the point."""
    if math.isnan(value):
        return MISSING
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def criterion(value: float) -> str:
    """AIC or BIC, of which only differences matter: two decimals, as searches show them."""
    return f"{value:.2f}" if abs(value) < 1e12 else number(value)


def p_value(value: float) -> str:
    """Four decimals, or three significant digits below 0.001. Never zero."""
    if math.isnan(value):
        return MISSING
    if value < _SMALLEST_P:
        return f"<{_SMALLEST_P:g}"
    return f"{value:.4f}" if value >= 0.001 else f"{value:.2e}"


def printable(value: object) -> str:
    """Text on one line, in which a terminal finds no commands."""
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def aligned(values: Sequence[float]) -> Callable[[float], str]:
    """A format with common decimals; a value too small or large for them gets an exponent."""
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    if all(size == int(size) for size in sizes):
        decimals = 0
    else:
        # Rounding noise beside ordinary values must not decide how those are shown.
        smallest = min((size for size in sizes if size >= 1e-4), default=1e-4)
        wanted = max(3 - math.floor(math.log10(smallest)), 4 if max(sizes) < 1000 else 2)
        decimals = min(wanted, _MOST_DECIMALS)
    largest = 1e9 if decimals else 1e12

    def show(value: float) -> str:
        return f"{value + 0.0:.{decimals}f}" if not value or 1e-4 <= abs(value) < largest else f"{value:.4e}"

    return show


def columns(frame: pd.DataFrame, formats: Mapping[str, Format] | None, index: bool | None) -> list[Column]:
    """A table's columns as text, after those of its index if that is wanted."""
    if index is None:
        index = frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels if index else 0)]
    found = [(level.name, level.tolist()) for level in levels]
    found += [(name, values.tolist()) for name, values in frame.items()]
    # A row without degrees of freedom is the model that others are compared with: it lacks nothing.
    gaps = [MISSING] * len(frame)
    if list(frame.columns).count("df") == 1:
        gaps = ["" if _is_missing(df) else MISSING for df in frame["df"].tolist()]
    return [
        _column("" if name is None else printable(name), values, formats or {}, gaps)
        for name, values in found
    ]


def _column(title: str, values: list[Any], formats: Mapping[str, Format], gaps: list[str]) -> Column:
    present = [value for value in values if not _is_missing(value)]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in present)
    show = formats.get(title) or _default_format(title, present, numeric)
    text = show if callable(show) else lambda value: format(value, show)
    cells = [gap if _is_missing(value) else text(value) for value, gap in zip(values, gaps, strict=True)]
    return Column(title, cells, numeric)


def _default_format(title: str, values: list[Any], numeric: bool) -> Format:
    if not numeric:
        return printable
    return p_value if title == "p_value" else aligned(values)


def _is_missing(value: object) -> bool:
    return value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and value != value)

"""Columns of text to numbers, wherever their decimal mark is beyond doubt."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_HEAD = 200
_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_SIGN = "[-+\N{MINUS SIGN}]?"
_OTHER = {".": ",", ",": "."}
_SPELLED = {
    mark: rf"{_SIGN}(?:(?:(?:[0-9]+|[1-9][0-9]?[0-9]?(?:[{other}{_GAPS}][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?|[Ii]nf)"
    for mark, other in _OTHER.items()
}
_EITHER_WAY = r"[-+]?(?:[0-9]{1,3}|[1-9][0-9]?[0-9]?[.,][0-9]{3})"
"""Such as 1.234, which is near one or above a thousand."""
READINGS = (*_SPELLED.values(), _EITHER_WAY)
"""One cell that does not fit such a pattern can decide how its column is read."""


def all_match(cells: Any, pattern: str) -> bool:
    """Whether each cell that is not missing fits the pattern. Most columns fail at their start."""
    fits = re.compile(pattern).fullmatch
    if not all(cell is None or fits(cell) for cell in cells[:_HEAD].to_pylist()):
        return False
    return len(cells) <= _HEAD or pc.all(_fit(cells[_HEAD:], pattern), min_count=0).as_py() is True


def _fit(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _cast(cells: Any, kind: Any) -> Any:
    """The cells as that type, or None. A cast that fails is slow, so try the start first."""
    with suppress(pa.ArrowInvalid):
        cells[:_HEAD].cast(kind)
        return cells.cast(kind)
    return None


def plain_numbers(cells: Any, decimal: str | None) -> Any:
    """The cells as numbers if all are written as programs write them and allow no other reading."""
    if _cast(cells[:_HEAD], pa.float64()) is None:
        return None
    if (whole := _cast(cells, pa.int64())) is not None:
        return whole
    if decimal == "," or (decimal is None and all_match(cells, _EITHER_WAY)):
        return None
    return _cast(cells, pa.float64())


def spelled_numbers(
    columns: Mapping[int, Any], decimal: str | None, sep: str | None, has_points: bool
) -> dict[int, Any]:
    """Those columns that are numbers with decimal commas or thousands marks, converted.

    `has_points` says that another of the file's columns has decimal points.
    """
    fitting = {
        key: [mark for mark in decimal or ".," if all_match(cells, _SPELLED[mark])]
        for key, cells in columns.items()
    }
    seen = {marks[0] for marks in fitting.values() if len(marks) == 1} | ({"."} if has_points else set())
    converted = {}
    for key, marks in fitting.items():
        mark = _settle(columns[key], seen, sep) if len(marks) == 2 else "".join(marks)
        if mark:
            cells = pc.replace_substring_regex(columns[key], f"[+{_OTHER[mark]}{_GAPS}]", "")
            cells = pc.replace_substring(pc.replace_substring(cells, mark, "."), "\N{MINUS SIGN}", "-")
            converted[key] = plain_numbers(cells, ".")
    return converted


def _settle(cells: Any, seen: set[str], sep: str | None) -> str | None:
    """The decimal mark of a column that reads both ways, or None if it stays in doubt."""
    has_commas = pc.any(pc.match_substring(cells, ",")).as_py()
    if not has_commas and not pc.any(pc.match_substring(cells, ".")).as_py():
        return "."
    # Whole hundreds beside 1.234 suggest that the mark only appears from a thousand up.
    grouped = pc.mean(_fit(cells, "-?[0-9]{3}")).as_py() > 0.02
    if not has_commas:
        return None if grouped or "," in seen or (sep == ";" and not seen) else "."
    if seen == {"."} and sep != ";":
        return "."
    return "," if not grouped and (seen == {","} or (sep == ";" and not seen)) else None

"""Typing a column chunk by chunk as it would be typed whole.

Some cells settle how others are read: 25/01/2024 shows that 01/02/2024 is in February, and 0,5 that
1,234 is near one. These few witnesses are gathered from all chunks, and read again with each.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iwls.basics import Floats
from iwls.data.columns import Column, Factor
from iwls.data.files.cells import as_labels, convert, interpret_columns
from iwls.data.files.numbers import READINGS
from iwls.data.files.options import Options
from iwls.data.frames import text_column, to_column

_FEW = 50
_ABOVE_TWELVE = r"(?:1[3-9]|[23]\d)\D"
_TELLING = (
    r"\d",
    r"\d\.",
    r"\d,",
    "(?i)true|false",
    rf"^\D*{_ABOVE_TWELVE}",
    rf"^\D*\d\d?\D+{_ABOVE_TWELVE}",
)

Witnesses = dict[object, str]
"""A cell for each thing that cells can show."""


def condense(cells: Any, options: Options, as_text: bool) -> tuple[Floats | pa.DictionaryArray, Witnesses]:
    """A chunk's cells as numbers if they allow no other reading, and otherwise as they are written."""
    if not as_text and _is_numeric(convert(cells[:_FEW], options)[0]):
        numbers = convert(cells, options)[0]
        if _is_numeric(numbers) and numbers.null_count < len(numbers):
            values = np.asarray(to_column("", numbers))
            if pa.types.is_floating(numbers.type):
                return values, {"fraction": "0.5"}
            return values, {"large": "1000"} if np.nanmax(np.abs(values)) >= 1000 else {"whole": "1"}
    encoded = cells.dictionary_encode().combine_chunks()
    return encoded, _telling(pc.utf8_trim_whitespace(encoded.dictionary))


def _is_numeric(column: Any) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _telling(distinct: Any) -> Witnesses:
    found: Witnesses = dict(enumerate(distinct[:_FEW].to_pylist()))
    has_digit = pc.match_substring_regex(distinct, r"\d")
    shown = {pattern: pc.match_substring_regex(distinct, pattern) for pattern in _TELLING}
    for pattern in READINGS:
        shown[pattern] = pc.and_not(has_digit, pc.match_substring_regex(distinct, f"^(?:{pattern})$"))
    for pattern, marks in shown.items():
        if (at := pc.index(marks, True).as_py()) >= 0:
            found[pattern] = distinct[at].as_py()
    return found


class Typing(NamedTuple):
    """What a file's witnesses say, by column position."""

    witnesses: Mapping[int, Any]
    """Some cells of every column, used or not."""
    options: Options
    sep: str

    def kinds(self) -> dict[int, str]:
        """Each column's kind, unless some chunk turns out to contradict it."""
        return {at: _kind(column) for at, column in self._read(self.witnesses).items()}

    def typed(self, chunk: Mapping[int, Any], kinds: Mapping[int, str]) -> dict[int, Column | None]:
        """A chunk's condensed columns as these kinds, with None for any that is not of its kind."""
        written = {at: cells for at, cells in chunk.items() if not isinstance(cells, np.ndarray)}
        doubtful = {
            at: pa.chunked_array([self.witnesses[at], cells.dictionary_decode()])
            for at, cells in written.items()
            if kinds[at] != "text"
        }
        read = self._read({**self.witnesses, **doubtful}) if doubtful else {}
        columns: dict[int, Column | None] = {}
        for at, cells in chunk.items():
            if at not in written:
                columns[at] = self._without_declared(cells) if kinds[at] == "number" else None
            elif kinds[at] == "text":
                labels = text_column(as_labels(cells.dictionary, self.options))
                columns[at] = labels[cells.indices.to_numpy()]
            elif _kind(read[at]) == kinds[at]:
                column = to_column("", read[at][len(self.witnesses[at]) :])
                columns[at] = self._without_declared(column) if kinds[at] == "number" else column
            else:
                columns[at] = None
        return columns

    def _read(self, cells: Mapping[int, Any]) -> dict[int, Any]:
        return dict(zip(cells, interpret_columns(list(cells.values()), self.options, self.sep), strict=True))

    def _without_declared(self, values: Column) -> Column:
        declared = self.options.declared_numbers
        if isinstance(values, Factor) or not declared:
            return values
        return np.where(np.isin(values, declared), np.nan, values)


def _kind(column: Any) -> str:
    if _is_numeric(column):
        return "number"
    return "text" if column.type == pa.string() else str(column.type)

"""A spreadsheet's sheet to a table of cells."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from iwls.data.files.header import ROWS_TO_INSPECT, filled, find_header, pick_table
from iwls.data.files.options import Options
from iwls.data.spellings import MISSING
from iwls.errors import IwlsError, optional


def read_workbook(path: Path, options: Options) -> pa.Table:
    """The cells below the header: numbers where a whole column holds them, and else text."""
    calamine = optional("python_calamine", "files")
    with path.open("rb") as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
    sheets = {
        about.name: book.get_sheet_by_name(about.name, load_merged_cells=path.suffix.lower() != ".ods")
        for about in book.sheets_metadata
        if about.typ == calamine.SheetTypeEnum.WorkSheet
        and (options.sheet is not None or about.visible == calamine.SheetVisibleEnum.Visible)
    }
    found = {name: _header(sheet, options.names) for name, sheet in sheets.items()}
    name = pick_table({name: row for name, (_, row) in found.items()}, options.sheet, options.names, "sheet")
    at, names = found[name]
    if not names:
        raise IwlsError(f"its sheet {name!r} is empty.")
    # An error such as #DIV/0! is a stray word, as it would be in the sheet saved as CSV.
    rows = sheets[name].to_python(skip_empty_area=False, preserve_errors=True)
    # A label merged down several rows belongs to each of them.
    for (top, left), (bottom, _) in sheets[name].merged_cell_ranges or ():
        if top > at and left < len(names):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    columns = zip(*rows[at + 1 :], strict=True) if rows[at + 1 :] else [()] * len(names)
    return pa.table([_column(values, options.decimal or ".") for values in columns], names=names)


def _header(sheet: Any, hints: Sequence[str]) -> tuple[int, list[str]]:
    start = sheet.to_python(skip_empty_area=False, nrows=ROWS_TO_INSPECT)
    rows = [[_text(value, ".") for value in row] for row in start]
    if not any(map(filled, rows)):
        return 0, []
    at = find_header(rows, hints)
    return at, rows[at]


def _column(values: Sequence[Any], decimal: str) -> Any:
    others = {_text(value, decimal) for value in values if type(value) not in (float, int)}
    are_missing = all(text.strip().lower() in MISSING for text in others)
    numbers = [value if type(value) in (float, int) else None for value in values]
    # Whole numbers go by way of text, which settles their type as in any other file.
    if are_missing and any(number % 1 for number in numbers if number):
        return pa.array(numbers, pa.float64())
    return pa.array([_text(value, decimal) for value in values], pa.string())


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return str(value).upper() if isinstance(value, bool) else str(getattr(value, "value", value))

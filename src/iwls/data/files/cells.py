"""A table of cells as they were typed, to a frame of numbers, dates, booleans and labels."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from iwls.data.files.dates import to_dates
from iwls.data.files.header import tidy
from iwls.data.files.numbers import all_match, plain_numbers, spelled_numbers
from iwls.data.files.options import Options
from iwls.data.spellings import MISSING, NOTE, NUMBER
from iwls.engine.parts import InMemory
from iwls.errors import warn

_MOST_NOTES = 20


def data_rows(cells: pa.Table, has_foot: bool = True) -> pa.Table:
    """The table without blank rows, repeats of the header and notes at its foot."""
    names = [name.strip() for name in cells.column_names]
    unwanted = _rows_of(cells, [""] * len(names))
    # Where all columns are labels, "smoker, diabetic" can be both the header and an observation.
    pairs = zip(names, cells.columns, strict=True)
    if any(_has_number(column[:2].to_pylist()) and not _has_number([name]) for name, column in pairs):
        unwanted = np.append(unwanted, _rows_of(cells, names))
    if len(unwanted):
        cells = cells.filter(~np.isin(np.arange(len(cells)), unwanted))
    return _without_notes(cells) if len(names) > 1 and has_foot else cells


def _without_notes(cells: pa.Table) -> pa.Table:
    for _ in range(min(_MOST_NOTES, len(cells))):
        last = [value for column in cells.columns if (value := column[-1].as_py()) not in (None, "")]
        if len(last) != 1 or not NOTE.match(str(last[0])):
            break
        cells = cells[:-1]
    return cells


def _has_number(cells: list[Any]) -> bool:
    return any(NUMBER.fullmatch(str(cell).strip().replace(",", ".")) for cell in cells)


def _rows_of(cells: pa.Table, texts: list[str]) -> Any:
    """The positions of the rows that hold just these texts."""
    positions = None
    # Only the first column is searched whole, so begin with the text that is quickest to search.
    pairs = zip(cells.columns, texts, strict=True)
    for column, text in sorted(pairs, key=lambda pair: (pair[0].type != pa.string(), pair[0].nbytes)):
        column = column if positions is None else column.take(positions)
        same = pc.equal(pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null(""), text)
        found = np.flatnonzero(same.to_numpy())
        positions = found if positions is None else positions[found]
        if not len(positions):
            break
    return positions


def interpret(cells: pa.Table, options: Options, sep: str | None = None) -> pd.DataFrame:
    """Give each column the type that all its cells share. A column in doubt stays text."""
    return to_frame(pa.table(interpret_columns(cells.columns, options, sep), names=cells.column_names))


def interpret_columns(cells: list[Any], options: Options, sep: str | None = None) -> list[Any]:
    """The same for columns of any lengths. One column's decimal marks may settle another's."""
    converted = list(InMemory(cells).each(lambda column: convert(column, options)))
    columns = [column for column, _ in converted]
    unsettled = {at: values for at, (_, values) in enumerate(converted) if values is not None}
    has_points = any(column.type == pa.float64() and _has_fractions(column) for column in columns)
    for at, numbers in spelled_numbers(unsettled, options.decimal, sep, has_points).items():
        columns[at] = numbers
    return columns


def _has_fractions(numbers: Any) -> bool:
    return bool(pc.any(pc.less(pc.floor(numbers), numbers)).as_py())


def convert(cells: Any, options: Options) -> tuple[Any, Any]:
    """The column, and if that is still text, its cells without any spelling of missing."""
    if cells.type != pa.string():
        return cells, None
    if not options.declared and (numbers := plain_numbers(cells, options.decimal)) is not None:
        return numbers, None
    labels = _trimmed(cells, options)
    if labels.null_count == len(labels):
        return pa.nulls(len(labels), pa.float64()), None
    # "None" is Python's missing value, but "none" among counts is more likely zero.
    absent = pc.or_(pc.is_in(pc.ascii_lower(labels), pa.array(MISSING)), pc.equal(labels, "None"))
    values = _without(labels, absent)
    if values.null_count == len(values):
        return labels, None
    if (numbers := plain_numbers(values, options.decimal)) is not None:
        return numbers, None
    if all_match(values, "(?i:true|false)"):
        return values.cast(pa.bool_()), None
    if (dates := to_dates(values, options.dates)) is not None:
        return dates, None
    return _composed(labels), values


def as_labels(cells: Any, options: Options) -> Any:
    """The cells of a column that is text."""
    return _composed(_trimmed(cells, options))


def _trimmed(cells: Any, options: Options) -> Any:
    labels = pc.utf8_trim_whitespace(cells)
    return _without(labels, pc.is_in(labels, pa.array(options.missing)))


def _without(cells: Any, unwanted: Any) -> Any:
    return pc.if_else(unwanted, None, cells) if pc.any(unwanted).as_py() else cells


def _composed(labels: Any) -> Any:
    """Accents in one form. Arrow's own normalization does not compose them in every build."""
    if pc.all(pc.string_is_ascii(labels), min_count=0).as_py():
        return labels
    distinct = labels.unique().drop_null()
    return pa.array(map(tidy, distinct.to_pylist())).take(pc.index_in(labels, distinct))


def column_labels(table: pa.Table) -> list[str]:
    """A name for every column."""
    return [tidy(name) or f"column_{at + 1}" for at, name in enumerate(table.column_names)]


def to_frame(table: pa.Table) -> pd.DataFrame:
    """The table in pandas, with row names as its index and every other column named."""
    names = [tidy(name) for name in table.column_names]
    keys = [str(at) for at in range(len(names))]
    frame: pd.DataFrame = table.rename_columns(keys).to_pandas()
    for key, name, column in zip(keys, names, table.columns, strict=True):
        if not name and column.null_count == len(column):
            del frame[key]
        elif column.type == pa.bool_() and column.null_count:
            frame[key] = frame[key].astype("boolean")
    if len(frame.columns) > 1:
        first = frame.columns[0]
        if not names[int(first)] and frame[first].is_unique:
            frame = frame.set_index(first).rename_axis(None)
    labels = column_labels(table)
    frame.columns = pd.Index([labels[int(key)] for key in frame.columns])
    if len(names) > 1 and names != keys and all(NUMBER.fullmatch(name) for name in names):
        warn(f"The file's first row ({', '.join(names[:3])}...) became the column names. Has it no header?")
    return frame


def without_declared(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The frame with the user's own missing values, such as -99, missing in columns of any type."""
    values = [*options.declared, *options.declared_numbers]
    if not values:
        return frame
    for at in range(frame.shape[1]):
        column = frame.iloc[:, at]
        if not pd.api.types.is_bool_dtype(column) and (found := column.isin(values)).any():
            frame.isetitem(at, column.mask(found).array)
    return frame

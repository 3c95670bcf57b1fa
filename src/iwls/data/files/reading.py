"""A path to a data frame, by the file's extension."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from iwls.data.files import parquet, text, typed
from iwls.data.files.access import open_bytes, opened
from iwls.data.files.cells import data_rows, interpret, without_declared
from iwls.data.files.header import respellings
from iwls.data.files.options import Options
from iwls.data.files.totals import find_totals
from iwls.data.files.workbooks import read_workbook
from iwls.errors import IwlsError

_TYPED: dict[str, Callable[[Path, Options], pd.DataFrame]] = {
    **dict.fromkeys([".feather", ".arrow", ".ipc"], typed.read_feather),
    **dict.fromkeys([".rda", ".rdata", ".rds"], typed.read_r),
    **dict.fromkeys(typed.STATISTICAL, typed.read_statistical),
}
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_NOT_TABLES = {".zip", ".7z", ".tar", ".zst", ".json", ".jsonl", ".xml", ".html", ".pdf", ".pkl", ".numbers"}


def read(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    na: str | float | Iterable[str | float] | None = None,
    dates: str | None = None,
    sheet: str | int | None = None,
    hints: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a table from a text, Parquet, Feather, Excel, R, Stata, SPSS or SAS file.

    Titles, blank rows and notes are skipped, and totals rows are left out with a warning. A column
    whose meaning is in doubt stays text, and a model that uses it says what to do.

    Args:
        path: The file, or a folder of Parquet files.
        sep: The character between a text file's cells, or `"tab"`. Default: found from the file.
        decimal: `"."` or `","`. The other then marks thousands. Default: found from the file.
        encoding: Needed for text other than UTF-8, UTF-16 and Windows-1252.
        na: Values that mean missing, besides empty cells and `NA`. `na=""` keeps `NA` as a label.
        dates: `"dmy"`, `"mdy"` or `"ymd"`, for dates such as 01/02/2024 and for two-digit years.
        sheet: A workbook's sheet or an .rda file's data frame, by name or counting from 1.
        hints: Column names to expect. They pick the header row and the sheet, and a column that
            differs from one only in letter case takes its spelling.

    Raises:
        IwlsError: If the file is missing, damaged or ragged, or holds several tables.
    """
    return read_with(path, Options(sep, decimal, encoding, na, dates, sheet, hints))


def read_with(path: str | os.PathLike[str], options: Options) -> pd.DataFrame:
    """`read`, with its options already checked."""
    with opened(path) as file:
        content, sep = _load(file, options)
        if isinstance(content, pa.Table):
            content = data_rows(content)
        frame = as_frame(content, options, sep)
        if totals := find_totals(frame):
            kept = np.delete(np.arange(len(frame)), totals)
            # The word Total may have been all that kept a column from being numbers.
            frame = as_frame(content.take(kept), options, sep)
        return frame


def read_every_row(path: str | os.PathLike[str], options: Options) -> tuple[pd.DataFrame, pa.Table]:
    """A file for scoring: its values as `read` types them, and the same rows exactly as written.

    Totals and rows of empty cells keep their places.
    """
    with opened(path) as file:
        content, sep = _load(file, options)
        written = content if isinstance(content, pa.Table) else pa.Table.from_pandas(content)
        return as_frame(content, options, sep), written


def is_parquet(file: Path) -> bool:
    return file.is_dir() or file.suffix.lower() in parquet.SUFFIXES


def is_text(file: Path) -> bool:
    return not is_parquet(file) and file.suffix.lower() not in {*_TYPED, *_WORKBOOKS, *_NOT_TABLES}


def _load(file: Path, options: Options) -> tuple[pd.DataFrame | pa.Table, str | None]:
    """A typed file's frame, or else the cells as written and their separator."""
    suffix = file.suffix.lower()
    if file.is_file() and not file.stat().st_size:
        raise IwlsError("it is empty.")
    if is_parquet(file):
        return parquet.ParquetFiles(file, options).frame(), None
    if suffix in _TYPED:
        return _TYPED[suffix](file, options), None
    if suffix in _WORKBOOKS:
        return read_workbook(file, options), None
    if suffix in _NOT_TABLES:
        raise IwlsError(f"iwls does not read {suffix} files. Unpack it, or save the table as CSV or Parquet.")
    with open_bytes(file) as stream:
        content = text.decode(stream.read(), options.encoding)
    layout = text.sniff(content, options.sep, options.names)
    return text.parse(content, layout), layout.sep


def as_frame(content: pd.DataFrame | pa.Table, options: Options, sep: str | None) -> pd.DataFrame:
    """A typed file's frame or a table of cells, with the options' missing values and names applied."""
    is_typed = isinstance(content, pd.DataFrame)
    frame = content.copy(deep=False) if is_typed else interpret(content, options, sep)
    frame = without_declared(frame, options)
    spellings = respellings(list(map(str, frame.columns)), options.names)
    return frame.rename(columns=spellings) if spellings else frame

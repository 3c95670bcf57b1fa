"""A path to a data frame, by the file's extension."""

import importlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from iwls.data.files import text, typed
from iwls.data.files.cells import data_rows, interpret, without_declared
from iwls.data.files.header import tidy
from iwls.data.files.options import Options
from iwls.data.files.totals import find_totals
from iwls.data.files.workbooks import read_workbook
from iwls.errors import IwlsError, IwlsWarning, suggestion

_TYPED: dict[str, Callable[[Path, Options], pd.DataFrame]] = {
    **dict.fromkeys([".parquet", ".pq", ".parq"], typed.read_parquet),
    **dict.fromkeys([".feather", ".arrow", ".ipc"], typed.read_feather),
    **dict.fromkeys([".rda", ".rdata", ".rds"], typed.read_r),
    **dict.fromkeys(typed.STATISTICAL, typed.read_statistical),
}
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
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
    options = Options(sep, decimal, encoding, na, dates, sheet, hints)
    with _opened(path) as file:
        content, sep = _load(file, options)
        if isinstance(content, pa.Table):
            content = data_rows(content)
        frame = _as_frame(content, options, sep)
        if totals := find_totals(frame):
            kept = np.delete(np.arange(len(frame)), totals)
            # The word Total may have been all that kept a column from being numbers.
            frame = _as_frame(content.take(kept), options, sep)
        return frame


def read_every_row(path: str | os.PathLike[str], options: Options) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A file for scoring: its values as `read` types them, and the same rows exactly as written.

    Totals and rows of empty cells keep their places.
    """
    with _opened(path) as file:
        content, sep = _load(file, options)
        if isinstance(content, pd.DataFrame):
            return _as_frame(content, options, sep), content
        return _as_frame(content, options, sep), content.to_pandas()


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield the path, and turn whatever goes wrong with its file into one error that names it."""
    if not isinstance(path, str | os.PathLike) or path == "":
        raise IwlsError(f"Give the path of a data file; got {path!r:.60}.")
    file = Path(os.path.expanduser(path))
    try:
        if not file.exists():
            raise IwlsError(_why_absent(file, str(path)))
        yield file
    except IwlsError as error:
        raise IwlsError(f"Cannot read {path}: {error}") from error.__cause__
    except (MemoryError, IwlsWarning):
        raise
    except Exception as error:  # Each format's library has its own kinds of error, mostly unlisted.
        if isinstance(error, OSError) and error.errno:
            reason = f"{error.strerror}."
        elif isinstance(error, UnicodeError):
            reason = f"{error}. Name its encoding with encoding= (--encoding)."
        else:
            detail = str(error).partition("\n")[0][:200].rstrip(". ") or type(error).__name__
            reason = f"it is damaged, cut short or not what its name says ({detail}). Save it again."
        raise IwlsError(f"Cannot read {path}: {reason}") from error


def _why_absent(file: Path, given: str) -> str:
    if "://" in given:
        return "iwls reads only local files. Download it first."
    offer = suggestion(file.name, os.listdir(file.parent)) if file.parent.is_dir() else ""
    return f"there is no such file. {offer}" if offer.endswith("?") else "there is no such file."


def _load(file: Path, options: Options) -> tuple[pd.DataFrame | pa.Table, str | None]:
    """A typed file's frame, or else the cells as written and their separator."""
    suffix = file.suffix.lower()
    if file.is_dir():
        return typed.read_folder(file, options), None
    if file.is_file() and not file.stat().st_size:
        raise IwlsError("it is empty.")
    if suffix in _TYPED:
        return _TYPED[suffix](file, options), None
    if suffix in _WORKBOOKS:
        return read_workbook(file, options), None
    if suffix in _NOT_TABLES:
        raise IwlsError(f"iwls does not read {suffix} files. Unpack it, or save the table as CSV or Parquet.")
    opener = importlib.import_module(_COMPRESSORS[suffix]).open if suffix in _COMPRESSORS else open
    with opener(file, "rb") as stream:
        content = text.decode(stream.read(), options.encoding)
    layout = text.sniff(content, options.sep, options.names)
    return text.parse(content, layout), layout.sep


def _as_frame(content: pd.DataFrame | pa.Table, options: Options, sep: str | None) -> pd.DataFrame:
    frame = (
        content.copy(deep=False) if isinstance(content, pd.DataFrame) else interpret(content, options, sep)
    )
    frame = without_declared(frame, options)
    names = list(map(str, frame.columns))
    spellings = {}
    for hint in set(options.names).difference(names):
        alike = [name for name in names if tidy(name).casefold() == tidy(hint).casefold()]
        if len(alike) == 1 and alike[0] not in options.names:
            spellings[alike[0]] = hint
    return frame.rename(columns=spellings) if spellings else frame

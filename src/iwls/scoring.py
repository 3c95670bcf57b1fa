"""Copying a file of any size, piece by piece, with predictions added to its rows."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iwls.data.columns import Source
from iwls.data.files.access import COMPRESSORS
from iwls.data.files.large import scoring_pieces
from iwls.data.files.options import Options
from iwls.data.files.reading import is_parquet, is_text
from iwls.errors import IwlsError
from iwls.progress import Task
from iwls.storage import atomic_path

_ROWS_AT_ONCE = 100_000
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^\s*[+-]([\d.,' ]*([eE][+-]?\d+)?%?|(?i:inf))\s*$"
"""Signed numbers, and a bare dash."""


def score_file(
    predict: Callable[[Source], Any],
    names: Sequence[str],
    path: str,
    options: Options,
    output: str | IO[bytes],
) -> tuple[int, int]:
    """Write the file's rows with what `predict` gives for them, under these names.

    Returns:
        The number of rows, and of those without a prediction.
    """
    if isinstance(output, str) and not (is_parquet(Path(output)) or is_text(Path(output))):
        raise IwlsError(f"Cannot write {output}: predictions go to .csv, .tsv or .parquet files.")
    rows = empty = 0

    def scored(task: Task) -> Iterator[pa.Table]:
        nonlocal rows, empty
        for source, table in scoring_pieces(path, options):
            values = np.asarray(predict(source), float).reshape(table.num_rows, len(names)).T
            for name, column in zip(_unused(names, table.column_names), values, strict=True):
                table = table.append_column(name, pa.array(column, from_pandas=True))
            rows, empty = rows + table.num_rows, empty + int(np.isnan(values[0]).sum())
            task.advance(f"Scored {rows:,} rows")
            yield table

    with Task("Scoring") as task:
        if isinstance(output, str):
            _write_file(scored(task), output)
        else:
            _write_text(scored(task), output, ",")
    return rows, empty


def _unused(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """The names, numbered if the file was scored before."""
    suffixes = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    suffix = next(suffix for suffix in suffixes if not any(name + suffix in taken for name in names))
    return [name + suffix for name in names]


def _write_file(tables: Iterator[pa.Table], output: str) -> None:
    target = Path(output.lower())
    with atomic_path(output) as temporary, ExitStack() as stack:
        file = stack.enter_context(temporary.open("wb"))
        if is_parquet(target):
            return _write_parquet(tables, file)
        if target.suffix in COMPRESSORS:
            file = stack.enter_context(import_module(COMPRESSORS[target.suffix]).open(file, "wb"))
        _write_text(tables, file, "\t" if ".tsv" in target.suffixes else ",")


def _write_parquet(tables: Iterator[pa.Table], file: IO[bytes]) -> None:
    from pyarrow import parquet

    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _write_text(tables: Iterator[pa.Table], file: IO[bytes], sep: str) -> None:
    """Arrow's own writer would put quotes round every cell that was read as text, numbers too."""
    for position, table in enumerate(tables):
        if not position:
            # Row names get no heading, as in the files that R and pandas write.
            names = ["" if name == "__index_level_0__" else name for name in table.column_names]
            file.write(_lines([_cells(pa.array([name]), name) for name in names], sep))
        for batch in filter(len, table.to_batches(_ROWS_AT_ONCE)):
            columns = zip(batch.columns, table.column_names, strict=True)
            file.write(_lines([_cells(column, name) for column, name in columns], sep))


def _lines(columns: list[Any], sep: str) -> Any:
    ended = pc.binary_join_element_wise(columns[-1], "", "\n")
    lines = pc.binary_join_element_wise(*columns[:-1], ended, sep)
    return _content(lines)


def _content(cells: Any) -> memoryview:
    """The bytes of an array of strings, end to end."""
    _, offsets, data = cells.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return memoryview(data or b"")[start:stop]


def _cells(column: Any, name: str) -> Any:
    """Text for a CSV file, in which a spreadsheet finds no formula."""
    try:
        cells = column.cast(pa.string()).fill_null("")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise IwlsError(
            f"The column {name!r} holds {column.type}, which CSV cannot. Write a .parquet file."
        ) from error
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return cells
    # Most columns have none of the troublesome characters, which one look at their bytes shows.
    content = _content(cells).tobytes()
    if any(mark in content for mark in b"=+-@\t\r"):
        risky = pc.and_not(
            pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _HARMLESS)
        )
        cells = pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)
    # A spreadsheet may split at semicolons or tabs, whatever the file's separator is.
    if any(mark in content for mark in b',;\t"\r\n'):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(pc.match_substring_regex(cells, r'[,;\t"\r\n]'), quoted, cells)
    return cells

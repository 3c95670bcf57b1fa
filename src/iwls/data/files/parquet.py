"""A Parquet file, or a folder of them in which subfolders such as `year=2024` add a column."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from iwls.data.columns import Piece, Source, piece_rows
from iwls.data.files.access import Version, opened
from iwls.data.files.cells import interpret_columns
from iwls.data.files.header import respellings
from iwls.data.files.options import Options
from iwls.data.files.typed import from_arrow, plain_dictionaries
from iwls.data.frames import is_date_type, position_of, text_column, to_column
from iwls.engine.stream import Run, Stream
from iwls.errors import IwlsError, listing

SUFFIXES = (".parquet", ".pq", ".parq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_BUFFER = 1 << 20


class _File(NamedTuple):
    version: Version
    groups: list[int]
    """The number of rows in each row group."""
    constants: dict[str, Any]
    """The columns that its folders' names give, each as an array of one value."""


class ParquetFiles(Source):
    """Files whose columns agree, read a row group at a time."""

    lazy = True

    def __init__(self, path: Path, options: Options) -> None:
        paths = _listed(path) if path.is_dir() else [path]
        self._files: list[_File] = []
        self.bytes = 0
        """About what all columns would take in memory."""
        _footer.cache_clear()  # A file can be replaced by one of the same size and time.
        kinds: dict[str, tuple[str, Path]] = {}
        for file, constants in zip(paths, _constants(path, paths), strict=True):
            with opened(file):
                version = Version.of(file)
                footer = _footer(version) if file == path else _member_footer(version)
                schema = footer.schema.to_arrow_schema()
            if not self._files:
                first = schema
            _check_agreement(file, schema, paths[0], first, kinds)
            groups = list(map(footer.row_group, range(footer.num_row_groups)))
            self.bytes += sum(
                max(group.total_byte_size, 8 * group.num_rows * len(schema)) for group in groups
            )
            own = {name: value for name, value in constants.items() if name not in schema.names}
            self._files.append(_File(version, [group.num_rows for group in groups], own))
        index = (first.pandas_metadata or {}).get("index_columns", ())
        self._stored = [name for name in first.names if name not in index] + list(self._files[0].constants)
        self._spellings = respellings(self._stored, options.names)
        self.names = tuple(self._spellings.get(name, name) for name in self._stored)
        self.size = sum(sum(file.groups) for file in self._files)

    def holds_dates(self, name: str) -> bool:
        return is_date_type(_schema(self._files[0]).field(self._stored[position_of(name, self.names)]).type)

    def frame(self) -> pd.DataFrame:
        """All rows and columns."""
        tables = [_whole(file) for file in self._files]
        frame = from_arrow(pa.concat_tables(tables, promote_options="permissive"))
        return frame if len(tables) == 1 or frame.index.is_unique else frame.reset_index(drop=True)

    def tables(self) -> Iterator[pa.Table]:
        """All columns, a few rows at a time and at least once."""
        schema = pa.unify_schemas(list(map(_schema, self._files)), promote_options="permissive")
        for file in [file for file in self._files if sum(file.groups)] or self._files[:1]:
            for table in _tables(file, range(len(file.groups)), None, piece_rows(len(self.names))):
                yield pa.concat_tables([schema.empty_table(), table], promote_options="permissive")

    def pieces(self, names: Sequence[str]) -> Stream[Piece]:
        stored = {name: self._stored[position_of(name, self.names)] for name in names}
        rows, start = piece_rows(len(stored)), 0
        runs: list[Run[Piece]] = []
        for file in self._files:
            first, size = 0, 0
            for group, count in enumerate(file.groups):
                size += count
                if size >= rows or (size and group == len(file.groups) - 1):
                    part = file._replace(groups=[])
                    runs.append(partial(_pieces, part, range(first, group + 1), stored, rows, start))
                    first, start, size = group + 1, start + size, 0
        return Stream(runs or [partial(_pieces, self._files[0], range(0), stored, rows, 0)])


def _listed(folder: Path) -> list[Path]:
    """With part-2 before part-10, and without the hidden files and markers that writers leave."""

    def fail(error: OSError) -> None:
        raise error

    found = []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        folders[:] = [name for name in folders if name[0] not in "._" or "=" in name]
        found += [Path(parent, name) for name in names if name[0] not in "._"]
    if not found:
        raise IwlsError("the folder has no Parquet files. Name a file instead.")
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(24), str(file)))


def _constants(root: Path, paths: list[Path]) -> list[dict[str, Any]]:
    folders = ([part.partition("=") for part in file.relative_to(root).parts[:-1]] for file in paths)
    keys = [{unquote(key): unquote(value) for key, sign, value in parts if sign} for parts in folders]
    for file, found in zip(paths, keys, strict=True):
        if different := set(found) ^ set(keys[0]):
            raise _disagreement(file, paths[0], f"the columns {listing(sorted(different))}")
    columns = {}
    for name in keys[0]:
        cells = pa.array(["" if found[name] == _NO_VALUE else found[name] for found in keys])
        columns[name] = interpret_columns([cells], Options(na=""))[0]
    return [{name: column.take([at]) for name, column in columns.items()} for at in range(len(paths))]


@lru_cache(maxsize=4)
def _footer(version: Version) -> Any:
    """Remembered, as it grows with the file and each of the file's runs needs it."""
    from pyarrow import parquet

    with pa.OSFile(str(version.path)) as file:
        return parquet.read_metadata(file)


def _member_footer(version: Version) -> Any:
    try:
        return _footer(version)
    except pa.ArrowInvalid as error:
        if version.path.suffix.lower() in SUFFIXES:
            raise
        raise IwlsError("a folder must hold only Parquet files; otherwise name one file.") from error


def _check_agreement(
    file: Path, schema: pa.Schema, first_file: Path, first: pa.Schema, kinds: dict[str, tuple[str, Path]]
) -> None:
    """Widths may differ, as when one file's whole numbers have gaps and so were saved as floats."""
    if different := (set(schema.names) ^ set(first.names)) - {"__index_level_0__"}:
        raise _disagreement(file, first_file, f"the columns {listing(sorted(different))}")
    if file != first_file and schema.equals(first):
        return
    for field in schema:
        if not pa.types.is_null(field.type) and schema.names.count(field.name) == 1:
            kind, other = kinds.setdefault(field.name, (_kind(field.type), file))
            if kind != _kind(field.type):
                held = f"{_kind(field.type)} in one and {kind} in the other"
                raise _disagreement(file, other, f"the column {field.name!r}, which holds {held}")


def _kind(kind: pa.DataType) -> str:
    types = pa.types
    if types.is_integer(kind) or types.is_floating(kind):
        return "numbers"
    if types.is_string(kind) or types.is_large_string(kind):
        return "text"
    if types.is_timestamp(kind):
        return f"times ({kind.tz or 'no zone'})"
    return "categories" if types.is_dictionary(kind) else str(kind)


def _disagreement(file: Path, other: Path, what: str) -> IwlsError:
    return IwlsError(f"{file} and {other} differ in {what}. Make them agree.")


def _whole(file: _File) -> pa.Table:
    from pyarrow import parquet

    with file.version.unchanged() as path, pa.OSFile(str(path)) as content:
        table = parquet.ParquetFile(content, metadata=_footer(file.version)).read()
        return _completed(table, file.constants)


def _tables(file: _File, groups: range, names: list[str] | None, rows: int) -> Iterator[pa.Table]:
    """Named columns of text come as dictionaries, which is how the file holds them."""
    from pyarrow import parquet

    constants = {name: value for name, value in file.constants.items() if names is None or name in names}
    with file.version.unchanged() as path, pa.OSFile(str(path)) as content:
        footer = _footer(file.version)
        texts = sorted(_texts(file).intersection(names or ()))
        reader = parquet.ParquetFile(
            content, metadata=footer, read_dictionary=texts, buffer_size=_BUFFER, pre_buffer=False
        )
        inside = None if names is None else [name for name in names if name not in constants]
        if not any(footer.row_group(group).num_rows for group in groups):
            yield _completed(reader.read(inside), constants)
            return
        for batch in reader.iter_batches(rows, groups, inside, use_threads=False):
            yield _completed(pa.Table.from_batches([batch]), constants)


def _schema(file: _File) -> pa.Schema:
    with file.version.unchanged():
        return _completed(_footer(file.version).schema.to_arrow_schema().empty_table(), file.constants).schema


def _texts(file: _File) -> set[str]:
    return {
        field.name for field in _footer(file.version).schema.to_arrow_schema() if _kind(field.type) == "text"
    }


def _completed(table: pa.Table, constants: dict[str, Any]) -> pa.Table:
    table, rows = plain_dictionaries(table), table.num_rows
    for name, value in constants.items():
        column = value.take(np.zeros(rows, np.int32))
        table = table.append_column(name, column) if table.num_columns else pa.table({name: column})
    return table


def _pieces(file: _File, groups: range, stored: dict[str, str], rows: int, start: int) -> Iterator[Piece]:
    with file.version.unchanged():
        texts = _texts(file)
    for table in _tables(file, groups, list(dict.fromkeys(stored.values())), rows):
        columns = {
            name: text_column(table[own]) if own in texts else to_column(name, table[own])
            for name, own in stored.items()
        }
        yield Piece(columns, table.num_rows, start)
        start += table.num_rows

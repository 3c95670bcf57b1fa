"""Choosing between loading a file and reading it in pieces."""

import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from iwls.data.columns import Held, Source
from iwls.data.files.access import COMPRESSORS, opened
from iwls.data.files.large_text import LargeText
from iwls.data.files.options import Options
from iwls.data.files.parquet import ParquetFiles
from iwls.data.files.reading import as_frame, is_parquet, is_text, read_every_row, read_with
from iwls.data.files.typed import from_arrow
from iwls.data.table import Table
from iwls.engine.budget import fits_in_memory

_PACKING = 5
"""How much larger we take a compressed file's text to be."""


def open_file(path: str | os.PathLike[str], options: Options) -> Source:
    """A file or folder as a source: in memory if it is small, or if its format cannot be read in pieces."""
    with opened(path) as file:
        if is_parquet(file):
            files = ParquetFiles(file, options)
            if not fits_in_memory(files.bytes):
                return files
            return Table(as_frame(files.frame(), options, None))
        return LargeText(file, options) if _is_large_text(file) else Table(read_with(path, options))


def scoring_pieces(path: str | os.PathLike[str], options: Options) -> Iterator[tuple[Source, pa.Table]]:
    """A file of any size in pieces, at least one, with every row in its place.

    Yields:
        A piece's values, at least for the columns in `options.hints`, in a form that `predict` takes;
        and the same rows with all their columns as written. All of those tables have one schema.
    """
    with opened(path) as file:
        if is_parquet(file):
            for table in ParquetFiles(file, options).tables():
                yield Table(as_frame(from_arrow(table), options, None)), table
        elif _is_large_text(file):
            text = LargeText(file, options, every_row=True)
            pieces = text.read([name for name in text.names if name in options.names])
            for run, table in zip(pieces.runs, text.tables(), strict=True):
                yield Held(text.names, *run()), table
        else:
            values, written = read_every_row(path, options)
            yield Table(values), written


def _is_large_text(file: Path) -> bool:
    """Loading text takes several times its size."""
    packing = _PACKING if file.suffix.lower() in COMPRESSORS else 1
    return is_text(file) and file.is_file() and not fits_in_memory(2 * packing * file.stat().st_size)

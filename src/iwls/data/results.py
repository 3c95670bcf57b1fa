"""Results with a value for each row, on data too large for them to be computed unasked."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from iwls.engine.parts import Parts
from iwls.errors import IwlsError, listing, suggestion
from iwls.storage import atomic_path

_ROWS_TO_WRITE = 250_000


class LazyRows:
    """A table or series that is computed piece by piece, whenever it is read.

    Iterating gives pandas objects, one for each piece, indexed by row number.
    """

    def __init__(self, parts: Parts[Any], columns: Sequence[str]) -> None:
        self._parts, self.columns = parts, list(columns)

    def __repr__(self) -> str:
        return (
            f"<Lazy rows of {listing(self.columns)}: use .compute(), .head(), .to_parquet(path), "
            ".to_csv(path), or iterate over the pieces>"
        )

    def __iter__(self) -> Iterator[Any]:
        return (piece for piece in self._pieces() if len(piece))

    def __getitem__(self, columns: str | list[str]) -> "LazyRows":
        names = columns if isinstance(columns, list) else [columns]
        for name in names:
            if name not in self.columns:
                raise IwlsError(
                    f"Lazy rows have no column {name!r}. {suggestion(name, self.columns)} "
                    "To pick rows, call .compute() first."
                )
        return self.map_partitions(
            lambda piece: (piece if isinstance(piece, pd.DataFrame) else piece.to_frame(names[0]))[columns],
            names,
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.compute(), dtype)

    def map_partitions(self, function: Callable[[Any], Any], columns: Sequence[str] = ()) -> "LazyRows":
        """The function's result for each piece. Name its `columns` if they differ from these."""
        return LazyRows(self._parts.map(function), columns or self.columns)

    def rename(self, name: str | None) -> "LazyRows":
        """A series with another name."""
        return self.map_partitions(lambda piece: piece.rename(name), [name] if name else ())

    def compute(self) -> Any:
        """All rows, as a pandas DataFrame or Series."""
        return pd.concat(list(self._pieces()))

    def head(self, n: int = 5) -> Any:
        """The first rows, for which only the first pieces are computed."""
        return next(self._gathered(n)).head(n)

    def to_parquet(self, path: str | os.PathLike[str]) -> None:
        """Write one Parquet file, atomically, with the row numbers in the column `row`."""
        from pyarrow import parquet

        self._write(path, parquet.ParquetWriter)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write one CSV file, atomically, with the row numbers in the column `row`."""
        from pyarrow import csv

        self._write(path, csv.CSVWriter)

    def _pieces(self) -> Iterator[Any]:
        return self._parts.each(lambda piece: piece)

    def _gathered(self, rows: int) -> Iterator[Any]:
        """Pieces joined until they have this many rows; at least one."""
        pieces = self._pieces()
        for first in pieces:
            group, size = [first], len(first)
            while size < rows and (piece := next(pieces, None)) is not None:
                group.append(piece)
                size += len(piece)
            yield pd.concat(group)

    def _write(self, path: str | os.PathLike[str], writer: Any) -> None:
        tables = map(self._table, self._gathered(_ROWS_TO_WRITE))
        with atomic_path(path) as temporary, pa.OSFile(str(temporary), "wb") as file:
            first = next(tables)
            with writer(file, first.schema) as output:
                for table in itertools.chain([first], tables):
                    output.write_table(table)

    def _table(self, piece: Any) -> pa.Table:
        frame = piece if isinstance(piece, pd.DataFrame) else piece.to_frame(self.columns[0])
        return pa.Table.from_pandas(frame.rename_axis("row").reset_index(), preserve_index=False)

"""A polars LazyFrame, run for the used columns only."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from iwls.data.columns import Piece, Remembering, piece_rows
from iwls.data.frames import is_date_type, position_of, to_column
from iwls.data.table import Table
from iwls.engine.budget import fits_in_memory
from iwls.engine.parts import Parts
from iwls.engine.stream import Stream
from iwls.errors import IwlsError


class Query(Remembering):
    """The query runs once for each set of columns, and its result is kept."""

    def __init__(self, query: pl.LazyFrame) -> None:
        self._query = query.clone()
        with _running():
            self.names = tuple(query.collect_schema().names())
            self.size = int(query.select(pl.len()).collect(engine="streaming").item())
        self.lazy = not fits_in_memory(8 * self.size * len(self.names))

    def holds_dates(self, name: str) -> bool:
        return is_date_type(self._query.collect_schema()[name])

    def read(self, names: Sequence[str]) -> Parts[Piece]:
        chosen = [pl.nth(position_of(name, self.names)) for name in names]
        query = self._query.select(chosen or [pl.first()])

        def convert(batch: tuple[pl.DataFrame, int]) -> list[Piece]:
            frame, start = batch
            return [Piece({name: to_column(name, frame[name]) for name in names}, len(frame), start)]

        with _running():
            if self.lazy:
                return Stream.kept(self._batches(query, piece_rows(len(names))), convert)
            frame = query.collect()
        self._check_size(len(frame))
        return Table(frame).pieces(names)

    def _batches(self, query: pl.LazyFrame, rows: int) -> Iterator[tuple[Any, int]]:
        start = 0
        for frame in query.collect_batches(chunk_size=rows, engine="streaming"):
            yield frame, start
            start += len(frame)
        self._check_size(start)

    def _check_size(self, size: int) -> None:
        if size != self.size:
            raise IwlsError(
                f"The polars query gave {self.size:,} rows at first and now gives {size:,}, so its "
                "files have changed or it is random. Write its result with sink_parquet, and fit that."
            )


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise IwlsError(f"The polars query failed: {error}") from error

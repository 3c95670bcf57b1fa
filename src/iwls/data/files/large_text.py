"""A text file too large to load, parsed once into columns that are kept for later passes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from iwls.basics import Floats
from iwls.data.columns import Factor, Piece, Remembering
from iwls.data.files.cells import column_labels, data_rows, interpret
from iwls.data.files.chunks import Chunk, TextFile
from iwls.data.files.header import respellings
from iwls.data.files.options import Options
from iwls.data.files.totals import MENTION, find_totals, looks_like_total
from iwls.data.files.witnesses import Typing, Witnesses, condense
from iwls.data.frames import is_date_type, position_of
from iwls.engine.stream import Run, Stream, applied

_SAMPLE_ROWS = 200
_MOST_TOTALS = 5_000
"""A label that more rows of one chunk have is an ordinary level."""


class _Seen(NamedTuple):
    """What parsing a chunk showed."""

    size: int
    witnesses: dict[int, Witnesses]
    written: set[int]
    """The columns that are not plain numbers."""
    labels: dict[int, str | None]
    """The rows that may be totals, with their labels."""


class LargeText(Remembering):
    """Gives the values and messages of `read`, but numbers its rows even if the file names them."""

    lazy = True

    def __init__(self, file: Path, options: Options, every_row: bool = False) -> None:
        """`every_row` keeps totals and blank rows in their places, as scoring needs."""
        self.file, self._options, self._every_row = TextFile(file, options), options, every_row
        head = self._rows(self.file.head)
        frame, labels = interpret(head, options, self.file.layout.sep), column_labels(head)
        self._positions = [at for at, label in enumerate(labels) if label in frame.columns]
        spellings = respellings(list(frame.columns), options.names)
        self.names = tuple(spellings.get(label, label) for label in frame.columns)
        self._types = frame.dtypes.tolist()
        self._sample = [pa.array(column[:_SAMPLE_ROWS].to_pylist(), pa.string()) for column in head.columns]
        self._texts = [
            at for at, dtype in zip(self._positions, frame.dtypes, strict=True) if dtype.kind == "O"
        ]
        self._totals: dict[int, list[int]] | None = {} if every_row else None
        """The rows to leave out of each chunk, once they are known."""

    def holds_dates(self, name: str) -> bool:
        return is_date_type(self._types[position_of(name, self.names)])

    def read(self, names: Sequence[str]) -> Stream[Piece]:
        """A piece for each chunk."""
        return self._parse({name: self._positions[position_of(name, self.names)] for name in names}, set())

    def _parse(self, wanted: Mapping[str, int], as_text: set[int]) -> Stream[Piece]:
        found: dict[int, _Seen] = {}
        condensed = partial(self._condensed, set(wanted.values()), as_text, found)
        chunks = Stream.kept(enumerate(self.file.chunks()), condensed)
        seen = [found[at] for at in range(len(found))]
        typing = self._typing(seen)
        kinds = typing.kinds() | dict.fromkeys(as_text, "text")
        if any(kinds[at] != "text" for chunk in seen for at in chunk.written):
            kinds |= dict.fromkeys(chunks.sum(partial(_contradicted, typing, kinds)), "text")
        # Cells that were kept only as numbers are needed as written if their column is labels after all.
        lost = {at for chunk in seen for at in set(chunk.witnesses) - chunk.written if kinds[at] != "number"}
        if lost:
            del chunks
            return self._parse(wanted, as_text | lost)
        starts = np.cumsum([0, *(chunk.size for chunk in seen)]).tolist()
        runs: list[Run[Piece]] = [
            partial(applied, partial(_piece, typing, kinds, wanted, chunk.size, start), run)
            for run, chunk, start in zip(chunks.runs, seen, starts, strict=False)
        ]
        if self._totals is None:
            self._totals = _totals(Stream(runs), seen, starts)
            if self._totals:
                del chunks, runs
                return self._parse(wanted, set())
        return Stream(runs)

    def _rows(self, chunk: Chunk) -> pa.Table:
        cells = self.file.cells(chunk)
        return cells if self._every_row else data_rows(cells, chunk.is_last)

    def _condensed(
        self, wanted: set[int], as_text: set[int], found: dict[int, _Seen], numbered: tuple[int, Chunk]
    ) -> list[dict[int, Any]]:
        position, chunk = numbered
        cells = self._rows(chunk)
        if self._totals and position in self._totals:
            cells = cells.take(np.delete(np.arange(len(cells)), self._totals[position]))
        columns, witnesses = {}, {}
        for at in wanted:
            columns[at], witnesses[at] = condense(cells.column(at), self._options, at in as_text)
        written = {at for at in wanted if not isinstance(columns[at], np.ndarray)}
        labels = {} if self._totals is not None else self._total_labels(cells, columns, chunk.is_last)
        found[position] = _Seen(len(cells), witnesses, written, labels)
        return [columns]

    def _total_labels(self, cells: pa.Table, known: dict[int, Any], is_last: bool) -> dict[int, str | None]:
        labels: dict[int, str | None] = {}
        if is_last:
            for row in range(max(len(cells) - 5, 0), len(cells)):
                has_text = not self._texts or any(cells.column(at)[row].as_py().strip() for at in self._texts)
                labels[row] = "" if has_text else None
        for at in sorted({0, *self._texts, *known}):
            if isinstance(known.get(at), np.ndarray):
                continue
            column = cells.column(at)
            distinct = known[at].dictionary if at in known else column
            mentions = distinct.filter(pc.match_substring_regex(distinct, MENTION)).unique().to_pylist()
            if marks := [label for label in mentions if looks_like_total(label.strip())]:
                rows = np.flatnonzero(pc.is_in(column, pa.array(marks)).to_numpy())
                if len(rows) <= _MOST_TOTALS:
                    labels |= {row: column[row].as_py().strip() for row in rows.tolist()}
        return labels

    def _typing(self, seen: list[_Seen]) -> Typing:
        witnesses = dict(enumerate(self._sample))
        for at in seen[0].witnesses:
            first = {key: cell for chunk in seen[::-1] for key, cell in chunk.witnesses[at].items()}
            witnesses[at] = pa.array(list(first.values()), pa.string())
        return Typing(witnesses, self._options, self.file.layout.sep)

    def tables(self) -> Iterator[pa.Table]:
        """The cells as they are written, a table for each piece."""
        return map(self._rows, self.file.chunks())


def _contradicted(typing: Typing, kinds: Mapping[int, str], chunk: Mapping[int, Any]) -> list[int]:
    return [at for at, column in typing.typed(chunk, kinds).items() if column is None]


def _piece(
    typing: Typing, kinds: Mapping[int, str], wanted: Mapping[str, int], size: int, start: int, chunk: Any
) -> Piece:
    columns: Any = typing.typed(chunk, kinds)
    return Piece({name: columns[at] for name, at in wanted.items()}, size, start)


def _totals(pieces: Stream[Piece], seen: list[_Seen], starts: list[int]) -> dict[int, list[int]]:
    """Look for totals in a small table, where each stretch of ordinary rows stands as its sum."""
    labels = {
        start + row: label
        for chunk, start in zip(seen, starts, strict=False)
        for row, label in chunk.labels.items()
    }
    edges = np.array(sorted({*starts[:-1], *labels, *(row + 1 for row in labels)} - {starts[-1]}), np.int64)

    def sums(piece: Piece) -> dict[str, list[Floats]]:
        own = edges[slice(*np.searchsorted(edges, [piece.start, piece.start + piece.size]))] - piece.start
        numbers = {name: x for name, x in piece.columns.items() if not isinstance(x, Factor)}
        return {name: [_stretch_sums(x, own)] for name, x in numbers.items()}

    frame = pd.DataFrame({name: np.concatenate(parts) for name, parts in pieces.sum(sums).items()})
    frame["a column of labels"] = pd.Series([labels.get(row, "") for row in edges.tolist()], dtype=object)
    found: dict[int, list[int]] = {}
    for row in edges[find_totals(frame, edges.tolist())].tolist():
        position = int(np.searchsorted(starts, row, side="right")) - 1
        found.setdefault(position, []).append(row - starts[position])
    return found


def _stretch_sums(values: Floats, edges: Any) -> Floats:
    """A single row that is missing stays missing."""
    sums = np.add.reduceat(np.where(np.isnan(values), 0, values), edges)
    return np.where(np.diff(edges, append=len(values)) == 1, values[edges], sums)

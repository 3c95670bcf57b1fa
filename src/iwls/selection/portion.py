"""The held-out rows as data of their own, so that whatever reads a fit's data again sees only those."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from iwls.basics import Floats, Ints, lazy
from iwls.data.columns import Piece, Source, Values
from iwls.design.evaluate import numbers
from iwls.engine.parts import Parts
from iwls.formula import Name
from iwls.selection.resampling import Draw, Groups


class Sieve(NamedTuple):
    """A draw of rows, of groups, or of the copies that a column of frequency weights counts."""

    draw: Draw
    groups: Groups | None
    copies: str | None

    @property
    def columns(self) -> list[str]:
        column = self.groups.column if self.groups else self.copies
        return [column] if column else []

    def times(self, piece: Piece) -> Floats:
        if self.groups is not None:
            return self.draw(self.groups.of(piece), None)
        units = np.arange(piece.start, piece.start + piece.size)
        if self.copies is None:
            return self.draw(units, None)
        # Only rows that the model dropped as incomplete can have a count that is not a whole number.
        copies = numbers(Name(self.copies), piece, {})
        return self.draw(units, np.where(np.isfinite(copies) & (copies > 0), np.floor(copies), 0))

    def positions(self, piece: Piece) -> Ints:
        return np.flatnonzero(self.times(piece)) + piece.start

    def tally(self, piece: Piece) -> list[tuple[int, int]]:
        return [(piece.start, len(self.positions(piece)))]

    def sift(self, names: Sequence[str], starts: dict[int, int], piece: Piece) -> Piece:
        times = self.times(piece)
        rows = np.flatnonzero(times)
        columns = {name: piece.columns[name][rows] for name in names}
        if self.groups is None and self.copies in columns:
            columns[str(self.copies)] = times[rows]
        return Piece(columns, len(rows), starts[piece.start])


class Portion(Source):
    """The rows of another source that pass a sieve. In memory they keep their labels."""

    def __init__(self, whole: Source, sieve: Sieve) -> None:
        self._whole, self._sieve = whole, sieve
        self.names, self.lazy = whole.names, whole.lazy

    def holds_dates(self, name: str) -> bool:
        return self._whole.holds_dates(name)

    def with_column(self, name: str, values: Any) -> "Portion":
        """The values are for all rows of the whole, since a user does not know which were held out."""
        return Portion(self._whole.with_column(name, values), self._sieve)

    def _unsifted(self, names: Sequence[str]) -> Parts[Piece]:
        return self._whole.pieces(list(dict.fromkeys([*names, *self._sieve.columns])))

    def pieces(self, names: Sequence[str]) -> Parts[Piece]:
        pieces = self._unsifted(names)
        old, sizes = zip(*pieces.sum(self._sieve.tally), strict=True)
        starts = dict(zip(old, itertools.accumulate(sizes, initial=0), strict=False))
        return pieces.map(partial(self._sieve.sift, list(names), starts))

    def results(self, parts: Parts[Values], names: Sequence[str], series: bool = False) -> Any:
        """Lazy results are of the whole's kind, and number the rows within the portion."""
        results = self._whole.results if self.lazy else super().results
        return results(parts, names, series)

    @lazy
    def _positions(self) -> Ints:
        return np.concatenate(list(self._unsifted(()).each(self._sieve.positions)))

    def labels(self, positions: Ints) -> "pd.Index[int]":
        return self._whole.labels(self._positions[positions])

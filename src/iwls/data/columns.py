"""The two kinds of column, and the pieces of rows in which every source delivers them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from iwls.basics import Floats, Ints, Mask
from iwls.engine.parts import InMemory, Parts
from iwls.errors import IwlsError

Label = str | bool | int | float
"""A factor's level, as a plain Python value."""
Kind = Literal["text", "logical", "number", "declared"]


@dataclass(frozen=True, eq=False)
class Factor:
    """Labels as codes into `levels`; -1 is missing. Levels may be unused, and differ between pieces."""

    codes: Ints
    levels: tuple[Label, ...]
    kind: Kind
    """`declared` levels have their own order. The others are sorted once all pieces are seen.
    Logical levels are always (False, True)."""
    first: Label | None = None
    """The reference level, where the formula names one."""

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Mask | Ints) -> "Factor":
        return replace(self, codes=self.codes[rows])


Column = Floats | Factor
"""Numbers are float64 with NaN for missing, and may be read-only or strided. Dates are days since 1970."""


def is_missing(column: Column) -> Mask:
    return column.codes < 0 if isinstance(column, Factor) else np.isnan(column)


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive rows of some columns."""

    columns: Mapping[str, Column]
    size: int
    start: int = 0
    """How many rows of the source come before this piece."""

    @property
    def numbers(self) -> int:
        """Roughly how many values a pass over this piece handles."""
        return self.size * len(self.columns)

    def select(self, names: Sequence[str]) -> "Piece":
        return Piece({name: self.columns[name] for name in names}, self.size, self.start)


Values = tuple[Ints, Floats]
"""Some rows' positions in their source, and results for them with the rows on the last axis."""


def piece_rows(columns: int) -> int:
    """How many rows to read at a time: some megabytes, whatever the width."""
    return min(max(2_000_000 // max(columns, 1), 2_000), 131_072)


class Source(ABC):
    """A table that no longer changes."""

    names: tuple[str, ...]
    """The columns that a formula may use."""

    lazy = False
    """Whether results with a value for each row are too large to compute unasked."""

    @abstractmethod
    def pieces(self, names: Sequence[str]) -> Parts[Piece]:
        """The named columns, as at least one piece."""

    def holds_dates(self, name: str) -> bool:
        """Whether a column's numbers are days since 1970, and so are best shown as dates."""
        return False

    def with_column(self, name: str, values: Any) -> "Source":
        """This source with one more column, such as weights, which is left out of `names`."""
        raise IwlsError(f"{name.rstrip('=')} must be a column's name when the data are not in memory.")

    def labels(self, positions: Ints) -> "pd.Index[int]":
        """What to call the rows at these positions: pandas' index, or else the row numbers."""
        return pd.Index(positions)

    def results(self, parts: Parts[Values], names: Sequence[str], series: bool = False) -> Any:
        """A table with these columns, or else a series, which is unnamed if there is no name."""
        if self.lazy:
            from iwls.data.results import LazyRows

            frames = parts.map(lambda part: labelled(part[1], pd.Index(part[0]), names, series))
            return LazyRows(frames, names or ["estimate"])
        positions, values = zip(*parts.each(lambda part: part), strict=True)
        return labelled(
            np.concatenate(values, axis=-1), self.labels(np.concatenate(positions)), names, series
        )

    def scores(self, parts: Parts[Values], names: Sequence[str], series: bool = False) -> Any:
        """`results` for a plain view of `pieces`, whose values do not depend on where a piece starts."""
        return self.results(parts, names, series)


def labelled(values: Floats, index: "pd.Index[Any]", names: Sequence[str], series: bool) -> Any:
    """Values as a pandas series or table."""
    values = np.atleast_2d(values)
    if series:
        return pd.Series(values[0], index, name=names[0] if names else None, copy=False)
    return pd.DataFrame(values.T, index, list(names), copy=False)


class Held(Source):
    """One piece of a larger table, as a source of its own."""

    def __init__(self, names: Sequence[str], piece: Piece) -> None:
        self.names, self._piece = tuple(names), replace(piece, start=0)

    def pieces(self, names: Sequence[str]) -> Parts[Piece]:
        return InMemory([self._piece.select(names)])


class Remembering(Source):
    """A source that is slow to read, and so is read again only for columns not asked for before."""

    _kept: Sequence[tuple[frozenset[str], Parts[Piece]]] = ()

    @abstractmethod
    def read(self, names: Sequence[str]) -> Parts[Piece]:
        """Read these distinct columns, and keep them for as long as the result lives."""

    def pieces(self, names: Sequence[str]) -> Parts[Piece]:
        for held, pieces in self._kept:
            if held.issuperset(names):
                return pieces.map(partial(Piece.select, names=names))
        pieces = self.read(list(dict.fromkeys(names)))
        self._kept = [
            *(pair for pair in self._kept if not pair[0].issubset(names)),
            (frozenset(names), pieces),
        ]
        return pieces

"""The two kinds of column, and the pieces of rows in which every source delivers them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from iwls.basics import Floats, Ints, Mask
from iwls.engine.parts import Parts

Label = str | bool | int | float
"""A factor's level, as a plain Python value."""


@dataclass(frozen=True, eq=False)
class Factor:
    """Labels as codes into `levels`; -1 is missing. Levels may be unused, and differ between pieces."""

    codes: Ints
    levels: tuple[Label, ...]
    kind: Literal["text", "logical", "number", "declared"]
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


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive rows of some columns."""

    columns: Mapping[str, Column]
    size: int
    start: int = 0
    """How many rows of the source come before this piece."""


class Source(ABC):
    """A table that no longer changes."""

    names: tuple[str, ...]
    """The columns that a formula may use."""

    @abstractmethod
    def pieces(self, names: Sequence[str]) -> Parts[Piece]:
        """The named columns, as at least one piece."""

    def labels(self, positions: Ints) -> "pd.Index[int]":
        """What to call the rows at these positions: pandas' index, or else the row numbers."""
        return pd.Index(positions)

"""The record of a stepwise search."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from iwls.basics import lazy

NO_CHANGE = "<none>"


class Move(NamedTuple):
    """A candidate: `df` is the number of coefficients that it gains or loses."""

    move: str
    df: float
    deviance: float
    value: float


class Stage(NamedTuple):
    """A model on the path, how it was reached, and its candidates, best first."""

    formula: str
    reached: Move
    candidates: list[Move]


@dataclass(frozen=True, eq=False)
class Search:
    """How a model was chosen."""

    criterion: str
    stages: list[Stage]
    dropped: int
    """How many of the starting model's rows were left out, being incomplete for the scope."""

    @lazy
    def path(self) -> pd.DataFrame:
        """A row for the start and for each move."""
        return pd.DataFrame([stage.reached for stage in self.stages])

    @lazy
    def tables(self) -> list[pd.DataFrame]:
        """Each step's candidates, best first."""
        return [pd.DataFrame(stage.candidates) for stage in self.stages]

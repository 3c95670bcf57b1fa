"""The record of a search."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from iwls.basics import lazy
from iwls.selection.plan import Plan
from iwls.selection.printing import Printed, Section

NO_CHANGE, START, BEST = "<none>", "start", "best"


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


@dataclass(frozen=True, eq=False, repr=False)
class Search(Printed):
    """How a model was chosen. Printing it shows every step's table.

    After `best_subsets` there is one stage, whose candidates are the top models, each as the
    terms that it adds to the best one or drops from it.
    """

    criterion: str
    """`AIC`, `AICc`, `BIC`, `QAIC`, a penalty such as `AIC(k=3)`, or `p` where values are p-values."""
    stages: list[Stage]
    dropped: int
    """How many of the starting model's rows were left out, being incomplete for the scope."""
    plan: Plan | None = field(default=None, kw_only=True)
    """What is needed to repeat the search. A saved model lacks it."""

    @property
    def kind(self) -> str:
        """`stepwise` or `best subsets`."""
        return "best subsets" if self.stages[0].reached.move == BEST else "stepwise"

    @lazy
    def path(self) -> pd.DataFrame:
        """A row for the start and for each move."""
        return pd.DataFrame([stage.reached for stage in self.stages])

    @lazy
    def tables(self) -> list[pd.DataFrame]:
        """Each step's candidates, best first."""
        return [pd.DataFrame(stage.candidates) for stage in self.stages]

    def _sections(self) -> list[Section]:
        by_p, sections = self.criterion == "p", []
        if self.dropped:
            sections.append(Section(f"{self.dropped:,} rows were left out, being incomplete for the scope."))
        for number, (stage, table) in enumerate(zip(self.stages, self.tables, strict=True)):
            move, value = stage.reached.move, stage.reached.value
            first = "Best subset" if move == BEST else "Start"
            title = f"Step {number}: {move}" if number else first
            if not by_p:
                title += f", {self.criterion} = {value:.2f}"
            formats = {"df": ".0f", self.criterion: ".3g" if by_p else ".2f"}
            shown = table.rename(columns={"value": self.criterion})
            sections.append(Section(f"{title}\n{stage.formula}", shown, formats))
        return sections

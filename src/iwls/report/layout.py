"""What a section of the report is made of."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from iwls.display import cells
from iwls.report.pictures import Picture

MOST_TABLE_ROWS = 150
ABSENT = "\N{EN DASH}"


class Section(NamedTuple):
    anchor: str
    title: str
    lead: str
    table: Sequence[cells.Column] = ()
    notes: Sequence[str] = ()
    pictures: Sequence[Picture] = ()


def _p_value(value: float) -> str:
    return "<0.0001" if value < 1e-4 else f"{value:.4f}"


def table_of(frame: pd.DataFrame, **formats: cells.Format) -> list[cells.Column]:
    found = cells.columns(frame.head(MOST_TABLE_ROWS), {"p-value": _p_value, "df": ".0f", **formats}, False)
    return [
        column._replace(cells=[cell.replace(cells.MISSING, ABSENT) for cell in column.cells])
        if column.numeric
        else column
        for column in found
    ]


def cut_note(shown: int, total: int, what: str) -> list[str]:
    return [f"Of {total:,} {what}, {shown} are shown."] if shown < total else []

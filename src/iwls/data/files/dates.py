"""Columns of text to dates, wherever the order of day and month is beyond doubt."""

import re
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from iwls.data.spellings import DATE, MONTHS

_PARTS = re.compile(rf"\d+|{'|'.join(MONTHS)}")


def to_dates(cells: Any, order: str | None) -> Any:
    """The cells as timestamps, or None unless all are dates with one reading. Zones become UTC."""
    if not all(DATE.fullmatch(cell) for cell in cells.drop_null()[:20].to_pylist()):
        return None
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            cells[:200].cast(pa.timestamp("us", zone))
            return cells.cast(pa.timestamp("us", zone)).cast(pa.timestamp("us"))
    distinct = cells.unique().drop_null()
    found = [match for cell in distinct.to_pylist() if (match := DATE.fullmatch(cell))]
    if len(found) < len(distinct):
        return None
    dotted = all("." in (match["year_last"] or ".") for match in found)
    customary = ["dmy"] if dotted else ["dmy", "mdy"]
    orders = [order] if order else customary
    readings = [dates for each in orders if (dates := _reading(found, each, bool(order))) is not None]
    if not readings or not readings[0].equals(readings[-1]):
        return None
    return readings[0].take(pc.index_in(cells, distinct))


def _reading(found: list[re.Match[str]], order: str, short_years: bool) -> Any:
    with suppress(ValueError):
        texts = [_year_first(match, order, short_years) for match in found]
        twelve_hours = any(text[-1] in "Mm" for text in texts)
        moments = pd.to_datetime(texts, format="mixed" if twelve_hours else "ISO8601", utc=True)
        return pa.array(moments.tz_convert(None).as_unit("us"))
    return None


def _year_first(match: re.Match[str], order: str, short_years: bool) -> str:
    parts = _PARTS.findall(match["date"].lower())
    if len(parts[0]) == 4:
        order = "ymd"
    elif not match["year_last"] and order != "ymd":
        order = "mdy" if parts[0] in MONTHS else "dmy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) == 2 and short_years:
        year = ("19" if year >= "69" else "20") + year
    if len(year) != 4:
        raise ValueError("The century is unknown.")
    number = MONTHS.index(month) + 1 if month in MONTHS else int(month)
    return f"{year}-{number:02}-{int(day):02} {match['time'] or '00:00'}"

"""Rows that add up other rows, which a model must not take for observations."""

import re

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.data.frames import frame_values, to_column
from iwls.data.spellings import TOTAL, has_partial
from iwls.errors import listing, warn

_MENTION = r"(?i)total|totaal|sum|gesamt|合计|合計|итого|average|mean"
_LOOSE = re.compile(r"(?:.* )?(?:sub)?totals?\b.*", re.I)
_AVERAGE = re.compile(r"(?:average|mean):?", re.I)


def find_totals(frame: pd.DataFrame) -> list[int]:
    """The positions of the rows to leave out as totals. Each is reported, as is any in doubt."""
    if len(frame) < 3:
        return []
    kinds = [dtype.kind for dtype in frame.dtypes]
    numbers = [
        np.asarray(to_column("", frame_values(frame, at))) for at, kind in enumerate(kinds) if kind in "fiu"
    ]
    texts = [frame.iloc[:, at] for at, kind in enumerate(kinds) if kind == "O"]
    found: dict[int, str] = {}
    with np.errstate(all="ignore"):
        for column in [*texts, frame.index.to_series()] if frame.index.dtype.kind == "O" else texts:
            found |= _labelled(column, numbers)
        last = len(frame) - 1
        if not found and _is_bare_total(numbers, [pd.isna(column.iloc[last]) for column in texts], last):
            found[last] = "the sum of the rows above"
    if found:
        rows = listing((f"{row + 1:,} ({label})" for row, label in sorted(found.items())), 4)
        warn(f"Left out as a totals row, which is no observation: data row {rows}.")
    return sorted(found)


def _labelled(column: "pd.Series[str]", numbers: list[Floats]) -> dict[int, str]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        distinct = column.cat.categories
    elif pd.api.types.infer_dtype(column) == "string":
        distinct = pd.Index(column.unique()).dropna()
    else:
        return {}
    distinct = distinct.astype(str)
    labels = distinct[distinct.str.contains(_MENTION)].tolist()
    labels = [label for label in labels if any(p.fullmatch(label) for p in (TOTAL, _LOOSE, _AVERAGE))]
    if not labels:
        return {}
    positions = np.flatnonzero(column.isin(labels))
    rows = dict(zip(positions.tolist(), column.iloc[positions].tolist(), strict=True))
    if not _all_add_up(list(rows), numbers, len(column)):
        rows = {
            row: label for row, label in rows.items() if TOTAL.fullmatch(label) or _AVERAGE.fullmatch(label)
        }
        at_foot = list(rows) == list(range(len(column) - len(rows), len(column)))
        if not (at_foot and len(set(rows.values())) == len(rows)):
            doubtful = [label for label in rows.values() if TOTAL.fullmatch(label)]
            if doubtful and not has_partial(distinct):
                warn(
                    f"Rows labelled {doubtful[0]!r} in {column.name or 'the row names'} were kept, as they "
                    "do not add up the rows above. If they are totals, remove them."
                )
            return {}
        if has_partial(distinct) or not any(map(TOTAL.fullmatch, rows.values())):
            return _averages(rows, numbers)
    return {row: repr(label) for row, label in rows.items()}


def _averages(rows: dict[int, str], numbers: list[Floats]) -> dict[int, str]:
    """Those of the last rows that hold the means of the others: Average can be an ordinary rating."""
    return {
        row: repr(label)
        for row, label in rows.items()
        if _most(
            [
                np.isclose(x[row], np.nanmean([*x[:row], x[row]]), rtol=1e-3)
                for x in numbers
                if x[row] == x[row]
            ]
        )
    }


def _all_add_up(rows: list[int], numbers: list[Floats], size: int) -> bool:
    """Whether each row is the sum of its section above, or of all ordinary rows."""
    ordinary = ~np.isin(np.arange(size), rows)
    for previous, row in zip([-1, *rows], rows, strict=False):
        section = slice(previous + 1, row)
        if not any(
            _most([_is_sum(x[row], x[part]) for x in numbers if x[row] == x[row]])
            for part in (section, ordinary)
        ):
            return False
    return len(rows) > 1 or any(np.count_nonzero(x[ordinary]) > 1 and x[rows[0]] > 0 for x in numbers)


def _is_bare_total(numbers: list[Floats], blanks: list[bool], last: int) -> bool:
    """Whether the last row, though not called a total, is too nearly one for chance."""
    given = [x for x in numbers if x[last] == x[last]]
    sums = [_is_sum(x[last], x[:last]) and int(np.count_nonzero(x[:last])) > 2 for x in given]
    is_sparse = len(given) < len(numbers) or (bool(blanks) and all(blanks))
    return _most(sums) and (is_sparse or sum(sums) > 1)


def _is_sum(value: float, values: Floats) -> bool:
    total = np.nansum(values)
    return bool(value and np.isfinite(total) and abs(value - total) <= 1e-4 * abs(total))


def _most(checks: list[bool]) -> bool:
    return any(checks) and 2 * sum(checks) >= len(checks)

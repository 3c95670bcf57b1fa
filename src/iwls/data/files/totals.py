"""Rows that add up other rows, which a model must not take for observations."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.data.frames import frame_values, to_column
from iwls.data.spellings import TOTAL, has_partial
from iwls.errors import listing, warn

MENTION = r"(?i)total|totaal|sum|gesamt|合计|合計|итого|average|mean"
_LOOSE = re.compile(r"(?:.* )?(?:sub)?totals?\b.*", re.I)
_AVERAGE = re.compile(r"(?:average|mean):?", re.I)


def looks_like_total(label: str) -> bool:
    return any(pattern.fullmatch(label) for pattern in (TOTAL, _LOOSE, _AVERAGE))


def find_totals(frame: pd.DataFrame, places: Sequence[int] = ()) -> list[int]:
    """The positions of the rows to leave out as totals. Each is reported, as is any in doubt.

    `places` are the rows' positions in their file, if the frame is only a summary of it.
    """
    if len(frame) < 3:
        return []
    kinds = [dtype.kind for dtype in frame.dtypes]
    numbers = [
        np.asarray(to_column("", frame_values(frame, at))) for at, kind in enumerate(kinds) if kind in "fiu"
    ]
    texts = [frame.iloc[:, at] for at, kind in enumerate(kinds) if kind == "O"]
    row_names = [frame.index.to_series()] if frame.index.dtype.kind == "O" else []
    found: dict[int, str] = {}
    with np.errstate(all="ignore"):
        for column in texts + row_names:
            found |= _labelled(column, numbers)
        last = len(frame) - 1
        if not found and _is_bare_total(numbers, [pd.isna(column.iloc[last]) for column in texts], last):
            found[last] = "the sum of the rows above"
    if found:
        places = places or range(len(frame))
        rows = listing((f"{places[row] + 1:,} ({label})" for row, label in sorted(found.items())), 4)
        warn(f"Left out as a totals row, which is no observation: data row {rows}.")
    return sorted(found)


def _labelled(column: "pd.Series[str]", numbers: list[Floats]) -> dict[int, str]:
    """The rows that this column calls totals, and whose numbers bear that out."""
    distinct = _distinct(column)
    mentions = distinct[distinct.str.contains(MENTION)].tolist()
    labels = list(filter(looks_like_total, mentions))
    if not labels:
        return {}
    positions = np.flatnonzero(column.isin(labels))
    rows = dict(zip(positions.tolist(), column.iloc[positions].tolist(), strict=True))
    if _all_add_up(list(rows), numbers, len(column)):
        return {row: repr(label) for row, label in rows.items()}
    if has_partial(distinct):
        return {}
    uses, end = Counter(rows.values()), len(column)
    while uses[rows.get(end - 1, "")] == 1:
        end -= 1
    found = [
        row for row in range(end, len(column)) if _sums_up(rows[row], [(x[row], x[:end]) for x in numbers])
    ]
    if kept := [label for row, label in rows.items() if row not in found and TOTAL.fullmatch(label)]:
        warn(
            f"Rows labelled {kept[0]!r} in {column.name or 'the row names'} were kept, as they do not add "
            "up the rows above. If they are totals, remove them."
        )
    return {row: repr(rows[row]) for row in found}


def _distinct(column: "pd.Series[str]") -> "pd.Index[str]":
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.categories.astype(str)
    is_text = pd.api.types.infer_dtype(column) == "string"
    return pd.Index(column.unique() if is_text else []).dropna().astype(str)


def _sums_up(label: str, numbers: list[tuple[float, Floats]]) -> bool:
    """Whether a last row's values summarize those above. Total is also a brand, and Average a rating."""
    given = [(value, rest) for value, above in numbers if len(rest := above[~np.isnan(above)])]
    means = [bool(np.isclose(value, rest.mean(), rtol=5e-3)) for value, rest in given if not np.isnan(value)]
    if _most(means):
        return len(numbers) > 1 or not _AVERAGE.fullmatch(label)
    is_unlike = not given or any(np.isnan(value) or value > rest.max() for value, rest in given)
    return is_unlike and bool(TOTAL.fullmatch(label))


def _all_add_up(rows: list[int], numbers: list[Floats], size: int) -> bool:
    """Whether each row is the sum of its section above, or of all ordinary rows."""
    ordinary = ~np.isin(np.arange(size), rows)
    for previous, row in zip([-1, *rows], rows, strict=False):
        given = [x for x in numbers if not np.isnan(x[row])]
        parts = slice(previous + 1, row), ordinary
        if not any(_most([_is_sum(x[row], x[part]) for x in given]) for part in parts):
            return False
    return len(rows) > 1 or any(np.count_nonzero(x[ordinary]) > 1 and x[rows[0]] > 0 for x in numbers)


def _is_bare_total(numbers: list[Floats], blanks: list[bool], last: int) -> bool:
    """Whether the last row, though not called a total, is too nearly one for chance."""
    given = [x for x in numbers if not np.isnan(x[last])]
    sums = [_is_sum(x[last], x[:last]) and int(np.count_nonzero(x[:last])) > 2 for x in given]
    is_sparse = len(given) < len(numbers) or (bool(blanks) and all(blanks))
    return _most(sums) and (is_sparse or sum(sums) > 1)


def _is_sum(value: float, values: Floats) -> bool:
    total = np.nansum(values)
    return bool(value and np.isfinite(total) and abs(value - total) <= 1e-4 * abs(total))


def _most(checks: list[bool]) -> bool:
    return any(checks) and 2 * sum(checks) >= len(checks)

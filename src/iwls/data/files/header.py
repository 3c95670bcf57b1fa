"""Which row of a grid of cells holds the column names, and which of several tables is meant."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from iwls.data.spellings import DATE, MISSING, NUMBER
from iwls.errors import IwlsError, listing, suggestion

ROWS_TO_INSPECT = 200
Row = Sequence[str]


def tidy(text: str) -> str:
    """The text without surrounding or no-break spaces, and with each accented letter in one form."""
    return unicodedata.normalize("NFC", text.strip().replace("\N{NO-BREAK SPACE}", " "))


def filled(row: Row) -> int:
    """How many cells are not blank."""
    return sum(map(bool, map(str.strip, row)))


def matches(row: Iterable[str], hints: Sequence[str]) -> int:
    """How many of the expected names are in the row, in any letter case."""
    return len({hint.casefold() for hint in hints} & {tidy(cell).casefold() for cell in row}) if hints else 0


def respellings(names: Sequence[str], hints: Sequence[str]) -> dict[str, str]:
    """The columns that differ from an expected name only in letter case, with that name."""
    spellings = {}
    for hint in set(hints).difference(names):
        alike = [name for name in names if tidy(name).casefold() == tidy(hint).casefold()]
        if len(alike) == 1 and alike[0] not in hints:
            spellings[alike[0]] = hint
    return spellings


def find_header(rows: Sequence[Row], hints: Sequence[str] = ()) -> int:
    """The position of the column names among a table's first rows, of which one at least is not blank."""
    counts = {at: count for at, row in enumerate(rows) if (count := filled(row))}
    usual = sorted(counts.values())[3 * len(counts) // 4]
    wide = [at for at, count in counts.items() if 2 * count > usual]
    header = wide[0]
    for at, following in pairwise(wide[1:]):
        # A line such as "Exported by, Sales" gives way to a fuller row of words that has numbers below it.
        is_preamble = counts[at] > counts[header] or rows[header][0].startswith("#")
        if is_preamble and _is_words(rows[at]) and not _is_words(rows[following]):
            header = at
        elif counts[header] >= usual - 1 and not rows[at][0].startswith("#"):
            break
    if header - 1 in counts and not _is_words(rows[header]) and counts[header - 1] + 1 == counts[header]:
        header -= 1  # One named column beside row names.
    if matches(rows[header], hints) == len(hints):
        return header
    return max([header, *wide], key=lambda at: matches(rows[at], hints))


def _is_words(row: Row) -> bool:
    cells = filter(None, map(str.strip, row))
    return not any(
        NUMBER.fullmatch(cell.replace(",", "")) or DATE.fullmatch(cell) or cell.lower() in MISSING
        for cell in cells
    )


def pick_table(headers: Mapping[str, Row], sheet: str | int | None, hints: Sequence[str], what: str) -> str:
    """The name of the sheet or table asked for, or else of the only one that has the expected columns."""
    names = list(headers)
    if not names:
        raise IwlsError(f"it holds no {what}.")
    if sheet is not None:
        for name in sorted(names, key=lambda name: name != sheet):
            if name.strip().casefold() == str(sheet).strip().casefold():
                return name
        if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
            return names[int(sheet) - 1]
        raise IwlsError(f"it has no {what} {sheet!r}. {suggestion(sheet, names)}")
    scores = {name: (matches(row, hints), min(filled(row), 2)) for name, row in headers.items()}
    best = [name for name in names if scores[name] == max(scores.values())]
    if len(best) > 1 and any(map(filled, headers.values())):
        raise IwlsError(
            f"it has several {what}s: {listing(map(repr, best))}. Name one with sheet= (--sheet)."
        )
    return best[0]

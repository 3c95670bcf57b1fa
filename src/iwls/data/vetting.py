"""Checks that a column of text is really a factor, and not numbers or dates that failed to parse."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from iwls.data.columns import Label
from iwls.data.spellings import BAND, DATE, DRESSED_NUMBER, MISSING, NUMBER, TOTAL, has_partial
from iwls.errors import IwlsError, listing, warn

_DIGIT = re.compile(r"\d")
_LOOKS_MISSING = frozenset(MISSING) - {"na", "nat", "missing", "(missing)", "-", "--"}
_CELL_ERRORS = ("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")
_FEW = 12
"""Up to this many distinct numbers can plausibly be the groups of a design."""


def vet_labels(name: str, counts: Mapping[Label, int], explicit: bool, seen: Iterable[Label] = ()) -> None:
    """Refuse or report a text column's labels, given how many rows have each.

    `explicit` says that the user asked for a factor, so that nothing is refused. `seen` has the labels
    of incomplete rows too: a stray word there has still kept a column of numbers from being read as one.
    """
    texts = {label: count for label, count in counts.items() if count and isinstance(label, str)}
    _check_totals(name, texts, explicit)
    if not explicit and _DIGIT.search("".join(texts)):
        _check_dates(name, texts)
        _check_numbers(name, dict.fromkeys(map(str, seen), 1) | texts)
    _check_twins(name, texts)
    if not explicit:
        _check_missing(name, texts)


def _check_totals(name: str, counts: Mapping[str, int], explicit: bool) -> None:
    if len(counts) < 3:
        return
    for label, count in counts.items():
        if not TOTAL.fullmatch(label.strip()) or has_partial(counts):
            continue
        if count == 1 and not explicit:
            raise IwlsError(
                f"Column {name!r} has one row labelled {label!r}, which looks like a totals row. Remove "
                f"that row, or write {_as_factor(name)} if it is an ordinary level."
            )
        warn(
            f"Column {name!r} has the label {label!r}. If it marks totals of other rows, remove those totals."
        )


def _check_dates(name: str, counts: Mapping[str, int]) -> None:
    dates = {label: match for label in counts if (match := DATE.fullmatch(label.strip()))}
    if 2 * len(dates) <= len(counts):
        return
    first = next(iter(dates))
    if stray := next((label for label in counts if label not in dates), None):
        remedy = f"{stray!r} is not a date: correct it, or declare it missing with na= (--na)"
    elif any(not match["date"][:4].isdecimal() for match in dates.values()):
        remedy = (
            "Give the order of day, month and year with iwls.read(path, dates='dmy'), 'mdy' or 'ymd' "
            "(--dates), or convert the column with pandas.to_datetime"
        )
    else:
        remedy = "Check that all are valid and spelled alike, or convert the column with pandas.to_datetime"
    raise IwlsError(
        f"Column {name!r} holds dates as text, such as {first!r}. {remedy}. "
        f"For a level for each date, write {_as_factor(name)}."
    )


def _sorted_out(labels: Iterable[str]) -> tuple[list[str], dict[str, str | None], list[str], list[str]]:
    """Plain numbers, dressed numbers with their units, bands such as 18-25, and all else."""
    plain: list[str] = []
    bands: list[str] = []
    words: list[str] = []
    units: dict[str, str | None] = {}
    for label in labels:
        text = label.strip()
        if NUMBER.fullmatch(text):
            plain.append(label)
        elif len(text) < 40 and BAND.fullmatch(text):
            bands.append(label)
        elif len(text) < 40 and (match := DRESSED_NUMBER.fullmatch(text)):
            units[label] = match["unit"]
        else:
            words.append(label)
    if len(set(units.values())) > 3:  # Seats or grid squares, not measurements.
        return plain, {}, bands, words + list(units)
    return plain, units, bands, words


def _check_numbers(name: str, counts: Mapping[str, int]) -> None:
    plain, units, bands, words = _sorted_out(counts)
    numbers, rows = [*plain, *units], sum(counts.values())
    many = len(numbers) > _FEW or (len(numbers) > 3 and 2 * len(numbers) > rows)
    strays = words + bands if many else words
    share = sum(counts[label] for label in numbers) / rows
    if len(numbers) <= len(words) + len(bands) and (share < 0.9 or len(numbers) < 2):
        return
    if units and (plain or many or not (words or bands or any(units.values()))):
        raise _not_labels(
            name,
            f"written like {next(iter(units))!r}",
            "Write plain numbers such as -1234.5, without units, currency signs or thousands marks, or "
            "name a file's decimal mark with decimal= (--decimal)",
        )
    if plain and strays:
        raise _not_labels(
            name,
            f"such as {plain[0]!r}, but also {listing(map(repr, strays), 3)}",
            "Correct those cells, or declare them missing with na= (--na)",
        )
    fraction = next((label for label in plain if "." in label or (many and "-" in label)), None)
    if fraction and not bands:
        raise _not_labels(
            name,
            f"as text, such as {fraction!r}",
            "Convert it with pandas.to_numeric, or name a file's decimal mark with decimal= (--decimal)",
        )
    if len(units) > 2 and not words and not bands:
        warn(
            f"Column {name!r} is used as a factor with the levels {listing(map(repr, units), 4)}. For a "
            f"slope, make them plain numbers; to keep the levels, write {_as_factor(name)}."
        )


def _not_labels(name: str, found: str, remedy: str) -> IwlsError:
    return IwlsError(
        f"Column {name!r} holds numbers {found}. {remedy}. If they are labels, write {_as_factor(name)}."
    )


def _check_twins(name: str, counts: Mapping[str, int]) -> None:
    seen: dict[str, str] = {}
    twins = []
    for label in counts:
        bare = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
        first = seen.setdefault(bare, label)
        if first != label:
            twins.append(f"{first!r} and {label!r}")
    if twins:
        warn(
            f"Column {name!r} has labels that differ only by case, spaces or a final dot: "
            f"{listing(twins, 4)}. They are fitted as different levels; spell them alike if they are one."
        )


def _check_missing(name: str, counts: Mapping[str, int]) -> None:
    for label in counts:
        if (text := label.strip().lower()) in _LOOKS_MISSING or text in _CELL_ERRORS:
            warn(
                f"Column {name!r} has the label {label!r}, which is fitted as a level. If it means missing, "
                f"make it so, in a file with na= (--na); to keep it, write {_as_factor(name)}."
            )


def _as_factor(name: str) -> str:
    return f"factor({name})" if name.replace(".", "_").isidentifier() else f"factor(`{name}`)"

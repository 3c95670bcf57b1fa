"""How people write numbers, dates, missing values, totals and notes."""

import re
from collections.abc import Iterable

_MISSING = r"na n/a n.a. n.a #n/a #na <na> nan -nan nat null (null) \n missing (missing) (blank) ? . .. ..."
MISSING = ("", *_MISSING.split(), "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}")
"""In lower case. They mean missing only among numbers, dates or booleans."""

NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", re.I)

_SIGN = "[-+\N{MINUS SIGN}\N{EN DASH}]?"
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽¢]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|[Kk]r\.?|Rs\.?)"
_DIGITS = "(?:\\d+(?:[,.'\N{RIGHT SINGLE QUOTATION MARK}\\s]\\d+)*|[.,]\\d+)"
DRESSED_NUMBER = re.compile(
    rf"['(]?{_SIGN}\s*{_CURRENCY}?\s*{_SIGN}{_DIGITS}\s*"
    r"(?P<unit>(?:[^\W\d]|[%‰°$€£¥₹*])(?:[^\W\d]|[/.*]){0,11}[23]?)?[)-]?"
)
"""A number with a currency, a unit, thousands marks or a decimal comma."""

BAND = re.compile(
    r"(?-i:\d\d?[A-J])|\d+(?:st|nd|rd|th|0s)\b.*|.*\d\s*(?:\+|plus).*|.*\d\D{0,3}(?:-|\u2013|to)\D{0,3}\d.*"
    r"|(?:[<>≤≥]|under|over|less|more|up to|below|above|at least)\D*\d.*|[(\[].*\d.*,.*[)\]]"
    r"|.*\d.*\b(?:or|and|&) \w+",
    re.I,
)
"""A label made with digits: 18-25, 3+, <5, 2nd, 3B, 4 or more."""

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*\.?"
_DAY = r"(?:[0-2]?\d|3[01])"
DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<date>\d{{4}}[-/.][01]?\d[-/.]{_DAY}"
    rf"|(?P<year_last>{_DAY}[-/.] ?{_DAY}[-/.] ?\d{{4}}|\d\d?[-/]{_DAY}[-/]\d\d|[0-3]\d\.[0-3]\d\.\d\d)"
    rf"|{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/ ,]*\d\d(?:\d\d)?"
    rf"|{_MONTH}[-/ ]{_DAY}(?:st|nd|rd|th)?[-/ ,]+\d\d(?:\d\d)?|\d{{4}}[-/ ]{_MONTH}[-/ ]{_DAY})"
    r"(?:(?:T|,? +)(?P<time>\d\d?:\d\d.*))?",
    re.I,
)

TOTAL = re.compile(
    r"(?:(?:grand|sub|overall|column)[- ]?)?(?:totals?|sum)(?: ?\(.*\)| général| general| result)?:?"
    r"|summe|gesamt(?:summe|ergebnis)?|insgesamt|totaal|totale|totalt|合计|合計|итого",
    re.I,
)

NOTE = re.compile(
    r"\s*(?:#(?:\s|$)|\*+ ?[^\W\d]|©|\x1a|\(?\d+ (?:rows?|records?)\b|(?:sources?|notes?|quelle) ?:"
    r"|(?:generated|exported|printed|created|downloaded|end of) )",
    re.I,
)
"""The start of a comment or a footnote."""


def has_partial(labels: Iterable[str]) -> bool:
    """Whether Total would be an ordinary label here, as in total and partial hip replacements."""
    return any("partial" in label.lower() for label in labels)

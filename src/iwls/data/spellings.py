"""How people write numbers, dates, missing values and totals. Each pattern is for a whole cell."""

import re

MISSING = frozenset(
    [
        "",
        "na",
        "n/a",
        "n.a.",
        "n.a",
        "#n/a",
        "#na",
        "<na>",
        "nan",
        "-nan",
        "nat",
        "null",
        "none",
        "nil",
        "missing",
        "(missing)",
        "(blank)",
        "(null)",
        "\\n",
        "?",
        ".",
        "..",
        "...",
        "-",
        "--",
        "---",
        "–",
        "—",
    ]
)
"""In lower case. They mean missing only among numbers or dates: `None` can be a treatment."""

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
    "(?-i:\\d+[A-Z])|\\d+(?:st|nd|rd|th|s)\\b.*|.*\\d\\s*(?:\\+|plus).*|.*\\d\\D{0,3}(?:-|\N{EN DASH}|to)\\D{0,3}\\d.*"
    r"|(?:[<>≤≥]|under|over|less|more|up to|below|above|at least)\D*\d.*|[(\[].*\d.*,.*[)\]]"
    r"|.*\d.*\b(?:or|and|&) \w+",
    re.I,
)
"""A label made with digits: 18-25, 3+, <5, 2nd, 3B, 4 or more."""

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"(?:[0-2]?\d|3[01])"
DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:(?P<year_first>\d{{4}}[-/.][01]?\d[-/.]{_DAY})"
    rf"|(?P<year_last>{_DAY}[-/.] ?{_DAY}[-/.] ?\d{{4}}|{_DAY}[-/]{_DAY}[-/]\d\d|[0-3]\d\.[0-3]\d\.\d\d)"
    rf"|{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/ ,]*\d\d(?:\d\d)?"
    rf"|{_MONTH}[-/ ]{_DAY}(?:st|nd|rd|th)?[-/ ,]+\d\d(?:\d\d)?|\d{{4}}[-/ ]{_MONTH}[-/ ]{_DAY})"
    r"(?:(?:T|,? +)\d\d?:\d\d.*)?",
    re.I,
)

TOTAL = re.compile(
    r"(?:(?:grand|sub|overall|column)[- ]?)?(?:totals?|sum)(?: ?\(.*\)| général| general| result)?:?"
    r"|summe|gesamt(?:summe|ergebnis)?|insgesamt|totaal|totale|totalt|合计|合計|итого",
    re.I,
)

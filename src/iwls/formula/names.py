"""Column names: how a formula spells them, and which column a spelling means."""

import math
import re
import unicodedata

from iwls.basics import lazy
from iwls.errors import IwlsError, listing, suggestion

# Beyond ASCII, `\w` would miss the vowel marks of many scripts, so take all but spaces and the
# quotes, dashes and signs that word processors put in place of ours.
_FOREIGN = r"[^\x00-\x7f\s\u00d7\u02dc\u200b\u2010-\u201f\u2212\u223c\uff5e]"
NAME_PATTERN = rf"(?:[A-Za-z_]|\.(?![0-9])|{_FOREIGN})(?:[A-Za-z0-9_.]+|{_FOREIGN})*+"
_is_plain = re.compile(NAME_PATTERN).fullmatch

KEYWORDS: dict[str, bool | float] = {
    "TRUE": True,
    "True": True,
    "FALSE": False,
    "False": False,
    "Inf": math.inf,
    "NA": math.nan,
}
CONSTANTS = KEYWORDS | {
    "T": True,
    "F": False,
    "pi": math.pi,
    "np.pi": math.pi,
    "np.inf": math.inf,
    "np.nan": math.nan,
}
"""Unlike keywords, the other constants give way to a column of the same name."""


def spell(name: str) -> str:
    """A column's name as a formula needs it: in backticks unless it is a plain word."""
    if _is_plain(name) and name != "." and name not in KEYWORDS:
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def shorten(text: str) -> str:
    """Text cut to a length that suits a message."""
    return text if len(text) <= 60 else text[:57] + "..."


class Columns:
    """The columns that a formula may use."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names, self.exact = names, frozenset(names)

    @lazy
    def _by_folded(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in dict.fromkeys(self.names):
            groups.setdefault(_fold(name), []).append(name)
        return groups

    def matches(self, name: str) -> list[str]:
        """The column of that name, or else those that differ only in letter case."""
        return [name] if name in self.exact else self._by_folded.get(_fold(name), [])

    def advice(self, name: str) -> str:
        """A sentence on what to write in place of a name that does not match exactly one column."""
        if matches := self.matches(name):
            return f"It could mean any of {listing(map(repr, matches))}: use the exact letter case."
        return suggestion(shorten(name), self.names)


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def resolve_column(name: str, columns: tuple[str, ...], what: str) -> str:
    """The column that `name` means, in any letter case; `what` names the argument in an error."""
    if name in columns:
        return name
    known = Columns(columns)
    if len(matches := known.matches(name)) == 1:
        return matches[0]
    raise IwlsError(f"The data has no column {shorten(name)!r}, given as {what}. {known.advice(name)}")

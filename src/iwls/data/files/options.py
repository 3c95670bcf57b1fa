"""What a user can say about a file, checked once."""

import codecs
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from iwls.errors import IwlsError, choose

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class Options:
    """The options of `read`, where None leaves a choice to the file's content."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    na: str | float | Iterable[str | float] | None = None
    dates: str | None = None
    sheet: str | int | None = None
    hints: Iterable[str] = ()

    def __post_init__(self) -> None:
        if self.sep is not None:
            self.sep = _SEPARATOR_NAMES.get(str(self.sep).lower(), str(self.sep))
            if len(self.sep) != 1 or not self.sep.isascii() or self.sep in '"\r\n':
                raise IwlsError(f"sep must be one character, such as ',' or ';', or 'tab'; got {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise IwlsError(f"decimal must be '.' or ','; got {self.decimal!r}.")
        if self.dates is not None:
            self.dates = choose("order of dates", self.dates, ["dmy", "mdy", "ymd"])
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, TypeError):
                raise IwlsError(
                    f"Unknown encoding {self.encoding!r}. Give a name such as utf-8, cp1250 or shift_jis."
                ) from None
        given = _as_texts(self.na)
        self.declared = [] if given == [""] else given
        """The user's own words for missing."""
        self.missing = [""] if given == [""] else ["", "NA", *given]
        """The cells that are missing in any column."""
        self.declared_numbers: list[float] = []
        """Those that are numbers, however a cell spells them."""
        for text in self.declared:
            with suppress(ValueError):
                self.declared_numbers.append(float(text.replace(",", ".")))
        self.names = _as_texts(self.hints)
        """The column names that the caller expects."""


def _as_texts(given: object) -> list[str]:
    if given is None:
        return []
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [str(item).strip() for item in several]

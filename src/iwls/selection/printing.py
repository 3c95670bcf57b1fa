"""Results that print as text, and as HTML in a notebook."""

import html
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd


class Section(NamedTuple):
    """Some lines of text, and perhaps a table below them."""

    text: str
    table: pd.DataFrame | None = None
    formats: Mapping[str, str] | None = None


class Printed(ABC):
    """Shows its `_sections` in turn."""

    @abstractmethod
    def _sections(self) -> list[Section]: ...

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        from iwls.display.cells import printable
        from iwls.display.tables import text_table

        parts = []
        for text, table, formats in self._sections():
            parts.append("\n".join(map(printable, text.split("\n"))))
            if table is not None:
                parts.append(text_table(table, formats))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        from iwls.display.tables import html_table

        parts = []
        for text, table, formats in self._sections():
            parts.append("<p>" + html.escape(text).replace("\n", "<br>") + "</p>")
            if table is not None:
                parts.append(html_table(table, formats))
        return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"

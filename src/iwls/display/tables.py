"""Tables as plain text, HTML, Markdown and LaTeX. Names and labels stay text in each."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from unicodedata import combining, east_asian_width

import pandas as pd

from iwls.display.cells import Column, Format, columns

Formats = Mapping[str, Format] | None

_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # or the \\ that ends the line before would read them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def text_table(frame: pd.DataFrame, formats: Formats = None, index: bool = False) -> str:
    """A table as aligned text, with every row and column.

    Args:
        frame: The table.
        formats: By column, a format specification such as `.2f` or a function. Otherwise `p_value`
            is shown as a p-value, and other numbers with the decimals that their column needs.
        index: Whether to show the index too.
    """
    return "\n".join("  ".join(row).rstrip() for row in _padded(columns(frame, formats, index)))


def html_table(frame: pd.DataFrame, formats: Formats = None, index: bool = False) -> str:
    """A `<table>` whose cells have the class `number` or `text`. The arguments are `text_table`'s."""
    found = columns(frame, formats, index)
    styles = [
        'class="number" style="text-align:right"'
        if column.numeric
        else 'class="text" style="text-align:left"'
        for column in found
    ]

    def line(tag: str, cells: Iterable[str]) -> str:
        pairs = zip(styles, cells, strict=True)
        return f"<tr>{''.join(f'<{tag} {style}>{html.escape(cell)}</{tag}>' for style, cell in pairs)}</tr>"

    head, *rows = _rows(found)
    body = "\n".join(line("td", row) for row in rows)
    # The classes keep a notebook's MathJax from reading a label such as $x$ as mathematics.
    opening = '<table class="iwls tex2jax_ignore mathjax_ignore">'
    return f"{opening}\n<thead>{line('th', head)}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"


def markdown_table(frame: pd.DataFrame, formats: Formats = None, index: bool | None = None) -> str:
    """A Markdown pipe table. As `text_table`, but an index is shown unless it only counts the rows."""
    found = [
        Column(markdown_text(title).ljust(3), list(map(markdown_text, cells)), numeric)
        for title, cells, numeric in columns(frame, formats, index)
    ]
    head, *rows = _padded(found)
    dashes = ["-" * (_width(title) - 1) for title in head]
    rule = [f"{dash}:" if column.numeric else f":{dash}" for dash, column in zip(dashes, found, strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))


def latex_table(frame: pd.DataFrame, formats: Formats = None, index: bool | None = None) -> str:
    """A LaTeX `tabular` with the rules of the booktabs package. The arguments are `markdown_table`'s."""
    found = [
        Column(latex_text(title), list(map(_latex_number if numeric else latex_text, cells)), numeric)
        for title, cells, numeric in columns(frame, formats, index)
    ]
    head, *rows = (" & ".join(row) + r" \\" for row in _padded(found))
    opening = r"\begin{tabular}{" + "".join("r" if column.numeric else "l" for column in found) + "}"
    return "\n".join([opening, r"\toprule", head, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"])


def markdown_text(text: str) -> str:
    """Text in which Markdown finds no markup."""
    return html.escape(_MARKDOWN.sub(r"\\\g<0>", text), quote=False)


def latex_text(text: str) -> str:
    """Text in which LaTeX finds no commands."""
    return text.translate(_LATEX)


def _latex_number(cell: str) -> str:
    if not re.fullmatch(r"<?-?(inf|[\d.]+(e[-+]\d+)?)", cell):
        return latex_text(cell)
    cell = re.sub(r"e([-+]\d+)", lambda found: rf" \times 10^{{{int(found[1])}}}", cell)
    return "$" + cell.replace("inf", r"\infty") + "$"


def _rows(found: Sequence[Column]) -> list[Sequence[str]]:
    return list(zip(*([column.title, *column.cells] for column in found), strict=True)) or [()]


def _padded(found: Sequence[Column]) -> list[Sequence[str]]:
    padded = []
    for title, cells, numeric in found:
        widths = [_width(cell) for cell in (title, *cells)]
        widest = max(widths)
        title, *cells = (
            " " * (widest - width) + cell if numeric else cell + " " * (widest - width)
            for cell, width in zip((title, *cells), widths, strict=True)
        )
        padded.append(Column(title, cells, numeric))
    return _rows(padded)


def _width(text: str) -> int:
    """In a terminal's cells."""
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text if not combining(letter))

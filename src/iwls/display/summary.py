"""A model's summary, laid out for a terminal, a notebook or a paper."""

import html
import textwrap
from dataclasses import dataclass
from itertools import zip_longest

import pandas as pd

from iwls.display import tables
from iwls.display.cells import printable

_WIDTH = 100


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What `Fit.summary` gives. Print it, leave it as a notebook cell's value, or export it.

    Attributes:
        formula: The model's formula.
        setup: What was fitted, as text by label.
        statistics: How well it fits, likewise.
        coefficients: The coefficient table.
        notes: What a reader should know about these numbers.
    """

    formula: str
    setup: dict[str, str]
    statistics: dict[str, str]
    coefficients: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        facts = tables.text_table(self._facts()).partition("\n")[2]
        head, _, body = tables.text_table(self.coefficients).partition("\n")
        rule = "-" * min(max(map(len, f"{head}\n{body}\n{facts}".splitlines())), _WIDTH + 20)
        formula = textwrap.fill(
            " ".join(map(printable, self.formula.split())), _WIDTH, subsequent_indent="  "
        )
        notes = [textwrap.fill(printable(note), _WIDTH, subsequent_indent="  ") for note in self.notes]
        return "\n".join(filter(None, [formula, rule, facts, rule, head, body, rule, *notes]))

    def to_html(self) -> str:
        """The summary as a fragment of HTML."""
        parts = [
            f"<p><code>{html.escape(self.formula)}</code></p>",
            tables.html_table(self._facts()),
            tables.html_table(self.coefficients),
            *(f"<p><small>{html.escape(note)}</small></p>" for note in self.notes),
        ]
        return '<div class="iwls-summary tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"

    def to_markdown(self) -> str:
        """The summary as Markdown."""
        formula, *notes = (tables.markdown_text(printable(text)) for text in (self.formula, *self.notes))
        facts, coefficients = map(tables.markdown_table, (self._facts(), self.coefficients))
        return "\n\n".join([f"Formula: {formula}", facts, coefficients, *notes])

    def to_latex(self) -> str:
        """The summary as LaTeX, for a document that uses the booktabs package."""
        formula, *notes = (tables.latex_text(printable(text)) for text in (self.formula, *self.notes))
        facts, coefficients = map(tables.latex_table, (self._facts(), self.coefficients))
        return "\n\n".join([rf"\texttt{{{formula}}}", facts, coefficients, *notes])

    def _repr_html_(self) -> str:
        return self.to_html()

    def _facts(self) -> pd.DataFrame:
        pairs = zip_longest(self.setup.items(), self.statistics.items(), fillvalue=("", ""))
        return pd.DataFrame(
            [(*left, "", *right) for left, right in pairs], columns=["Model", "", "", "Fit", ""]
        )

"""Wald tests of linear hypotheses written as text. The text is parsed, and never run."""

import ast
import itertools
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from iwls.basics import Floats, Mask
from iwls.errors import IwlsError, listing, suggestion
from iwls.formula.names import shorten
from iwls.inference.significance.deviance_tests import upper_tail
from iwls.model import Model

_IGNORED = re.compile(r"[\s`]")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MORE_NAME = re.compile(r"[\w.:[]")
_WORD = re.compile(r"`[^`]*`|(\[[^]]*\]?|[^-+*/=,;\s[])+")
_EXAMPLE = 'Write equations such as "x1 = x2, 2 * x3 = 1", or the label of a term.'


def wald_test(model: Model, hypotheses: str | Sequence[str]) -> "pd.Series[float]":
    """Chi-square with a fixed dispersion, and else F. Equations that follow from others are not counted."""
    texts = list(hypotheses) if isinstance(hypotheses, list | tuple) else [hypotheses]
    if not all(isinstance(text, str) for text in texts):
        raise IwlsError(f"A hypothesis is text, not {shorten(repr(hypotheses))}. {_EXAMPLE}")
    text = ", ".join(map(str, texts))
    rows = _Reader(model, text).equations()
    _require_errors(model, np.abs(rows[:, :-1]).sum(axis=0) > 0)
    weights, gaps = _independent(model, rows)
    # After that change of basis the model's own covariance is the identity, so a robust one's rank is plain.
    values, vectors = np.linalg.eigh((white := model.covariance.whiten(weights)) @ white.T)
    if not values[0] > 1e-12 * values[-1]:
        raise IwlsError(
            f"The covariance has too low a rank to test {len(gaps)} equations at once, as happens with few "
            "clusters. Test fewer."
        )
    df, square = len(gaps), float(((gaps @ vectors) ** 2 / values).sum())
    statistic = square if math.isinf(model.test_df) else square / df
    p_value = float(upper_tail(statistic, df, model.test_df))
    return pd.Series(
        {"statistic": statistic, "df": df, "df_resid": model.test_df, "p_value": p_value}, name=text
    )


def _require_errors(model: Model, involved: Mask) -> None:
    if not model.scale > 0:
        raise IwlsError("The model fits every row exactly, so there is no dispersion to test against.")
    if len(lacking := np.flatnonzero(involved & ~np.isfinite(model.errors))):
        raise IwlsError(
            f"There is no standard error for {listing(model.index[lacking])} (aliased, infinite or on a "
            "boundary), and so no Wald test. Use drop1(), iwls.anova() or profile intervals."
        )


def _independent(model: Model, rows: Floats) -> tuple[Floats, Floats]:
    """Equivalent equations that are uncorrelated under the model: their weights, and their estimated gaps."""
    weights, constants = rows[:, :-1], rows[:, -1]
    white = model.unit_covariance.whiten(weights)
    sizes = np.linalg.norm(white, axis=1)
    sizes[sizes == 0] = 1
    left, values, _ = np.linalg.svd(white / sizes[:, None], full_matrices=False)
    left, values = left[:, values > 1e-12], values[values > 1e-12]
    scaled = constants / sizes
    if np.abs(scaled - left @ (scaled @ left)).max() > 1e-8 * np.abs(scaled).max():
        raise IwlsError("The equations contradict each other, or a boundary of the fit. Leave some out.")
    if not len(values):
        raise IwlsError(f"The hypothesis says nothing about the coefficients. {_EXAMPLE}")
    change = (left / values).T / sizes
    return change @ weights, change @ (weights @ model.solution.coef + constants)


class _Reader:
    """Text to rows of weights, each with its constant last. A term's label gives a row per coefficient."""

    def __init__(self, model: Model, text: str) -> None:
        self.text, self.width = text, len(model.design.names)
        aliased = () if model.solution.aliased is None else set(model.solution.aliased.columns.tolist())
        self.columns = {
            label: [column for column in span if column not in aliased] or list(span)
            for label, span in model.design.spans.items()
        } | {name: [column] for column, name in enumerate(model.design.names)}
        self.spellings: dict[str, list[str]] = {}
        for name in self.columns:
            self.spellings.setdefault(_IGNORED.sub("", name), []).append(name)
        self.lengths = sorted(set(map(len, self.spellings)), reverse=True)
        self.mentioned: list[str] = []

    def equations(self) -> Floats:
        rows = []
        for equation in filter(str.strip, re.split("[,;\n]", " ".join(self._tokens()))):
            try:
                sides = [
                    self._value(ast.parse(side.strip(), mode="eval").body)
                    for side in re.split("= =|=", equation)
                ]
            except (SyntaxError, RecursionError, MemoryError):
                raise self._error("is incomplete, or too long") from None
            rows += [self._sum(a, -b) for a, b in itertools.pairwise(sides)] or sides
        if not rows or not all(np.isfinite(row).all() for row in rows):
            raise self._error("divides by zero or overflows" if rows else "is empty")
        return np.vstack(rows)

    def _tokens(self) -> Iterator[str]:
        """Names hold brackets, commas and operators, so each is swapped for a plain one before parsing."""
        text, at = self.text, 0
        while at < len(text):
            if text[at].isspace():
                yield "\n" if text[at] == "\n" else ""
                at += 1
            elif found := self._name_at(at):
                yield f"c{len(self.mentioned)}"
                self.mentioned.append(found[0])
                at = found[1]
            elif number := _NUMBER.match(text, at):
                yield repr(float(number[0]))
                at = number.end()
            elif text[at] in "+-*/()=,;":
                yield text[at]
                at += 1
            elif text[at] in "<>!^":
                raise self._error(f"has {text[at]!r}, but only linear equations can be tested")
            else:
                word = _WORD.match(text, at)
                assert word is not None
                raise IwlsError(
                    f"The model has no coefficient or term {shorten(word[0])!r}. "
                    f"{suggestion(word[0], self.columns)}"
                )

    def _name_at(self, start: int) -> tuple[str, int] | None:
        """The longest name here, whatever its spaces and backticks, and where it ends."""
        text = self.text
        kept = (at for at in range(start, len(text)) if not _IGNORED.match(text[at]))
        places = list(itertools.islice(kept, max(self.lengths, default=0)))
        ahead = "".join([text[at] for at in places])
        for length in self.lengths:
            if length <= len(ahead) and (names := self.spellings.get(ahead[:length])):
                end = places[length - 1] + 1
                end += text.startswith("`", end)
                exact = [name for name in names if name == text[start:end]] or names
                number = text[start] != "`" and _NUMBER.fullmatch(text, start, end)
                if len(exact) == 1 and not number and not _MORE_NAME.match(text, end):
                    return exact[0], end
        return None

    def _value(self, node: ast.expr) -> Floats:
        match node:
            case ast.Constant(value=float(number)):
                return np.eye(1, self.width + 1, self.width) * number
            case ast.Name(id=name) if name.startswith("c"):
                columns = self.columns[self.mentioned[int(name[1:])]]
                return (np.array(columns)[:, None] == np.arange(self.width + 1)).astype(float)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return self._value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left=left, op=operator, right=right):
                return self._combine(self._value(left), operator, self._value(right))
        raise self._error("is incomplete, or has a number too large")

    def _combine(self, left: Floats, operator: ast.operator, right: Floats) -> Floats:
        if isinstance(operator, ast.Add | ast.Sub):
            return self._sum(left, right if isinstance(operator, ast.Add) else -right)
        if isinstance(operator, ast.Mult) and not left[:, :-1].any():
            left, right = right, left
        if right[:, :-1].any():
            raise self._error("is not linear in the coefficients")
        return np.asarray(left * right[0, -1] if isinstance(operator, ast.Mult) else left / right[0, -1])

    def _sum(self, left: Floats, right: Floats) -> Floats:
        if len(left) != len(right) and min(len(left), len(right)) > 1:
            raise self._error(f"pairs terms of {len(left)} and {len(right)} coefficients")
        return left + right

    def _error(self, fault: str) -> IwlsError:
        return IwlsError(f"The hypothesis {shorten(self.text)!r} {fault}. {_EXAMPLE}")

"""A formula's expressions in SQL, with NULL wherever R has NA.

A design does not record its columns' types, so each column is read as what its place calls for: a
number, a label or a truth.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
from sqlglot import exp

from iwls.data.columns import Factor, Label
from iwls.design import factors
from iwls.design.levels import label_text
from iwls.design.operations import as_number
from iwls.design.values import Learned
from iwls.formula import Binary, Call, Expr, Literal, Name, Unary
from iwls.sql.functions import FUNCTIONS, OPERATORS
from iwls.sql.nodes import (
    Sql,
    both,
    call,
    case,
    choice,
    compare,
    double,
    either,
    enclosed,
    is_null,
    label,
    minus,
    negated,
    node,
    over,
    when,
)

_JULIAN_DAY_OF_1970 = 2440587.5


class Translator:
    """Translates expressions for one dialect."""

    def __init__(self, learned: Learned, is_sqlite: bool, dates: Collection[str]) -> None:
        self.learned, self.is_sqlite, self.dates = learned, is_sqlite, dates

    def number(self, expr: Expr) -> Sql:
        """The value as a double."""
        if isinstance(expr, Name):
            return self._numeric_column(expr.name)
        if isinstance(expr, Literal) and isinstance(expr.value, bool | float):
            return node(float(expr.value))
        if _is_logical(expr):
            return choice(self.truth(expr), 1, 0)
        if isinstance(expr, Unary):
            return minus(0, self.number(expr.operand)) if expr.operator == "-" else self.number(expr.operand)
        if isinstance(expr, Binary):
            return OPERATORS[expr.operator](self.number(expr.left), self.number(expr.right))
        if not isinstance(expr, Call) or expr.function in ("cut", "factor", "relevel"):
            return double(self.label(expr))
        if expr.function == "ifelse":
            return choice(self.truth(expr.args[0]), *map(self.number, expr.args[1:]))
        state = self.learned.get(expr.key, {})
        if expr.function == "as.numeric" and state["levels"]:
            return self.switch(expr.args[0], state["levels"], range(1, len(state["levels"]) + 1))
        arguments = list(map(self.number, expr.args))
        if expr.function == "scale":
            return over(minus(arguments[0], state["center"]), state["scale"])
        if expr.function in ("I", "as.numeric"):
            return arguments[0]
        return FUNCTIONS[expr.function](*arguments, **dict(expr.keywords))

    def _numeric_column(self, name: str) -> Sql:
        column = _column(name)
        if name in self.dates:
            if self.is_sqlite:
                return minus(call("JULIANDAY", column), _JULIAN_DAY_OF_1970)
            return over(double(exp.TimeToUnix(this=column)), 86400)
        # SQLite would cast an empty cell or a word to 0. Others order NaN above all numbers.
        value = double(column)
        return when(
            compare(value, "==", column) if self.is_sqlite else compare(call("ABS", value), "<", 1e308), value
        )

    def label(self, expr: Expr, is_text: bool = False) -> Sql:
        """The value in its own type, which the caller may know to be text. A computed truth is 1 or 0."""
        if isinstance(expr, Name) and expr.name not in self.dates:
            return _column(expr.name)
        if isinstance(expr, Literal) and isinstance(expr.value, str):
            return label(expr.value)
        if not isinstance(expr, Call):
            return self.number(expr)
        if expr.function == "factor" and (levels := expr.option("levels")):
            labels = _alike(expr.option("labels", levels))
            return self.switch(expr.args[0], levels, labels)
        if expr.function in ("I", "factor", "relevel"):
            return self.label(expr.args[0], is_text)
        if expr.function == "cut":
            return self._cut(expr)
        if expr.function == "ifelse":
            only_columns = all(isinstance(arg, Name) for arg in expr.args[1:])
            branch: Callable[[Expr], Sql] = self.label if only_columns else self.number
            if is_text or _is_text(expr):
                branch = self._text
            return choice(self.truth(expr.args[0]), *map(branch, expr.args[1:]))
        return self.number(expr)

    def _text(self, expr: Expr) -> Sql:
        if isinstance(expr, Literal) and not isinstance(expr.value, tuple):
            return label(label_text(expr.value)) if expr.value == expr.value else exp.Null()
        value = self.label(expr, is_text=True)
        return value if _is_text(expr) else exp.Cast(this=value, to=exp.DataType.build("TEXT"))

    def _cut(self, expr: Call) -> Sql:
        breaks = sorted(
            self.learned[expr.key]["breaks"] if expr.key in self.learned else expr.option("breaks")
        )
        right, closed = expr.option("right", True), expr.option("include.lowest", False)
        # Each interval holds one of its ends, so cutting those gives the labels in order.
        found = factors.cut(expr, np.array(breaks[1:] if right else breaks[:-1]), self.learned)
        labels = [found.levels[code] for code in found.codes] if isinstance(found, Factor) else found.tolist()
        x = self.number(expr.args[0])
        below = ["<=" if right else "<"] * len(breaks)
        if closed:
            below[0 if right else -1] = "<" if right else "<="
        branches = zip(below, breaks, [exp.Null(), *_alike(labels)], strict=True)
        return case(
            (compare(x, operator, min(end, 1e308)), value)
            for operator, end, value in branches
            if end > -math.inf
        )

    def switch(self, expr: Expr, levels: Sequence[Label], values: Iterable[Sql]) -> Sql:
        """The value that goes with the expression's level; NULL for any other level."""
        is_text = any(isinstance(level, str) for level in levels)
        subject = self.label(expr, is_text)
        if not is_text and any(isinstance(level, float) and not level.is_integer() for level in levels):
            # Levels are numbers to 15 digits.
            near = (
                compare(call("ABS", minus(double(subject), level)), "<=", 5e-15 * abs(float(level)))
                for level in levels
            )
            return case(zip(near, values, strict=True))
        return case(zip((_level(level, subject) for level in levels), values, strict=True), subject=subject)

    def truth(self, expr: Expr) -> Sql:
        """The value as a condition, which is unknown where the value is missing."""
        if isinstance(expr, Call) and expr.function == "I":
            return self.truth(expr.args[0])
        if not _is_logical(expr):
            return compare(self.number(expr), "!=", 0)
        if isinstance(expr, Unary):
            return negated(self.truth(expr.operand))
        if isinstance(expr, Call):
            return self._is_missing(expr.args[0])
        assert isinstance(expr, Binary)
        if expr.operator in ("&", "|"):
            return (both if expr.operator == "&" else either)(self.truth(expr.left), self.truth(expr.right))
        return self._is_in(expr) if expr.operator == "%in%" else self._comparison(expr)

    def _is_missing(self, expr: Expr, is_text: bool = False) -> Sql:
        value = self.label(expr, is_text)
        if not isinstance(value, exp.Column):
            return is_null(value)
        spellings = [""] if self.is_sqlite else ["nan", "NaN"]
        return either(is_null(value), exp.In(this=self._text(expr), expressions=list(map(label, spellings))))

    def _is_in(self, expr: Binary) -> Sql:
        assert isinstance(expr.right, Literal) and isinstance(expr.right.value, tuple)
        known = [value for value in expr.right.value if value == value]
        is_text = _is_text(expr.left) or any(isinstance(value, str) for value in known)
        subject, missing = self.label(expr.left, is_text), self._is_missing(expr.left, is_text)
        if self._is_date(expr.left):
            known = [as_number(value, expr) for value in known]
        elif is_text:
            known = list(map(label_text, known))
        found = exp.In(this=enclosed(subject), expressions=[_level(value, subject) for value in known])
        found = found if known else compare(0, "==", 1)
        return either(missing, found) if len(known) < len(expr.right.value) else both(negated(missing), found)

    def _comparison(self, expr: Binary) -> Sql:
        sides = expr.left, expr.right
        is_equality = expr.operator in ("==", "!=") and not any(map(self._is_date, sides))
        if is_equality and any(map(_is_text, sides)):
            left, right = (
                self._text(side) if isinstance(side, Literal) else self.label(side, True) for side in sides
            )
        elif is_equality and all(isinstance(side, Name) for side in sides):
            left, right = map(self.label, sides)
        else:
            left, right = (
                as_number(side.value, expr) if isinstance(side, Literal) else self.number(side)
                for side in sides
            )
        return compare(left, expr.operator, right)

    def _is_date(self, expr: Expr) -> bool:
        return isinstance(expr, Name) and expr.name in self.dates


def _column(name: str) -> Sql:
    return exp.Column(this=exp.Identifier(this=name, quoted=True))


def _level(level: Label, subject: Sql) -> Sql:
    return label(int(level) if isinstance(level, bool) and not isinstance(subject, exp.Column) else level)


def _alike(labels: Sequence[Label]) -> list[Sql]:
    """The results of one CASE, in which truths are numbers."""
    return [_level(value, None) for value in labels]


def _is_logical(expr: Expr) -> bool:
    if isinstance(expr, Binary):
        return expr.operator not in OPERATORS
    return (isinstance(expr, Unary) and expr.operator == "!") or (
        isinstance(expr, Call) and expr.function == "is.na"
    )


def _is_text(expr: Expr) -> bool:
    """Whether the formula alone shows that the value is text."""
    if not isinstance(expr, Call):
        return isinstance(expr, Literal) and isinstance(expr.value, str)
    if expr.function == "ifelse":
        return any(map(_is_text, expr.args[1:]))
    if labels := expr.option("labels", expr.option("levels", ("",) if expr.function == "cut" else None)):
        return any(isinstance(value, str) for value in labels)
    return expr.function in ("I", "factor", "relevel") and _is_text(expr.args[0])

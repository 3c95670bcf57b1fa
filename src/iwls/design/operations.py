"""Operators and row-by-row functions, with R's treatment of missing values.

Constants arrive as arrays without dimensions, and NumPy spreads them over the rows.
"""

import datetime
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from iwls.basics import Floats, Mask
from iwls.data.columns import Column, Factor, Label, is_missing
from iwls.design.levels import as_factor, label_text, match, translate
from iwls.design.values import as_numbers, is_labels, logical
from iwls.errors import IwlsError
from iwls.formula import Binary, Call, Literal, Unary

_EPOCH = datetime.date(1970, 1, 1)


def _power(x: Floats, y: Floats) -> Any:
    """Small whole powers by multiplication, which is many times faster."""
    if y.ndim or y not in (2, 3, 4):
        return np.power(x, y)
    square = np.square(x)
    if y == 2:
        return square
    return square * (x if y == 3 else square)


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": _power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def _log(x: Floats, base: float | None = None) -> Any:
    if base is None:
        return np.log(x)
    if base == 10:
        return np.log10(x)
    return np.log2(x) if base == 2 else np.log(x) / np.log(base)


def _round(x: Floats, digits: float = 0) -> Any:
    """R picks the nearer of the two candidates as doubles, so 0.15 rounds to 0.1; ties go to the even."""
    if digits == 0:
        return np.rint(x)
    size, power = np.abs(x), 10.0**digits
    whole = np.floor(size * power)
    down, up = whole / power, np.ceil(size * power) / power
    goes_down = (size - down < up - size) | ((size - down == up - size) & (whole % 2 == 0))
    return np.where(whole < 1e15, np.copysign(np.where(goes_down, down, up), x), x)


NUMERIC_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for name in "log1p log2 log10 exp expm1 sqrt abs sign sin cos tan tanh floor trunc".split()  # noqa: SIM905
    },
    "ceiling": np.ceil,
    "log": _log,
    "round": _round,
    "pmin": lambda *columns: reduce(np.minimum, columns),
    "pmax": lambda *columns: reduce(np.maximum, columns),
}


def literal(expr: Literal) -> Column:
    if isinstance(expr.value, bool):
        return logical(np.array(expr.value))
    if isinstance(expr.value, str):
        return Factor(np.array(0, np.int8), (expr.value,), "text")
    return np.array(expr.value, np.float64)


def unary(expr: Unary, operand: Column) -> Column:
    x = as_numbers(operand, expr.operand)
    if expr.operator == "!":
        return logical(x == 0, np.isnan(x))
    return -x if expr.operator == "-" else x


def binary(expr: Binary, left: Column, right: Column) -> Column:
    if expr.operator in _COMPARISONS:
        return _compare(expr, left, right)
    x, y = as_numbers(left, expr.left), as_numbers(right, expr.right)
    if expr.operator in _ARITHMETIC:
        return _ARITHMETIC[expr.operator](x, y)
    # One side can settle the answer even though the other is missing.
    absent = np.isnan(x) | np.isnan(y)
    if expr.operator == "&":
        truth = (x != 0) & (y != 0)
        return logical(truth, absent & truth)
    truth = (np.abs(x) > 0) | (np.abs(y) > 0)
    return logical(truth, absent & ~truth)


def _compare(expr: Binary, left: Column, right: Column) -> Factor:
    absent = is_missing(left) | is_missing(right)
    if isinstance(expr.left, Literal) and not isinstance(right, Factor):
        left = np.array(as_number(expr.left.value, expr))
    if isinstance(expr.right, Literal) and not isinstance(left, Factor):
        right = np.array(as_number(expr.right.value, expr))
    if not (is_labels(left) or is_labels(right)) or absent.all():
        x, y = (np.array(np.nan) if is_labels(c) else as_numbers(c, expr) for c in (left, right))
        return logical(_COMPARISONS[expr.operator](x, y), absent)
    if expr.operator not in ("==", "!="):
        raise IwlsError(
            f"{expr.text} puts labels in order, but they can only be equal or not. "
            'List the ones you mean, as in x %in% c("a", "b").'
        )
    first, second = _labels(left), _labels(right)
    same: Mask = translate(first.codes, match(first.levels, second.levels)) == second.codes
    return logical(same if expr.operator == "==" else ~same, absent)


def _labels(column: Column) -> Factor:
    if isinstance(column, Factor):
        return column
    factor = as_factor(np.ravel(column))
    return Factor(factor.codes.reshape(np.shape(column)), factor.levels, "number")


def as_number(value: Any, expr: Binary) -> float:
    """A constant that is compared with numbers: a number, perhaps in quotes, or a date."""
    try:
        return float(value)
    except ValueError:
        try:
            return float((datetime.date.fromisoformat(value) - _EPOCH).days)
        except ValueError:
            raise IwlsError(
                f"{expr.text} compares numbers with the text {value!r}. "
                'Give a number, or a date such as "2020-01-31".'
            ) from None


def is_in(expr: Binary, column: Column, choices: tuple[Label, ...]) -> Factor:
    """`%in%`, which in R is never missing."""
    known = [choice for choice in choices if choice == choice]
    if isinstance(column, Factor):
        found = translate(column.codes, match(column.levels, known)) >= 0
    else:
        found = np.isin(column, [as_number(choice, expr) for choice in known])
    return logical(found | is_missing(column) if len(known) < len(choices) else found)


def if_else(call: Call, test: Column, yes: Column, no: Column) -> Column:
    condition = as_numbers(test, call.args[0])
    chosen, absent = condition != 0, np.isnan(condition)
    if is_labels(yes) or is_labels(no):
        first, second = _labels(yes), _labels(no)
        is_text = any(isinstance(label, str) for label in first.levels + second.levels)
        labels = [label_text(label) if is_text else label for label in first.levels + second.levels]
        levels = tuple(dict.fromkeys(labels))
        places, split = match(labels, levels), len(first.levels)
        codes = np.where(
            chosen, translate(first.codes, places[:split]), translate(second.codes, places[split:])
        )
        return Factor(np.where(absent, -1, codes), levels, "text" if is_text else "number")
    values = np.where(absent, np.nan, np.where(chosen, as_numbers(yes, call), as_numbers(no, call)))
    # R's bare NA is a logical too.
    is_logical = [
        isinstance(branch, Factor) or (branch.ndim == 0 and np.isnan(branch)) for branch in (yes, no)
    ]
    return logical(values == 1, np.isnan(values)) if all(is_logical) else values

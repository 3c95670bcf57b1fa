"""What an expression can be on a piece of rows, and the conversions between those kinds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from iwls.basics import Floats, Mask
from iwls.data.columns import Column, Factor
from iwls.design.levels import label_text
from iwls.errors import IwlsError
from iwls.formula import Expr

State = dict[str, Any]
Learned = dict[str, State]
"""What calls such as `bs(x, df=5)` learned from the data, by `Expr.key`. It is plain JSON."""


@dataclass(frozen=True, eq=False)
class Basis:
    """Several numeric columns made from one, as the rows of a matrix."""

    matrix: Floats
    suffixes: tuple[str, ...]


Value = Floats | Basis | Factor


def logical(truth: Mask, absent: Mask | None = None) -> Factor:
    """True and false, and missing where `absent` says so."""
    codes = np.asarray(truth).view(np.int8)
    if absent is not None and absent.any():
        codes = np.where(absent, np.int8(-1), codes)
    return Factor(codes, (False, True), "logical")


def is_labels(column: Column) -> bool:
    """Whether the column holds labels other than true and false."""
    return isinstance(column, Factor) and column.kind != "logical"


def as_column(value: Value, expr: Expr) -> Column:
    if isinstance(value, Basis):
        raise IwlsError(
            f"{expr.text} makes several columns, so it can only be a term or part of an interaction."
        )
    return value


def as_numbers(value: Value, expr: Expr) -> Floats:
    """The value as numbers; logicals are 0 and 1."""
    column = as_column(value, expr)
    if not isinstance(column, Factor):
        return column
    if column.kind == "logical":
        return np.array([0.0, 1.0, np.nan]).take(column.codes)
    if not column.levels:  # A column with no values at all has no type to object to.
        return np.full(np.shape(column.codes), np.nan)
    raise IwlsError(
        f"{expr.text} holds labels such as {label_text(column.levels[0])!r}, where numbers are needed. "
        "Use a numeric column, or a comparison with one label."
    )


def finite(values: Floats, expr: Expr, user: Expr) -> Floats:
    """The values of `expr`, provided that none is infinite, which `user` could not work with."""
    if np.isinf(values).any():
        raise IwlsError(
            f"{expr.text} has an infinite value, which {user.text} cannot use. Correct or remove it."
        )
    return values

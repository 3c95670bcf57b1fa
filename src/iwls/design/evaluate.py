"""Expressions evaluated on one piece of rows."""

from dataclasses import replace

import numpy as np

from iwls.basics import Floats, Mask
from iwls.data.columns import Column, Factor, Piece, is_missing
from iwls.design import bases, factors, operations
from iwls.design.values import Basis, Learned, Value, as_column, as_numbers, finite, logical
from iwls.errors import IwlsError
from iwls.formula import Binary, Call, Expr, Literal, Name, Unary

_BASES = ("poly", "bs", "ns")
_FACTOR_FUNCTIONS = {
    "factor": factors.factor,
    "relevel": factors.relevel,
    "cut": factors.cut,
    "as.numeric": factors.as_numeric,
}


def evaluate(expr: Expr, piece: Piece, learned: Learned) -> Value:
    """The expression's value for each row. It may share memory with the piece."""
    if type(expr) is Name:
        return piece.columns[expr.name]
    value = _value(expr, piece, learned)
    if isinstance(value, Factor) and value.codes.ndim == 0:
        return replace(value, codes=np.full(piece.size, value.codes))
    if not isinstance(value, Factor | Basis) and value.ndim == 0:
        return np.full(piece.size, value)
    return value


def numbers(expr: Expr, piece: Piece, learned: Learned) -> Floats:
    """The value of an expression that must be one column of numbers or logicals."""
    return as_numbers(evaluate(expr, piece, learned), expr)


def missing(expr: Expr, piece: Piece, learned: Learned) -> Mask | None:
    """The rows in which the value is missing, or None if there are none."""
    while isinstance(expr, Call) and expr.function in (*_BASES, "I"):
        expr = expr.args[0]
    absent = is_missing(as_column(evaluate(expr, piece, learned), expr))
    return absent if absent.any() else None


def _value(expr: Expr, piece: Piece, learned: Learned) -> Value:
    """Like `evaluate`, but a constant stays a single value."""
    if isinstance(expr, Name):
        return piece.columns[expr.name]
    if isinstance(expr, Literal):
        return operations.literal(expr)
    if isinstance(expr, Call):
        return _call(expr, piece, learned)
    if isinstance(expr, Unary):
        return operations.unary(expr, _column(expr.operand, piece, learned))
    assert isinstance(expr, Binary)
    left = _column(expr.left, piece, learned)
    if isinstance(expr.right, Literal) and isinstance(expr.right.value, tuple):
        return operations.is_in(expr, left, expr.right.value)
    return operations.binary(expr, left, _column(expr.right, piece, learned))


def _column(expr: Expr, piece: Piece, learned: Learned) -> Column:
    return as_column(_value(expr, piece, learned), expr)


def _call(call: Call, piece: Piece, learned: Learned) -> Value:
    function, first = call.function, call.args[0]
    if function == "I":
        return _value(first, piece, learned)
    if function in operations.NUMERIC_FUNCTIONS:
        args = [as_numbers(_value(arg, piece, learned), arg) for arg in call.args]
        return np.asarray(operations.NUMERIC_FUNCTIONS[function](*args, **dict(call.keywords)))
    if function == "ifelse":
        return operations.if_else(call, *[_column(arg, piece, learned) for arg in call.args])
    if function == "is.na":
        return logical(is_missing(_column(first, piece, learned)))
    if function in _FACTOR_FUNCTIONS:
        return _FACTOR_FUNCTIONS[function](call, as_column(evaluate(first, piece, learned), first), learned)
    if function in (*_BASES, "scale"):
        return _transform(call, finite(numbers(first, piece, learned), first, call), learned)
    raise IwlsError(f"{call.text} can only be the whole response of a binomial model.")


def _transform(call: Call, x: Floats, learned: Learned) -> Value:
    if call.option("raw"):
        return bases.raw_polynomial(x, int(call.option("degree", 1)))
    state = learned[call.key]
    if call.function == "scale":
        return (x - float(state["center"])) / float(state["scale"])
    if call.function == "poly":
        return bases.polynomial(x, state)
    degree, intercept = int(call.option("degree", 3)), call.option("intercept", False)
    return bases.spline(x, state, degree, intercept, natural=call.function == "ns")

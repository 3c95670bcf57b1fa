"""Derivatives of a formula's expressions with respect to a data column.

They follow the chain rule, so no step is taken that could leave a function's domain or depend on the
column's units. A step function has slope zero, and a kink the mean of its two slopes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from iwls.basics import Floats
from iwls.data.columns import Piece
from iwls.design.evaluate import evaluate, numbers
from iwls.design.values import Basis, Learned
from iwls.formula import Binary, Call, Expr, Name, Unary, columns_of

_STEP_FUNCTIONS = ("sign", "floor", "ceiling", "trunc", "round", "is.na", "factor", "relevel", "cut")
_SMOOTH_OPERATORS = ("+", "-", "*", "/", "^", "%%")
_SLOPES: dict[str, Callable[[Floats], Any]] = {
    "as.numeric": lambda x: 1.0,
    "log": lambda x: 1 / x,
    "log1p": lambda x: 1 / (1 + x),
    "log2": lambda x: 1 / (x * math.log(2)),
    "log10": lambda x: 1 / (x * math.log(10)),
    "exp": np.exp,
    "expm1": np.exp,
    "sqrt": lambda x: 0.5 / np.sqrt(np.abs(x)),
    "abs": np.sign,
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
    "tan": lambda x: np.cos(x) ** -2,
    "tanh": lambda x: np.cosh(x) ** -2,
}


def has_slope(expr: Expr, column: str) -> bool:
    """Whether the expression changes with a numeric column other than by jumps."""
    if isinstance(expr, Name):
        return expr.name == column
    if isinstance(expr, Call):
        inputs = () if expr.function in _STEP_FUNCTIONS else expr.args[expr.function == "ifelse" :]
    elif isinstance(expr, Binary):
        inputs = expr.children if expr.operator in _SMOOTH_OPERATORS else ()
    else:
        inputs = expr.children if isinstance(expr, Unary) and expr.operator != "!" else ()
    return any(has_slope(child, column) for child in inputs)


@dataclass(frozen=True, eq=False)
class Derivatives:
    """Derivatives in the rows of one piece."""

    column: str
    piece: Piece
    learned: Learned

    def of(self, expr: Expr) -> Floats:
        """A value for each row, or for a basis a matrix of them."""
        if self.column not in columns_of(expr) or not has_slope(expr, self.column):
            return np.zeros(self.piece.size)
        if isinstance(expr, Name):
            return np.ones(self.piece.size)
        if isinstance(expr, Unary):
            return self.of(expr.operand) * (-1 if expr.operator == "-" else 1)
        if isinstance(expr, Binary):
            return self._binary(expr)
        assert isinstance(expr, Call)
        return self._call(expr)

    def _value(self, expr: Expr) -> Floats:
        return numbers(expr, self.piece, self.learned)

    def _binary(self, expr: Binary) -> Floats:
        x, y = self._value(expr.left), self._value(expr.right)
        partials: dict[str, Callable[[], tuple[Any, Any]]] = {
            "+": lambda: (1.0, 1.0),
            "-": lambda: (1.0, -1.0),
            "*": lambda: (y, x),
            "/": lambda: (1 / y, -x / y / y),
            "^": lambda: (_times(y, x ** (y - 1)), _times(x**y, np.log(x))),
            "%%": lambda: (1.0, -np.floor(x / y)),
        }
        left, right = partials[expr.operator]()
        return _times(left, self.of(expr.left)) + _times(right, self.of(expr.right))

    def _call(self, call: Call) -> Floats:
        if call.function == "ifelse":
            return np.where(self._value(call.args[0]) != 0, self.of(call.args[1]), self.of(call.args[2]))
        if call.function in ("pmin", "pmax"):
            result = self._value(call)
            tied = [np.where(self._value(arg) == result, self.of(arg), np.nan) for arg in call.args]
            return np.asarray(np.fmin.reduce(tied) + np.fmax.reduce(tied)) / 2
        if call.function == "I":
            return self.of(call.args[0])
        return _times(self._outer(call, self._value(call.args[0])), self.of(call.args[0]))

    def _outer(self, call: Call, x: Floats) -> Any:
        if call.function in _SLOPES:
            return _SLOPES[call.function](x) / math.log(call.option("base", math.e))
        if call.option("raw"):
            powers = np.arange(1, int(call.option("degree", 1)) + 1)[:, None]
            return powers * x ** (powers - 1)
        state = self.learned[call.key]
        return 1 / float(state["scale"]) if call.function == "scale" else _basis_slopes(call, state, x)


def _times(left: Any, right: Any) -> Floats:
    """A product in which zero wins over an infinite or undefined factor, as in x * sqrt(x) at 0."""
    return np.where((left == 0) | (right == 0), 0.0, left * right)


def _basis_slopes(call: Call, state: dict[str, Any], x: Floats) -> Floats:
    """Bases are polynomials defined everywhere, so a central difference on their own scale is safe."""
    if call.function == "poly":
        reach = np.maximum(state["scale"], np.abs(x - state["center"]))
    else:
        knots = np.unique([*state["knots"], *state["boundary"]])
        after = np.clip(np.searchsorted(knots, x), 1, len(knots) - 1)
        nearest = np.minimum(np.abs(x - knots[after - 1]), np.abs(x - knots[after]))
        reach = np.maximum(nearest, np.diff(knots).min())
    step = np.maximum(3e-6 * reach, np.spacing(np.abs(x)))
    plain, ends = replace(call, args=(Name("x"),)), (x - step, x + step)
    low, high = (evaluate(plain, Piece({"x": end}, len(x)), {plain.key: state}) for end in ends)
    assert isinstance(low, Basis) and isinstance(high, Basis)
    return np.asarray((high.matrix - low.matrix) / (ends[1] - ends[0]))

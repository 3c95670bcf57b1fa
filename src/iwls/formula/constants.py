"""The values of constant arguments, such as `c(0, 18, Inf)`, `seq(20, 80, 5)` or `1/3`."""

import math
import operator
from collections.abc import Callable

from iwls.formula.expressions import Constant, Scalar
from iwls.formula.limits import MOST_DEPTH, MOST_VALUES
from iwls.formula.names import CONSTANTS
from iwls.formula.signatures import r_name
from iwls.formula.syntax import Node, error_at

_BINARY: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}
_UNARY: dict[str, Callable[..., float]] = {
    "+": operator.pos,
    "-": operator.neg,
    "log": math.log,
    "exp": math.exp,
    "sqrt": math.sqrt,
}


def constant(text: str, node: Node, depth: int = 0) -> Constant:
    """The value of a tree that may not depend on the data."""
    node = node.bare()
    if node.kind == "number":
        return float(node.value.removesuffix("L"))
    if node.kind == "string":
        return node.value
    if node.kind == "name" and node.value in CONSTANTS:
        return CONSTANTS[node.value]
    if node.children and depth < MOST_DEPTH:
        if (node.kind, node.value) in (("call", "seq"), ("binary", ":")):
            return _sequence(text, node, depth)
        values = [constant(text, child, depth + 1) for child in node.children]
        if node.kind == "call" and node.value == "c":
            return _limited(text, node, [item for value in values for item in as_list(value)])
        function = (_BINARY if node.kind == "binary" else _UNARY).get(r_name(node.value))
        if function and node.kind != "keyword":
            try:
                return _calculate(function, values)
            except (ArithmeticError, TypeError, ValueError):
                raise error_at(text, node, "This constant cannot be calculated.") from None
    message = 'Expected a constant here: a number, "text" in quotes, TRUE, FALSE or a list such as c(1, 2).'
    raise error_at(text, node, message)


def as_list(value: Constant) -> tuple[Scalar, ...]:
    """A list as it is, and a single value as a list of one."""
    return value if isinstance(value, tuple) else (value,)


def _calculate(function: Callable[..., float], values: list[Constant]) -> Constant:
    for position, value in enumerate(values):
        if isinstance(value, str):
            raise TypeError
        if isinstance(value, tuple):
            before, after = values[:position], values[position + 1 :]
            if any(isinstance(other, tuple) for other in after):
                raise TypeError
            return tuple(float(_calculate(function, [*before, item, *after])) for item in value)  # type: ignore[arg-type]
    return float(function(*values))


def _sequence(text: str, node: Node, depth: int) -> tuple[Scalar, ...]:
    given = {
        child.value: constant(text, child.children[0], depth + 1)
        for child in node.children
        if child.kind == "keyword"
    }
    unnamed = [constant(text, child, depth + 1) for child in node.children if child.kind != "keyword"]
    given.update(zip([name for name in ("from", "to", "by") if name not in given], unnamed, strict=False))
    numbers = {name: x for name, x in given.items() if isinstance(x, float) and math.isfinite(x)}
    if len(numbers) == len(node.children) and numbers.keys() - {"by", "length.out"} == {"from", "to"}:
        start, span = numbers["from"], numbers["to"] - numbers["from"]
        step = numbers.get("by", math.copysign(1, span))
        if "by" not in numbers and numbers.get("length.out", 0) > 1:
            step = span / (math.ceil(numbers["length.out"]) - 1)
        if len(numbers) < 4 and step and span / step >= 0:
            count = int(min(span / step + 1e-10, MOST_VALUES)) + 1
            within = min if step > 0 else max
            return _limited(text, node, [within(start + i * step, numbers["to"]) for i in range(count)])
    raise error_at(text, node, "Write a sequence as 1:5, seq(0, 100, by=10) or seq(0, 1, length.out=5).")


def _limited(text: str, node: Node, values: list[Scalar]) -> tuple[Scalar, ...]:
    if len(values) > MOST_VALUES:
        raise error_at(text, node, f"This list is too long: the limit is {MOST_VALUES:,} values.")
    return tuple(values)

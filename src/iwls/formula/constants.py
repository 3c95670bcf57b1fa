"""The values of constant arguments, such as `c(0, 18, Inf)`, `seq(20, 80, 5)` or `1/3`."""

import math
import operator
from collections.abc import Callable
from typing import Any

from iwls.formula.expressions import Constant, Scalar
from iwls.formula.limits import MOST_DEPTH, MOST_EXPANSION_STEPS, MOST_VALUES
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
_SEQUENCE_FORMS = ({"from", "to"}, {"from", "to", "by"}, {"from", "to", "length.out"})


class Constants:
    """Calculates the constants of one text."""

    def __init__(self, text: str) -> None:
        self.text, self.made = text, 0

    def value(self, node: Node, depth: int = 0) -> Constant:
        """The value of a tree that may not depend on the data."""
        node = node.bare()
        if node.kind == "number":
            return node.number()
        if node.kind == "string":
            return node.value
        if node.kind == "name" and node.value in CONSTANTS:
            return CONSTANTS[node.value]
        value = self._compound(node, depth + 1) if node.children and depth < MOST_DEPTH else None
        if value is None:
            message = 'Expected a constant here: a number, "text" in quotes, TRUE, FALSE or a list c(1, 2).'
            raise error_at(self.text, node, message)
        self.made += len(as_list(value))
        if len(as_list(value)) > MOST_VALUES or self.made > MOST_EXPANSION_STEPS:
            limits = f"{MOST_VALUES:,} values in one and {MOST_EXPANSION_STEPS:,} in all"
            raise error_at(self.text, node, f"The formula's lists are too long: the limits are {limits}.")
        return value

    def _compound(self, node: Node, depth: int) -> Constant | None:
        if (node.kind, node.value) in (("call", "seq"), ("binary", ":")):
            return self._sequence(node, depth)
        values = [self.value(child, depth) for child in node.children]
        if node.kind == "call" and node.value == "c":
            return tuple(item for value in values for item in as_list(value))
        function = (_BINARY if node.kind == "binary" else _UNARY).get(r_name(node.value))
        if function is None or node.kind == "keyword":
            return None
        try:
            return _calculate(function, values)
        except (ArithmeticError, TypeError, ValueError):
            raise error_at(self.text, node, "This constant cannot be calculated.") from None

    def _sequence(self, node: Node, depth: int) -> tuple[float, ...]:
        given = {c.value: self.value(c.children[0], depth) for c in node.children if c.kind == "keyword"}
        unnamed = [self.value(child, depth) for child in node.children if child.kind != "keyword"]
        given.update(zip([name for name in ("from", "to", "by") if name not in given], unnamed, strict=False))
        numbers = {name: x for name, x in given.items() if isinstance(x, float) and math.isfinite(x)}
        if len(numbers) == len(node.children) and set(numbers) in _SEQUENCE_FORMS:
            start, end = numbers["from"], numbers["to"]
            step = numbers.get("by", math.copysign(1, end - start))
            if "length.out" in numbers:
                gaps = math.ceil(numbers["length.out"]) - 1
                step = (end - start) / gaps if gaps > 0 else 0
            if step and (steps := (end - start) / step) >= 0:
                count = int(min(steps + 1e-10, MOST_VALUES)) + 1
                within = min if step > 0 else max
                return tuple(within(start + i * step, end) for i in range(count))
        message = "Write a sequence as 1:5, seq(0, 100, by=10) or seq(0, 1, length.out=5)."
        raise error_at(self.text, node, message)


def as_list(value: Constant) -> tuple[Scalar, ...]:
    """A list as it is, and a single value as a list of one."""
    return value if isinstance(value, tuple) else (value,)


def _calculate(function: Callable[..., float], values: list[Any]) -> Constant:
    """Apply the function to numbers, of which one argument may be a list."""
    lists = [value for value in values if isinstance(value, tuple)]
    if len(lists) > 1 or any(isinstance(item, str) for value in values for item in as_list(value)):
        raise TypeError
    if not lists:
        return float(function(*values))
    return tuple(float(function(*[item if v is lists[0] else v for v in values])) for item in lists[0])

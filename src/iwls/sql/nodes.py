"""Small builders of SQLGlot trees. All numbers are doubles, so nothing divides as an integer.

Trees may share nodes: SQLGlot copies the whole before it writes it.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from sqlglot import exp

from iwls.data.columns import Label

Sql = Any
"""A node. Builders also take a plain number in its place."""

_LONGEST_CHAIN = 12


def node(value: Sql) -> Sql:
    if not isinstance(value, int | float):
        return value
    if math.isnan(value):
        return double(exp.Null())
    if math.isinf(value):
        return double(exp.Literal.string("Infinity" if value > 0 else "-Infinity"))
    # Without an exponent, many databases would read a decimal of limited digits.
    text = repr(abs(float(value)))
    literal = exp.Literal(this=text if "e" in text else text.removesuffix(".0") + "e0", is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def label(value: Label) -> Sql:
    """A level, as a database would hold it."""
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if isinstance(value, str):
        return exp.Literal.string(value)
    return exp.Literal.number(int(value)) if abs(value) < 1e18 and value == int(value) else node(value)


def double(value: Sql) -> Sql:
    return exp.Cast(this=value, to=exp.DataType.build("DOUBLE"))


def enclosed(value: Sql) -> Sql:
    value = node(value)
    is_operation = isinstance(value, exp.Binary | exp.Not | exp.In) and not isinstance(value, exp.Func)
    return exp.Paren(this=value) if is_operation or isinstance(value, exp.Connector) else value


def binary(kind: Any, left: Sql, right: Sql) -> Sql:
    return kind(this=enclosed(left), expression=enclosed(right))


def plus(*terms: Sql) -> Sql:
    """A sum, bracketed in groups so that its depth grows only with the logarithm of its length."""
    if len(terms) > _LONGEST_CHAIN:
        step = max(-(-len(terms) // _LONGEST_CHAIN), _LONGEST_CHAIN)
        return plus(*(plus(*terms[at : at + step]) for at in range(0, len(terms), step)))
    if len(terms) == 1:
        return node(terms[0])
    parts = [term if isinstance(term, exp.Mul) else enclosed(term) for term in terms or (0,)]
    return reduce(lambda left, right: exp.Add(this=left, expression=right), parts)


def minus(left: Sql, right: Sql) -> Sql:
    return binary(exp.Sub, left, right)


def times(left: Sql, right: Sql) -> Sql:
    return binary(exp.Mul, left, right)


def over(left: Sql, right: Sql) -> Sql:
    """NULL where the divisor is zero."""
    if not (isinstance(right, int | float) and right):
        right = exp.Nullif(this=node(right), expression=node(0))
    return exp.Div(this=enclosed(left), expression=enclosed(right), typed=True)


def compare(left: Sql, operator: str, right: Sql) -> Sql:
    kinds = {"==": exp.EQ, "!=": exp.NEQ, "<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE}
    return binary(kinds[operator], left, right)


def both(*conditions: Sql) -> Sql:
    return reduce(lambda left, right: exp.And(this=left, expression=right), map(enclosed, conditions))


def either(*conditions: Sql) -> Sql:
    return reduce(lambda left, right: exp.Or(this=left, expression=right), map(enclosed, conditions))


def negated(condition: Sql) -> Sql:
    return exp.Not(this=enclosed(condition))


def is_null(value: Sql) -> Sql:
    return binary(exp.Is, value, exp.Null())


def case(branches: Iterable[tuple[Sql, Sql]], default: Sql = None, subject: Sql = None) -> Sql:
    """The first branch whose condition holds, or whose value the subject has; else the default or NULL."""
    ifs = [exp.If(this=when, true=node(then)) for when, then in branches]
    return exp.Case(this=subject, ifs=ifs, default=node(default))


def when(condition: Sql, value: Sql) -> Sql:
    return case([(condition, value)])


def choice(condition: Sql, yes: Sql, no: Sql) -> Sql:
    """NULL where the condition is."""
    return case([(condition, yes), (negated(condition), no)])


def call(function: str, *arguments: Sql) -> Sql:
    """A function by its usual name, which SQLGlot turns into the dialect's where it knows one."""
    kinds = {
        "ABS": exp.Abs,
        "CEIL": exp.Ceil,
        "EXP": exp.Exp,
        "FLOOR": exp.Floor,
        "LN": exp.Ln,
        "SQRT": exp.Sqrt,
    }
    if function in kinds:
        return kinds[function](this=node(arguments[0]))
    return exp.Anonymous(this=function, expressions=list(map(node, arguments)))


def horner(coefficients: Sequence[Sql], x: Sql) -> Sql:
    """A polynomial, given its constant first."""
    return reduce(lambda total, coefficient: plus(times(total, x), coefficient), reversed(coefficients))

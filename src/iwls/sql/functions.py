"""Numeric functions and inverse links in SQL. Outside its domain each gives NULL, never an error."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from sqlglot import exp

from iwls.sql.nodes import (
    Sql,
    both,
    call,
    case,
    choice,
    compare,
    double,
    either,
    horner,
    minus,
    node,
    over,
    plus,
    times,
    when,
)

_TAIL_DEGREE, _TAIL_PIVOT = 18, 4.0


def log(x: Sql, base: float | None = None) -> Sql:
    natural = when(compare(x, ">", 0), call("LN", x))
    if base is None:
        return natural
    # At a whole power the ratio may fall just short, which matters under floor().
    ratio = over(natural, math.log(base))
    whole = call("FLOOR", plus(ratio, 0.5))
    return case([(compare(exp.Pow(this=node(base), expression=whole), "==", x), whole)], ratio)


def _sqrt(x: Sql) -> Sql:
    return when(compare(x, ">=", 0), call("SQRT", x))


def power(x: Sql, y: Sql) -> Sql:
    value = exp.Pow(this=x, expression=y)
    if isinstance(y, exp.Literal) and float(y.this).is_integer():
        return value
    whole = both(compare(x, "<", 0), compare(y, "==", call("FLOOR", y)))
    return when(either(compare(x, ">", 0), both(compare(x, "==", 0), compare(y, ">=", 0)), whole), value)


def _sign(x: Sql) -> Sql:
    return double(call("SIGN", x))


def _round(x: Sql, digits: float = 0) -> Sql:
    """R's rule: the nearer candidate, and of two equally near the even one."""
    size, unit = call("ABS", x), 10.0**digits
    whole = call("FLOOR", times(size, unit))
    down, up = over(whole, unit), over(call("CEIL", times(size, unit)), unit)
    excess = minus(minus(size, down), minus(up, size))
    is_even = compare(whole, "==", times(2, call("FLOOR", over(whole, 2))))
    goes_down = either(compare(excess, "<", 0), both(compare(excess, "==", 0), is_even))
    return times(_sign(x), case([(goes_down, down)], up))


def _extreme(operator: str, *values: Sql) -> Sql:
    """LEAST and GREATEST skip NULL in some databases, so the values are compared one by one."""
    if len(values) > 8:
        return _extreme(operator, _extreme(operator, *values[::2]), _extreme(operator, *values[1::2]))
    others = [values[:at] + values[at + 1 :] or values for at in range(len(values))]
    return case(
        (both(*(compare(x, operator, y) for y in rest)), x) for x, rest in zip(values, others, strict=True)
    )


def _expm1(x: Sql) -> Sql:
    series = times(x, horner([1, 1 / 2, 1 / 6], x))
    return case([(compare(call("ABS", x), "<", 1e-4), series)], minus(call("EXP", x), 1))


def _log1p(x: Sql) -> Sql:
    series = times(x, horner([1, -1 / 2, 1 / 3], x))
    return case([(compare(call("ABS", x), "<", 1e-4), series)], log(plus(1, x)))


def _quotient(x: Sql, y: Sql) -> Sql:
    return call("FLOOR", over(x, y))


FUNCTIONS: dict[str, Callable[..., Sql]] = {
    **{name: partial(call, name.upper()) for name in ("abs", "cos", "exp", "floor", "sin", "tan", "tanh")},
    "ceiling": partial(call, "CEIL"),
    "expm1": _expm1,
    "log": log,
    "log10": partial(log, base=10),
    "log1p": _log1p,
    "log2": partial(log, base=2),
    "pmax": partial(_extreme, ">="),
    "pmin": partial(_extreme, "<="),
    "round": _round,
    "sign": _sign,
    "sqrt": _sqrt,
    "trunc": lambda x: times(_sign(x), call("FLOOR", call("ABS", x))),
}

OPERATORS: dict[str, Callable[[Sql, Sql], Sql]] = {
    "+": plus,
    "-": minus,
    "*": times,
    "/": over,
    "^": power,
    "%/%": _quotient,
    "%%": lambda x, y: minus(x, times(y, _quotient(x, y))),
}


@cache
def _tail_polynomial() -> list[float]:
    """P in: normal tail beyond z = exp(P(u) - z²/2) / (z + pivot), for u = (z - pivot) / (z + pivot)."""
    from scipy.special import erfcx

    def exact(u: Sql) -> Sql:
        z = _TAIL_PIVOT * (1 + u) / (1 - u)
        return np.log(erfcx(z / math.sqrt(2)) / 2 * (z + _TAIL_PIVOT))

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(exact, _TAIL_DEGREE)).tolist()


def _normal_cdf(eta: Sql) -> Sql:
    """Few databases have one. This keeps its relative accuracy far into the lower tail."""
    shifted = plus(call("ABS", eta), _TAIL_PIVOT)
    smooth = horner(_tail_polynomial(), minus(1, over(2 * _TAIL_PIVOT, shifted)))
    tail = over(call("EXP", minus(smooth, over(power(eta, node(2)), 2))), shifted)
    is_low = compare(eta, "<", 0)
    return plus(choice(is_low, 0, 1), times(choice(is_low, 1, -1), tail))


INVERSE_LINKS: dict[str, Callable[[Sql], Sql]] = {
    "identity": node,
    "log": partial(call, "EXP"),
    "logit": lambda eta: over(1, plus(1, call("EXP", minus(0, eta)))),
    "probit": _normal_cdf,
    "cloglog": lambda eta: minus(0, _expm1(minus(0, call("EXP", eta)))),
    "cauchit": lambda eta: over(call("ATAN2", 1, minus(0, eta)), math.pi),
    "inverse": partial(over, 1),
    "inverse_squared": lambda eta: over(1, _sqrt(eta)),
    "sqrt": lambda eta: power(eta, node(2)),
}

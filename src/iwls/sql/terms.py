"""A model's columns times a vector of coefficients, in SQL."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import polynomial

from iwls.basics import Floats
from iwls.design import bases
from iwls.design.spec import Design, Part
from iwls.formula import Call, Expr
from iwls.sql.expressions import Translator
from iwls.sql.nodes import Sql, case, compare, horner, minus, over, times


def products(design: Design, translator: Translator, coef: Floats, skip_zeros: bool = False) -> list[Sql]:
    """An expression for each term. One with only zeros still carries its variables' NULLs, unless skipped."""
    found: list[Sql] = [float(coef[0])] if design.formula.intercept else []
    for term, coded in zip(design.formula.terms, design.coded[len(found) :], strict=True):
        span = design.spans[term.label]
        own = coef[span.start : span.stop].reshape(
            [part.stop - part.first for part in coded.parts], order="F"
        )
        # Factors go innermost, so that a number is written once rather than once for each level.
        order = sorted(range(own.ndim), key=lambda axis: coded.parts[axis].is_factor)
        parts = [(term.variables[axis], coded.parts[axis]) for axis in order]
        if own.any() or not skip_zeros:
            found.append(_product(design, translator, parts, own.transpose(order)))
    return found


def _product(design: Design, translator: Translator, parts: Sequence[tuple[Expr, Part]], coef: Floats) -> Sql:
    """The first variable's columns, each times the product of the other variables with its coefficients."""
    if not parts:
        return float(coef)
    (expr, part), *others = parts

    def rest(values: Floats) -> Sql:
        return _product(design, translator, others, values)

    levels, suffixes = design.variables[expr.key]
    if levels is not None:
        padded = np.concatenate([np.zeros((part.first, *coef.shape[1:])), coef])
        return translator.switch(expr, levels, map(rest, padded))
    if suffixes == ("",):
        return times(rest(coef[0]), translator.number(expr))
    while isinstance(expr, Call) and expr.function == "I":
        expr = expr.args[0]
    assert isinstance(expr, Call)
    return (_polynomial if expr.function == "poly" else _spline)(expr, translator, coef, rest)


def _polynomial(call: Call, translator: Translator, coef: Floats, rest: Callable[[Floats], Sql]) -> Sql:
    x = translator.number(call.args[0])
    if call.option("raw"):
        return times(horner(list(map(rest, coef)), x), x)
    state = translator.learned[call.key]
    # The basis is linear in the powers of z, so its values at as many points give the change of basis.
    points = np.cos(np.linspace(0, np.pi, len(coef) + 1)) / 2
    values = bases.polynomial(points, state | {"center": 0, "scale": 1}).matrix
    powers = np.linalg.solve(polynomial.polyvander(points, len(coef)), values.T)
    z = over(minus(x, state["center"]), state["scale"])
    return horner(list(map(rest, np.tensordot(powers, coef, 1))), z)


def _spline(call: Call, translator: Translator, coef: Floats, rest: Callable[[Floats], Sql]) -> Sql:
    """One polynomial for each interval between knots, and one for each side beyond them."""
    x, state = translator.number(call.args[0]), translator.learned[call.key]
    degree, intercept = int(call.option("degree", 3)), call.option("intercept", False)
    _, origins, table = bases.polynomial_pieces(
        tuple(state["knots"]), tuple(state["boundary"]), degree, intercept, call.function == "ns"
    )
    pieces = np.tensordot(table.T, coef, 1).reshape(len(origins), degree + 1, *coef.shape[1:])
    *inner, last = (
        horner(list(map(rest, piece)), minus(x, origin))
        for origin, piece in zip(origins.tolist(), pieces, strict=True)
    )
    return case(
        ((compare(x, "<", end), piece) for end, piece in zip(origins[1:].tolist(), inner, strict=True)), last
    )

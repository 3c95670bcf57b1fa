"""The response and its weights: reading them, and refusing values that a family cannot have."""

from typing import NamedTuple

import numpy as np

from iwls.basics import Floats, Mask
from iwls.design.spec import Design
from iwls.errors import IwlsError
from iwls.families import Family
from iwls.families.rows import Response
from iwls.formula import Call, Expr, Formula


def response_parts(formula: Formula) -> tuple[Expr, ...]:
    """The response, or the two columns of a `cbind`."""
    response = formula.response
    if isinstance(response, Call) and response.function == "cbind":
        return tuple(response.args)
    return () if response is None else (response,)


def refuse(name: str, values: Floats, bad: Mask, rule: str) -> None:
    """Raise for the first bad value, if there is one."""
    if bad.any():
        raise IwlsError(f"{name} has the value {values[bad][0]:.12g}, but {rule}")


def make_response(
    design: Design, family: Family, parts: list[Floats], weights: Floats | None, counts: Floats | None
) -> Response:
    """Check the values of complete rows, and join the three kinds of weight into one."""
    exprs = response_parts(design.formula)
    if weights is not None:
        rule = "weights cannot be negative. Correct or drop such rows."
        refuse(str(design.roles.weights), weights, weights < 0, rule)
    if counts is not None:
        rule = "frequency weights are whole numbers of 0 or more. For other weights use weights=."
        refuse(str(design.roles.freq_weights), counts, (counts < 0) | (counts != np.rint(counts)), rule)
    if len(parts) == 2:
        y, trials = _shares(exprs, family, parts)
    else:
        y, trials = np.array(parts[0]), None
        _check_support(exprs[0], family, y)
    product = None
    for factor in (weights, trials, counts):
        if factor is not None:
            product = np.array(factor) if product is None else product * factor
    return Response(y, product, None if counts is None else np.array(counts), trials)


def _shares(exprs: tuple[Expr, ...], family: Family, parts: list[Floats]) -> tuple[Floats, Floats]:
    """The share of events in each row of a `cbind` response, and its number of trials."""
    if not family.proportion:
        raise IwlsError(f'A cbind response needs family="binomial" or "quasibinomial", not {family.name!r}.')
    for expr, part in zip(exprs, parts, strict=True):
        refuse(expr.text, part, part < 0, "cbind(events, non-events) takes counts of 0 or more.")
    trials = parts[0] + parts[1]
    return parts[0] / (trials + (trials == 0)), trials


def _check_support(expr: Expr, family: Family, y: Floats) -> None:
    if len(y) and not family.support.holds(np.array([y.min(), y.max()])).all():
        remedy = "For counts write cbind(events, non_events)" if family.proportion else "Correct such rows"
        rule = f"the {family.name} family needs values {family.support}. {remedy}, or choose another family."
        refuse(f"The response {expr.text}", y, ~family.support.holds(y), rule)


class Totals(NamedTuple):
    """What one pass says about the response."""

    rows: int
    nobs: float
    weight: float
    weighted_y: float
    weighted_size: float
    weighted_offset: float
    fractional: int
    """How many rows of a discrete family are not whole counts."""


def total_response(family: Family, response: Response, offset: Floats | None) -> Totals:
    y, fractional = response.y, 0
    if family.discrete:
        events = y
        if family.proportion and response.weights is not None:
            events = np.where(y == 1, 0, y * (response.prior if response.trials is None else response.trials))
        fractional = int(np.count_nonzero(np.abs(events - np.rint(events)) > 1e-3))
    weighted_y = float(response.total(y))
    return Totals(
        len(y),
        response.count(),
        float(len(y) if response.weights is None else response.weights.sum()),
        weighted_y,
        weighted_y if family.support.low >= 0 else float(response.total(np.abs(y))),
        0.0 if offset is None else float(response.total(offset)),
        fractional,
    )

"""What scale, cut, poly, bs and ns learn from a column, each as a series of passes."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from iwls.basics import Floats
from iwls.design.bases import monic_polynomials
from iwls.design.quantiles import Passes, Window, quantiles
from iwls.design.values import State
from iwls.errors import IwlsError
from iwls.formula import Call
from iwls.formula.signatures import least_spline_df

_EVERYWHERE = (-math.inf, math.inf)
_GLANCE = 256
"""So many rows nearly always show enough distinct values."""


@dataclass(frozen=True)
class _Summary:
    rows: int = 0
    count: float = 0
    total: float = 0
    low: float = math.inf
    high: float = -math.inf

    def __add__(self, other: "_Summary") -> "_Summary":
        sums = self.rows + other.rows, self.count + other.count, self.total + other.total
        return _Summary(*sums, min(self.low, other.low), max(self.high, other.high))


def _sum(values: Floats, counts: Floats | None) -> float:
    return float((values if counts is None else values * counts).sum())


def _summarize(within: tuple[float, float], x: Floats, counts: Floats | None) -> _Summary:
    if within != _EVERYWHERE:
        inside = (x >= within[0]) & (x <= within[1])
        x, counts = x[inside], None if counts is None else counts[inside]
    if not len(x):
        return _Summary()
    count = len(x) if counts is None else float(counts.sum())
    return _Summary(len(x), count, _sum(x, counts), float(x.min()), float(x.max()))


def _summary(call: Call, within: tuple[float, float] = _EVERYWHERE) -> Passes[_Summary]:
    summary: _Summary = yield partial(_summarize, within)
    if not summary.rows:
        where = "that are not missing" if within == _EVERYWHERE else "between the boundary knots"
        raise IwlsError(f"{call.text} has nothing to learn from: {call.args[0].text} has no values {where}.")
    return summary


def _constant(call: Call, value: float) -> IwlsError:
    return IwlsError(
        f"{call.args[0].text} is always {value:g}, so {call.text} is undefined. Remove the term."
    )


def _scale(call: Call) -> Passes[State]:
    center, scale = call.option("center", True), call.option("scale", True)
    if center is True or scale is True:
        summary = yield from _summary(call)
        if center is True:
            center = min(max(summary.total / summary.count, summary.low), summary.high)
        if scale is True:
            reach = max(summary.high - center, center - summary.low)
            if reach == 0:
                raise _constant(call, summary.low)
            squares, _ = yield partial(_moments, center, reach, (0.0,), ())
            scale = reach * math.sqrt(squares / max(summary.count - 1, 1))
    return {"center": float(center), "scale": float(scale or 1)}


def _moments(
    center: float,
    scale: float,
    alpha: tuple[float, ...],
    norm2: tuple[float, ...],
    x: Floats,
    counts: Floats | None,
) -> tuple[float, float]:
    """The sums of p(z)² and z p(z)², for the highest polynomial so far."""
    z = (x - center) / scale
    squares = np.square(deque(monic_polynomials(z, alpha, norm2), maxlen=1)[0])
    return _sum(squares, counts), _sum(squares * z, counts)


def _some_distinct(wanted: int, x: Floats, counts: Floats | None) -> list[float]:
    distinct = np.unique(x[:_GLANCE])
    return list((distinct if len(distinct) >= wanted else np.unique(x))[:wanted])


def _poly(call: Call) -> Passes[State]:
    """Stieltjes' procedure, on values that are centred and scaled so that their origin cannot matter."""
    degree = int(call.option("degree", 1))
    summary, seen = yield lambda x, counts: (
        _summarize(_EVERYWHERE, x, counts),
        _some_distinct(degree + 1, x, counts),
    )
    if (distinct := len(set(seen))) <= degree:
        raise IwlsError(
            f"{call.text} needs at least {degree + 1} distinct values, "
            f"but {call.args[0].text} has {distinct}. Lower the degree."
        )
    center, scale = summary.total / summary.count, summary.high - summary.low
    alpha: list[float] = []
    norm2: list[float] = []
    for _ in range(degree + 1):
        squares, moment = yield partial(_moments, center, scale, tuple(alpha), tuple(norm2))
        if not 0 < squares < math.inf:
            raise IwlsError(
                f"The values of {call.args[0].text} are too extreme for {call.text}. Lower the degree."
            )
        norm2.append(squares)
        alpha.append(moment / squares)
    return {"center": center, "scale": scale, "alpha": alpha[:degree], "norm2": norm2}


def _cut(call: Call) -> Passes[State]:
    """Intervals of equal width, with the outer ends moved out by a thousandth of the range."""
    summary = yield from _summary(call)
    low, high, points = summary.low, summary.high, int(call.option("breaks")[0]) + 1
    margin = (high - low or abs(low) or 1) / 1000
    inner = np.linspace(low, high, points) if low < high else np.linspace(low - margin, high + margin, points)
    return {"breaks": [low - margin, *inner[1:-1].tolist(), high + margin]}


def _spline(call: Call) -> Passes[State]:
    boundary, knots = sorted(call.option("Boundary.knots", ())), sorted(call.option("knots", ()))
    wanted = 0
    if call.option("df") and call.option("knots") is None:
        wanted = int(call.option("df")) - least_spline_df(call.function, dict(call.keywords))
    if wanted or not boundary:
        summary = yield from _summary(call, (boundary[0], boundary[1]) if boundary else _EVERYWHERE)
        boundary = boundary or [summary.low, summary.high]
        if boundary[0] == boundary[1]:
            raise _constant(call, summary.low)
    if wanted:
        shares = np.linspace(0, 1, wanted + 2)[1:-1].tolist()
        knots = yield from quantiles(shares, Window(summary.low, summary.high, summary.rows), summary.count)
        knots = _off_the_boundary(knots, *boundary)
    _check_knots(call, knots, *boundary)
    return {"knots": knots, "boundary": boundary}


def _off_the_boundary(knots: list[float], low: float, high: float) -> list[float]:
    """As R does for tied data, move knots on the boundary an eighth of the way to the next knot."""
    if above := [knot for knot in knots if knot > low]:
        knots = [low + (min(above) - low) / 8 if knot == low else knot for knot in knots]
    if below := [knot for knot in knots if knot < high]:
        knots = [high - (high - max(below)) / 8 if knot == high else knot for knot in knots]
    return sorted(knots)


def _check_knots(call: Call, knots: list[float], low: float, high: float) -> None:
    for knot in knots:
        if not low <= knot <= high or (knot in (low, high) and call.function == "ns"):
            remedy = "Move it, or widen Boundary.knots=."
            if call.option("knots") is None:
                remedy = f"Most values of {call.args[0].text} are {knot:g}: give knots= in place of df."
            raise IwlsError(
                f"{call.text} has a knot at {knot:g}, not inside its range {low:g} to {high:g}. {remedy}"
            )


LEARNERS: dict[str, Callable[[Call], Passes[State]]] = {
    "scale": _scale,
    "poly": _poly,
    "cut": _cut,
    "bs": _spline,
    "ns": _spline,
}

"""The Tweedie density, and the likelihood at the dispersion that maximizes it.

log f(y; mean, phi) = -(log(2 pi phi y^p) + deviance / phi) / 2 + c(t), where t = log(phi y^(p - 2)). The
first part is the saddlepoint approximation, and its correction c is a function of one variable.
"""

import math
from functools import partial

import numpy as np
from numpy.polynomial import polynomial

from iwls.basics import Floats, Ints
from iwls.families.base import Total
from iwls.families.continuous import gamma_peak
from iwls.families.counts import poisson_peak
from iwls.families.rows import Response, log_ratio

_STENCIL = np.arange(-2, 4)
_TO_POLYNOMIAL = np.linalg.inv(np.vander(_STENCIL, increasing=True))
_CHUNK = 2000


def correction(power: float, logs: Floats) -> Floats:
    """c(t), for a power of 0 or above 1."""
    if power in (0, 3):
        return np.zeros_like(logs)
    spreads = np.exp(logs)
    found: Floats = power * (power - 3) / 24 * spreads
    exact = np.flatnonzero(spreads * power**2 > 1e-5)
    peak = _compound_peak if power < 2 else _stable_peak
    for start in range(0, len(exact), _CHUNK):
        part = exact[start : start + _CHUNK]
        found[part] = gamma_peak(1 / spreads[part]) if power == 2 else peak(power, spreads[part, None])
        found[part] += (logs[part] + math.log(2 * math.pi)) / 2
    return found


def summing_stride(counts: Floats, power: float) -> Floats:
    """Terms form a smooth bump, so where it is wide every so many of them give the sum to full precision."""
    return np.maximum(np.floor(np.sqrt(counts * (power - 1)) / 2.5), 1)


def _compound_peak(power: float, spreads: Floats) -> Floats:
    """The log density at a mean of 1: a series over the Poisson number of Gamma amounts."""
    rate, shape = 1 / ((2 - power) * spreads), (2 - power) / (power - 1)
    stride = summing_stride(rate, power)
    reach = min(int(7 * math.sqrt(rate.max() * (power - 1))) + 14, 48)
    counts = np.rint(rate) + stride * np.arange(-reach, reach + 1)
    possible, counts = counts >= 1, np.maximum(counts, 1)
    distinct, which = np.unique(counts, return_inverse=True)
    logs = (poisson_peak(distinct) + gamma_peak(shape * distinct))[which]
    logs -= (counts * log_ratio(counts, rate) - (counts - rate)) / (power - 1)
    return _log_sum(np.where(possible, logs, -np.inf)) + np.log(stride[:, 0])


def _stable_peak(power: float, spreads: Floats) -> Floats:
    """The same above power 2, from Zolotarev's integral for a stable law, whose integrand is positive."""
    depth, index = 1 / ((power - 1) * (power - 2) * spreads), (power - 2) / (power - 1)

    def log_height(place: Floats) -> Floats:
        """At the angle pi * tanh(place), which turns the pole at pi into smooth growth."""
        share = np.tanh(place)
        whole = np.sin(np.pi * np.minimum(share, 2 / (1 + np.exp(2 * place)))) / (np.pi * share)
        parts = index * np.log(np.sinc(index * share)) + (1 - index) * np.log(np.sinc((1 - index) * share))
        return np.asarray((power - 1) * (parts - np.log(whole)))

    end = np.zeros_like(depth)
    for halving in range(14):
        end += np.where(depth * np.expm1(log_height(np.exp(end))) > 45, -1, 1) * 6 / 2**halving
    nodes = 160
    places = np.exp(end) * (np.arange(nodes) + 0.5) / nodes
    heights = log_height(places)
    logs = heights - depth * np.expm1(heights) - 2 * np.log(np.cosh(places))
    return _log_sum(logs) + (end + np.log((power - 2) * depth / nodes))[:, 0]


def _log_sum(logs: Floats) -> Floats:
    top = logs.max(axis=1)
    return np.asarray(top + np.log(np.exp(logs - top[:, None]).sum(axis=1)))


def _spacing(power: float) -> float:
    """Of a lattice on which c can be interpolated. Near power 1 each count has its own narrow mode."""
    return max(0.05 * min(abs(power - 1), 1), 2e-4)


def _on_lattice(power: float, logs: Floats) -> tuple[int, int, Ints, Floats]:
    """The first lattice point needed and their number; each value's first, and its weights on six."""
    places = logs / _spacing(power)
    cells = np.floor(places).astype(np.intp)
    weights = _TO_POLYNOMIAL.T @ polynomial.polyvander(places - cells, len(_STENCIL) - 1).T
    low = int(cells.min())
    return low + int(_STENCIL[0]), int(cells.max()) - low + len(_STENCIL), cells - low, weights


def _corrections(power: float, first: int, count: int) -> Floats:
    return correction(power, np.arange(first, first + count, dtype=float) * _spacing(power))


def _saddlepoint(power: float, y: Floats, spreads: Floats) -> tuple[Floats, Floats]:
    """The approximate log density of responses with a density at their own mean, and their t."""
    logs, sizes = np.log(spreads), np.log(y) if power else 0
    return -(math.log(2 * math.pi) + logs + power * sizes) / 2, logs + (power - 2) * sizes


def peak_density(power: float, y: Floats, spreads: Floats) -> Floats:
    """log f(y; y, spread); zero at an exact zero, which is then certain."""
    found, dense = np.zeros(len(y)), ((y > 0) | (power == 0)) & np.isfinite(spreads)
    if dense.any():
        approximate, logs = _saddlepoint(power, y[dense], spreads[dense])
        first, count, cells, weights = _on_lattice(power, logs)
        if count < len(logs):
            table = _corrections(power, first, count)
            found[dense] = approximate + sum(row * table[cells + k] for k, row in enumerate(weights))
        else:
            found[dense] = approximate + correction(power, logs)
    return found


class _Pile:
    """Rows shared out over lattice points, so that a sum of c over rows is one over points."""

    def __init__(self, first: int, masses: Floats) -> None:
        self.first, self.masses = first, masses

    def __add__(self, other: "_Pile") -> "_Pile":
        first = min(self.first, other.first)
        masses = np.zeros(max(pile.first + len(pile.masses) for pile in (self, other)) - first)
        for pile in (self, other):
            masses[pile.first - first :][: len(pile.masses)] += pile.masses
        return _Pile(first, masses)


def _summarize(power: float, response: Response) -> tuple[float, float, _Pile | None]:
    rows = response.take(((response.y > 0) | (power == 0)) & (response.prior > 0))
    if not len(rows.y):
        return 0.0, 0.0, None
    approximate, logs = _saddlepoint(power, rows.y, 1 / rows.prior)
    first, count, cells, weights = _on_lattice(power, logs)
    weights = weights if rows.counts is None else weights * rows.counts
    masses = np.sum([np.bincount(cells + k, row, count) for k, row in enumerate(weights)], axis=0)
    return rows.count(), rows.count(approximate), _Pile(first, masses)


class Profile:
    """The log-likelihood of given rows from a deviance, at the best dispersion. It takes one pass in all."""

    def __init__(self, power: float, total: Total) -> None:
        self.power, self.spacing = power, _spacing(power)
        self.count, self.constant, self.pile = total(partial(_summarize, power))
        self._width = math.ceil(0.75 / self.spacing)
        self._first, self._saturated = 0, np.empty(0)

    def __call__(self, deviance: float) -> float:
        if not self.count:
            return 0.0
        if not 0 < deviance < math.inf:
            return math.inf if deviance <= 0 else -deviance
        place = round(math.log(deviance / self.count) / self.spacing)
        while True:
            self._cover(place - self._width, place + self._width)
            logs = (self._first + np.arange(len(self._saturated))) * self.spacing
            values = self._saturated - deviance / 2 * np.exp(-logs)
            best = int(values.argmax())
            if 3 <= best < len(values) - 3 or not np.isfinite(values[best]):
                return _summit(values[best + _STENCIL])
            place = self._first + best

    def _cover(self, low: int, high: int) -> None:
        """Tabulate the saturated log-likelihood at these lattice values of log(phi), and keep the others."""
        if len(self._saturated):
            last = self._first + len(self._saturated) - 1
            if self._first <= low and high <= last:
                return
            low, high = min(low - self._width, self._first), max(high + self._width, last)
        table = _corrections(self.power, self.pile.first + low, len(self.pile.masses) + high - low)
        approximate = self.constant - self.count / 2 * self.spacing * np.arange(low, high + 1)
        self._first, self._saturated = low, approximate + np.correlate(table, self.pile.masses)


def _summit(values: Floats) -> float:
    """The maximum near zero of the polynomial through values on the stencil."""
    middle = float(values[-_STENCIL[0]])
    terms, place = list(enumerate((_TO_POLYNOMIAL @ (values - middle)).tolist())), 0.0
    for _ in range(4):
        slope = sum(k * term * place ** (k - 1) for k, term in terms[1:])
        bend = sum(k * (k - 1) * term * place ** (k - 2) for k, term in terms[2:])
        place = min(max(place - slope / bend, -1), 1) if bend < 0 else place
    return middle + float(sum(term * place**k for k, term in terms))

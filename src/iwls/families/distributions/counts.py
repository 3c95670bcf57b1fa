"""Distributions of counts and of shares of trials."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy import special

from iwls.basics import Floats
from iwls.errors import IwlsError
from iwls.families.distributions.base import Searched, gamma_tail

_WHOLE = 1e-3
"""How far from a whole number a count may be, as when it comes from a rounded proportion."""


class _Counts(Searched):
    """A count, divided by its row's weight. `_count_tail` takes the count itself."""

    def __init__(self, mean: Floats, weights: Floats, variance: Floats) -> None:
        self.mean, self.weights, self.spread = mean, weights, np.sqrt(variance * weights)

    @abstractmethod
    def _count_tail(self, counts: Floats, upper: bool) -> Floats: ...

    def tail(self, y: Floats, upper: bool) -> Floats:
        counts = np.floor(y * self.weights + _WHOLE)
        return np.where(counts < 0, float(upper), self._count_tail(np.maximum(counts, 0), upper))

    def before(self, y: Floats) -> Floats:
        return (_whole(y * self.weights, "count") - 1) / self.weights

    def quantile(self, level: Floats) -> Floats:
        """Gallop from the normal approximation until the count is bracketed, and then bisect."""
        trial = np.maximum(np.floor(self.mean * self.weights + self.spread * special.ndtri(level)), 0)
        low, high = np.full(len(trial), -1.0), np.full(len(trial), np.inf)
        rows, jump = np.flatnonzero(np.isfinite(trial)), 1.0
        while len(rows):
            reached = ~(self.take(rows)._count_tail(trial[rows], False) < level[rows])
            high[rows[reached]], low[rows[~reached]] = trial[rows[reached]], trial[rows[~reached]]
            middle = np.floor((low[rows] + high[rows]) / 2)
            trial[rows] = np.where(
                reached, np.maximum(high[rows] - jump, middle), np.minimum(low[rows] + jump, middle)
            )
            rows, jump = rows[high[rows] - low[rows] > np.maximum(1, 1e-15 * low[rows])], 2 * jump
        return high / self.weights


def _whole(values: Floats, what: str) -> Floats:
    rounded = np.rint(values)
    if (broken := np.abs(values - rounded) > _WHOLE).any():
        raise IwlsError(
            f"This needs the response's distribution, in which a {what} is whole, but one is "
            f"{values[broken][0]:.6g}. Check the response and weights, or use the deviance residuals and "
            "predictions(), which need no distribution."
        )
    return rounded


class _OpenCounts(_Counts):
    """Counts with no upper limit. While they are small, adding up their masses beats a special function."""

    _TERMS = 32

    @abstractmethod
    def _recurrence(self) -> tuple[Floats, Floats | float, Floats]:
        """P(0), and the a and b in P(k) = (a + b / k) P(k - 1)."""

    def _sums(self) -> Iterator[Floats]:
        """P(count <= k) for k from 0, in one array that is overwritten."""
        mass, a, b = self._recurrence()
        total = mass.copy()
        for count in range(1, self._TERMS + 1):
            yield total
            mass *= a + b * (1 / count)
            total += mass

    def tail(self, y: Floats, upper: bool) -> Floats:
        counts, found = np.floor(y * self.weights + _WHOLE), np.zeros(len(self.mean))
        small = (counts < self._TERMS) & (self.mean * self.weights < self._TERMS) & (not upper)
        if small.any():
            for count, total in zip(range(int(counts[small].max()) + 1), self._sums(), strict=False):
                found += total * (counts == count)
        found[~small] = _Counts.tail(self.take(~small), y[~small], upper)
        return np.minimum(found, 1)

    def quantile(self, level: Floats) -> Floats:
        counts, small = np.zeros(len(level)), (self.mean * self.weights < self._TERMS) & (level < 1 - 1e-10)
        for total in self._sums():
            if not (short := (total < level) & small).any():
                break
            counts += short
        found, rest = counts / self.weights, ~small | (counts == self._TERMS)
        found[rest] = _Counts.quantile(self.take(rest), level[rest])
        return found


class PoissonCounts(_OpenCounts):
    """The average of `weights` Poisson counts."""

    def __init__(self, mean: Floats, weights: Floats) -> None:
        super().__init__(mean, weights, mean)

    def _count_tail(self, counts: Floats, upper: bool) -> Floats:
        return gamma_tail(counts + 1, self.mean * self.weights, not upper)

    def _recurrence(self) -> tuple[Floats, float, Floats]:
        rate = self.mean * self.weights
        return np.exp(-rate), 0.0, rate


class NegativeBinomialCounts(_OpenCounts):
    """The average of `weights` negative binomial counts."""

    def __init__(self, mean: Floats, weights: Floats, theta: float) -> None:
        super().__init__(mean, weights, mean * (1 + mean / theta))
        self.theta = theta

    def _count_tail(self, counts: Floats, upper: bool) -> Floats:
        size, total = self.theta * self.weights, self.theta + self.mean
        if upper:
            return np.asarray(special.betainc(counts + 1, size, self.mean / total))
        return np.asarray(special.betainc(size, counts + 1, self.theta / total))

    def _recurrence(self) -> tuple[Floats, Floats, Floats]:
        size, share = self.theta * self.weights, self.mean / (self.theta + self.mean)
        return np.exp(-size * np.log1p(self.mean / self.theta)), share, (size - 1) * share


class BinomialShares(_Counts):
    """The share of events in `trials`."""

    def __init__(self, mean: Floats, trials: Floats) -> None:
        super().__init__(mean, _whole(trials, "number of trials"), mean * (1 - mean))

    def _count_tail(self, counts: Floats, upper: bool) -> Floats:
        found = np.where(counts < self.weights, self.mean if upper else 1 - self.mean, float(not upper))
        some = (counts < self.weights) & (self.weights > 1)
        events, others = counts[some] + 1, (self.weights - counts)[some]
        found[some] = special.betainc(*((events, others) if upper else (others, events)), found[some])
        return found

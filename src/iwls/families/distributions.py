"""The distributions of responses: tail probabilities, quantiles and random draws, a row at a time."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np
from scipy import special

from iwls.basics import Floats, Ints, Mask
from iwls.errors import IwlsError
from iwls.families.tweedie_density import peak_density, summing_stride

Uniforms = Callable[[], Floats]
"""Each call gives a fresh uniform number for every row."""


class Distribution(ABC):
    """A distribution for each of some rows. A subclass needs only `cdf` and `quantile`."""

    @abstractmethod
    def cdf(self, y: Floats) -> Floats:
        """P(Y <= y)."""

    @abstractmethod
    def quantile(self, level: Floats) -> Floats:
        """The least y whose `cdf` reaches the level."""

    def tails(self, y: Floats) -> tuple[Floats, Floats]:
        """P(Y <= y) and P(Y > y). Override this to keep the digits of a small upper tail."""
        lower = self.cdf(y)
        return lower, 1 - lower

    def before(self, y: Floats) -> Floats:
        """A value with P(Y <= value) = P(Y < y). Override this where single values have a probability."""
        return y

    def draw(self, uniforms: Uniforms) -> Floats:
        """A random response for each row."""
        return self.quantile(uniforms())


class _Searched(Distribution):
    """A distribution whose quantiles are searched for. Its array attributes have an entry for each row."""

    @abstractmethod
    def _tail(self, y: Floats, upper: bool) -> Floats: ...

    def cdf(self, y: Floats) -> Floats:
        return self._tail(y, False)

    def tails(self, y: Floats) -> tuple[Floats, Floats]:
        lower = self.cdf(y)
        upper, small = 1 - lower, lower > 0.999
        upper[small] = self._take(small)._tail(y[small], True)
        return lower, upper

    def _take(self, rows: Ints | Mask) -> Self:
        part = copy.copy(self)
        vars(part).update({name: value[rows] for name, value in vars(self).items() if np.ndim(value)})
        return part


class Normal(Distribution):
    """With this mean and variance."""

    def __init__(self, mean: Floats, variance: Floats) -> None:
        self.mean, self.spread = mean, np.sqrt(variance)

    def cdf(self, y: Floats) -> Floats:
        return np.asarray(special.ndtr((y - self.mean) / self.spread))

    def tails(self, y: Floats) -> tuple[Floats, Floats]:
        return self.cdf(y), special.ndtr((self.mean - y) / self.spread)

    def quantile(self, level: Floats) -> Floats:
        return np.asarray(self.mean + self.spread * special.ndtri(level))


class GammaAmounts(_Searched):
    """With this mean and shape."""

    def __init__(self, mean: Floats, shape: Floats) -> None:
        self.shape, self.unit = shape, mean / shape

    def _tail(self, y: Floats, upper: bool) -> Floats:
        return _gamma_tail(self.shape, np.maximum(y, 0) / self.unit, upper)

    def quantile(self, level: Floats) -> Floats:
        return np.asarray(self.unit * special.gammaincinv(self.shape, level))


def _gamma_tail(shape: Floats, value: Floats, upper: bool) -> Floats:
    return np.asarray((special.gammaincc if upper else special.gammainc)(shape, value))


class _Counts(_Searched):
    """A count, divided by its row's weight. `_count_tail` takes the count itself."""

    def __init__(self, mean: Floats, weights: Floats, variance: Floats) -> None:
        self.mean, self.weights, self.spread = mean, weights, np.sqrt(variance * weights)

    @abstractmethod
    def _count_tail(self, counts: Floats, upper: bool) -> Floats: ...

    def _tail(self, y: Floats, upper: bool) -> Floats:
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
            reached = ~(self._take(rows)._count_tail(trial[rows], False) < level[rows])
            high[rows[reached]], low[rows[~reached]] = trial[rows[reached]], trial[rows[~reached]]
            middle = np.floor((low[rows] + high[rows]) / 2)
            trial[rows] = np.where(
                reached, np.maximum(high[rows] - jump, middle), np.minimum(low[rows] + jump, middle)
            )
            rows, jump = rows[high[rows] - low[rows] > np.maximum(1, 1e-15 * low[rows])], 2 * jump
        return high / self.weights


_WHOLE = 1e-3
"""How far from a whole number a count may be, as when it comes from a rounded proportion."""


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

    def _tail(self, y: Floats, upper: bool) -> Floats:
        counts, found = np.floor(y * self.weights + _WHOLE), np.zeros(len(self.mean))
        small = (counts < self._TERMS) & (self.mean * self.weights < self._TERMS) & (not upper)
        if small.any():
            for count, total in zip(range(int(counts[small].max()) + 1), self._sums(), strict=False):
                found += total * (counts == count)
        found[~small] = _Counts._tail(self._take(~small), y[~small], upper)
        return np.minimum(found, 1)

    def quantile(self, level: Floats) -> Floats:
        counts, small = np.zeros(len(level)), (self.mean * self.weights < self._TERMS) & (level < 1 - 1e-10)
        for total in self._sums():
            if not (short := (total < level) & small).any():
                break
            counts += short
        found, rest = counts / self.weights, ~small | (counts == self._TERMS)
        found[rest] = _Counts.quantile(self._take(rest), level[rest])
        return found


class PoissonCounts(_OpenCounts):
    """The average of `weights` Poisson counts."""

    def __init__(self, mean: Floats, weights: Floats) -> None:
        super().__init__(mean, weights, mean)

    def _count_tail(self, counts: Floats, upper: bool) -> Floats:
        return _gamma_tail(counts + 1, self.mean * self.weights, not upper)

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


class _Amounts(_Searched):
    """Positive amounts and perhaps zeros, with variance spread * mean ** power."""

    def __init__(self, mean: Floats, spread: Floats, power: float) -> None:
        self.mean, self.power = mean, power
        self.relative = spread * mean ** (power - 2)
        """The squared coefficient of variation."""

    def _decay(self, logs: Floats) -> Floats:
        """Half the scaled deviance."""
        excess = self.power - 2
        return (np.expm1(logs) + np.expm1(-excess * logs) / excess) / ((excess + 1) * self.relative)

    def _log_scale_density(self, logs: Floats) -> Floats:
        """The density of s = log(y / mean)."""
        return np.exp(logs + peak_density(self.power, np.exp(logs), self.relative) - self._decay(logs))

    def quantile(self, level: Floats) -> Floats:
        """Start from the Gamma with the positive amounts' mean and variance."""
        found = np.zeros(len(level))
        zero = self.cdf(found)
        rows = np.flatnonzero(zero < level)
        part, positive = self._take(rows), 1 - zero[rows]
        shape = 1 / np.maximum(part.relative * positive - zero[rows], 1e-3 * np.minimum(part.relative, 1))
        guess = GammaAmounts(1 / positive, shape).quantile((level - zero)[rows] / positive)
        found[rows] = part.mean * np.exp(part._solve(np.log(np.clip(guess, 1e-30, 1e30)), level[rows]))
        return found

    def _solve(self, logs: Floats, level: Floats) -> Floats:
        """Newton steps in s for the level's normal score, kept within a bracket."""
        low, high = np.full(len(logs), -700.0), np.full(len(logs), 700.0)
        rows, target, moved = np.arange(len(logs)), special.ndtri(level), np.full(len(logs), np.inf)
        while len(rows):
            part, at = self._take(rows), logs[rows]
            score = special.ndtri(np.clip(part.cdf(part.mean * np.exp(at)), 1e-300, 1 - 1e-16))
            short = target[rows] - score
            low[rows], high[rows] = np.where(short > 0, [at, high[rows]], [low[rows], at])
            step = short * np.exp(-score * score / 2) / (np.sqrt(2 * np.pi) * part._log_scale_density(at))
            close = np.maximum(np.abs(short), np.abs(step)) < 1e-6
            useful = (low[rows] < at + step) & (at + step < high[rows]) & (np.abs(step) < moved[rows] / 2)
            step = np.where(close | useful, step, (low[rows] + high[rows]) / 2 - at)
            step = np.clip(step, -1 - np.abs(at), 1 + np.abs(at))
            logs[rows], moved[rows] = at + step, np.abs(step)
            rows = rows[~close & (high[rows] - low[rows] > 1e-11)]
        return logs


class InverseGaussianAmounts(_Amounts):
    """With variance spread * mean³."""

    def __init__(self, mean: Floats, spread: Floats) -> None:
        super().__init__(mean, spread, 3)

    def _tail(self, y: Floats, upper: bool) -> Floats:
        ratio = np.maximum(y, 0) / self.mean
        near, far = np.array([ratio - 1, ratio + 1]) / np.sqrt(2 * self.relative * ratio)
        # The mirrored term is a huge exponential times a tiny tail, which erfcx keeps apart.
        mirrored = np.exp(-near * near) * special.erfcx(far)
        return np.asarray(special.erfc(near) - mirrored if upper else special.erfc(-near) + mirrored) / 2

    def draw(self, uniforms: Uniforms) -> Floats:
        """Michael, Schucany and Haas's choice between the two amounts with a given deviance."""
        half = self.relative * special.ndtri(uniforms()) ** 2 / 2
        larger = 1 + half + np.sqrt(half * (half + 2))
        return np.asarray(self.mean * np.where(uniforms() * (1 + larger) < 1, larger, 1 / larger))


class CompoundAmounts(_Amounts):
    """A Poisson number of Gamma amounts: the Tweedie with a power between 1 and 2."""

    @property
    def _rate(self) -> Floats:
        return 1 / ((2 - self.power) * self.relative)

    @property
    def _shape(self) -> float:
        return (2 - self.power) / (self.power - 1)

    def before(self, y: Floats) -> Floats:
        return np.where(y == 0, -1, y)

    def _tail(self, y: Floats, upper: bool) -> Floats:
        found = np.where(y < 0, float(upper), -np.expm1(-self._rate) if upper else np.exp(-self._rate))
        rows = np.flatnonzero(y > 0)
        found[rows] = (0 if upper else found[rows]) + self._take(rows)._series(y[rows], upper)
        return np.minimum(found, 1)

    def _series(self, y: Floats, upper: bool) -> Floats:
        """Sum over the number of amounts, outwards from the largest term."""
        rate, ratio = self._rate, y / self.mean
        likeliest = rate * (np.maximum if upper else np.minimum)(ratio, 1) ** (2 - self.power)
        stride, total, log_rate = summing_stride(likeliest, self.power), np.zeros(len(y)), np.log(rate)
        middle, scaled = np.maximum(np.rint(likeliest), 1), ratio * rate * self._shape
        for counts, sign in ((middle.copy(), 1), (middle - stride, -1)):
            rows = np.flatnonzero(counts >= 1)
            while len(rows):
                count = counts[rows]
                terms = np.exp(count * log_rate[rows] - rate[rows] - special.gammaln(count + 1))
                terms *= _gamma_tail(count * self._shape, scaled[rows], upper)
                total[rows] += terms
                counts[rows] += sign * stride[rows]
                rows = rows[(terms > 1e-15 * total[rows]) & (counts[rows] >= 1)]
        return total * stride

    def draw(self, uniforms: Uniforms) -> Floats:
        counts, levels = PoissonCounts(self._rate, np.ones_like(self.mean)).draw(uniforms), uniforms()
        some = counts > 0
        amounts = GammaAmounts((counts * self.mean / self._rate)[some], counts[some] * self._shape)
        counts[some] = amounts.quantile(levels[some])
        return counts


class StableAmounts(_Amounts):
    """The Tweedie with a power above 2. Its tails are integrals of the density over s = log(y / mean)."""

    def _end(self, start: Floats, side: int) -> Floats:
        """Where, on this side of the start and the mean, the density has become negligible."""
        inner = side * np.maximum(side * start, 0)
        target, reach = self._decay(inner) + 40, np.full(len(start), -4.0)
        for halving in range(12):
            reach += np.where(self._decay(inner + side * np.exp(reach)) < target, 5, -5) / 2**halving
        return inner + side * np.exp(reach)

    def _tail(self, y: Floats, upper: bool) -> Floats:
        start = np.log(np.maximum(y / self.mean, 1e-30))
        side, total = 1 if upper else -1, np.zeros(len(y))
        near = side * np.maximum(side * start, side * self._end(total, -side))
        span = self._end(start, side) - near
        for node, weight in zip(*special.roots_sh_legendre(64), strict=True):
            total += weight * self._log_scale_density(near + node * span)
        return np.minimum(total * np.abs(span), 1)

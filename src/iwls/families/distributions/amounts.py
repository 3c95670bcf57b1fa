"""Distributions of amounts: the normal, the Gamma and the other Tweedie laws."""

import numpy as np
from scipy import special

from iwls.basics import Floats
from iwls.families.distributions.base import Distribution, Searched, Uniforms, gamma_tail
from iwls.families.distributions.counts import PoissonCounts
from iwls.families.tweedie_density import peak_density, summing_stride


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


class GammaAmounts(Searched):
    """With this mean and shape."""

    def __init__(self, mean: Floats, shape: Floats) -> None:
        self.shape, self.unit = shape, mean / shape

    def tail(self, y: Floats, upper: bool) -> Floats:
        return gamma_tail(self.shape, np.maximum(y, 0) / self.unit, upper)

    def quantile(self, level: Floats) -> Floats:
        return np.asarray(self.unit * special.gammaincinv(self.shape, level))


class _Amounts(Searched):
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
        part, positive = self.take(rows), 1 - zero[rows]
        shape = 1 / np.maximum(part.relative * positive - zero[rows], 1e-3 * np.minimum(part.relative, 1))
        guess = GammaAmounts(1 / positive, shape).quantile((level - zero)[rows] / positive)
        found[rows] = part.mean * np.exp(part._solve(np.log(np.clip(guess, 1e-30, 1e30)), level[rows]))
        return found

    def _solve(self, logs: Floats, level: Floats) -> Floats:
        """Newton steps in s for the level's normal score, kept within a bracket."""
        low, high = np.full(len(logs), -700.0), np.full(len(logs), 700.0)
        rows, target, moved = np.arange(len(logs)), special.ndtri(level), np.full(len(logs), np.inf)
        while len(rows):
            part, at = self.take(rows), logs[rows]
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

    def tail(self, y: Floats, upper: bool) -> Floats:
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

    def tail(self, y: Floats, upper: bool) -> Floats:
        found = np.where(y < 0, float(upper), -np.expm1(-self._rate) if upper else np.exp(-self._rate))
        rows = np.flatnonzero(y > 0)
        found[rows] = (0 if upper else found[rows]) + self.take(rows)._series(y[rows], upper)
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
                terms *= gamma_tail(count * self._shape, scaled[rows], upper)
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

    def tail(self, y: Floats, upper: bool) -> Floats:
        start = np.log(np.maximum(y / self.mean, 1e-30))
        side, total = 1 if upper else -1, np.zeros(len(y))
        near = side * np.maximum(side * start, side * self._end(total, -side))
        span = self._end(start, side) - near
        for node, weight in zip(*special.roots_sh_legendre(64), strict=True):
            total += weight * self._log_scale_density(near + node * span)
        return np.minimum(total * np.abs(span), 1)

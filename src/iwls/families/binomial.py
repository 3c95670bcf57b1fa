"""The binomial and quasi-binomial families. The response is a proportion, and weights are trials."""

from typing import TYPE_CHECKING, Any

import numpy as np

from iwls.basics import Floats, lazy
from iwls.families.base import Family, Interval
from iwls.families.counts import poisson_peak
from iwls.families.rows import Response, Rows, log_ratio, y_log_y
from iwls.links import Logit, Tails

if TYPE_CHECKING:
    from iwls.families.distributions import Distribution


def is_binary(response: Response) -> bool:
    y = response.y
    return bool(response.remembered("binary", lambda: ((y == 0) | (y == 1)).all()))


class _BinomialVariance(Family):
    default_link = canonical_link = "logit"
    support = Interval(0, 1)
    proportion = True

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        return 2 * (y * log_ratio(y, mean) + (1 - y) * log_ratio(1 - y, 1 - mean))

    def start(self, y: Floats, center: float) -> tuple[Floats, float]:
        return np.full_like(y, center), 0.0

    def at(self, response: Response, eta: Floats) -> Rows:
        fast = type(self.link) is Logit and is_binary(response)
        return (_BinaryLogitRows if fast else _BinomialRows)(self, response, eta)


class QuasiBinomial(_BinomialVariance):
    """Binomial means with an estimated dispersion, and so no likelihood."""

    name = "quasibinomial"


class Binomial(_BinomialVariance):
    """Events out of trials."""

    name = "binomial"
    fixed_dispersion = discrete = True

    def log_density(self, y: Floats, mean: Floats, weights: Floats, scale: float) -> Floats:
        return _peak(y, weights) - weights * self.unit_deviance(y, mean) / 2

    def distribution(self, mean: Floats, weights: Floats, scale: float) -> "Distribution":
        from iwls.families.distributions import BinomialShares

        return BinomialShares(mean, weights)

    def saturated(self, response: Response, scale: float) -> float:
        if is_binary(response):
            return 0.0
        if response.trials is None:
            return response.count(_peak(response.y, response.prior))
        return response.count(response.prior / response.trials * _peak(response.y, response.trials))


def _peak(y: Floats, trials: Floats) -> Floats:
    """The log probability of a proportion at its own mean: two Poisson counts, given their sum."""
    return poisson_peak(trials * y) + poisson_peak(trials * (1 - y)) - poisson_peak(trials)


class _BinomialRows(Rows):
    """Written in the link's tails, so that nothing is subtracted from a rounded 1."""

    @lazy
    def _tails(self) -> Tails:
        return self.link.tails(self.eta)

    def _mix(self, event: Floats, other: Floats) -> Floats:
        """y * event + (1 - y) * other, where an outcome that did not occur adds nothing even if infinite."""
        y = self.y
        mixed = y * event + (1 - y) * other
        if np.isnan(mixed.sum()):
            return np.where(y > 0, y * event, 0) + np.where(y < 1, (1 - y) * other, 0)
        return mixed

    @lazy
    def unit_deviance(self) -> Floats:
        fitted = self._mix(self._tails.log_p, self._tails.log_q)
        if is_binary(self.response):
            return -2 * fitted
        return 2 * (y_log_y(self.y) + y_log_y(1 - self.y) - fitted)

    @lazy
    def residual(self) -> Floats:
        return self._mix(np.exp(self._tails.log_q), -np.exp(self._tails.log_p))

    @lazy
    def variance(self) -> Floats:
        return np.exp(self._tails.log_p + self._tails.log_q)

    @lazy
    def score(self) -> Floats:
        return self.response.weigh(self._mix(self._tails.slope_over_p, -self._tails.slope_over_q))

    @lazy
    def expected(self) -> Floats:
        return self.response.weigh(self._tails.slope_over_p * self._tails.slope_over_q)

    @lazy
    def observed(self) -> Floats:
        if self.family.canonical:
            return self.expected
        bend, (_, _, up, down) = self.link.bend(self.eta), self._tails
        return self.response.weigh(self._mix(up * (up - bend), down * (down + bend)))

    @lazy
    def working(self) -> Floats:
        return self._mix(1 / self._tails.slope_over_q, -1 / self._tails.slope_over_p)


class _BinaryLogitRows(_BinomialRows):
    """Everything follows from the odds against the outcome that occurred."""

    @lazy
    def _sign(self) -> Floats:
        return 1 - 2 * self.y

    @lazy
    def unit_pearson(self) -> Floats:
        odds = self._sign * self.eta
        return np.exp(odds, out=odds)

    @lazy
    def _odds(self) -> Floats:
        odds = self.unit_pearson
        return odds if odds.max(initial=0) < 1e300 else np.minimum(odds, 1e300)

    @lazy
    def _hit(self) -> Floats:
        """Minus the probability of the outcome that occurred."""
        hit = -1 - self._odds
        return np.reciprocal(hit, out=hit)

    @lazy
    def deviance(self) -> Any:
        if self._odds is not self.unit_pearson:
            return self.response.total(self.unit_deviance)
        return 2 * self.response.total(np.log1p(self._odds))

    @lazy
    def residual(self) -> Floats:
        residual = self._odds * self._hit
        residual *= self._sign
        return residual

    @lazy
    def score(self) -> Floats:
        return self.response.weigh(self.residual)

    @lazy
    def expected(self) -> Floats:
        return self.response.weigh(self._odds * self._hit * self._hit)

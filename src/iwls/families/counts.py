"""The Poisson, quasi-Poisson and negative binomial families."""

import math
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from iwls.basics import Floats, lazy
from iwls.errors import IwlsError
from iwls.families.base import Family, Interval
from iwls.families.power import PowerVariance
from iwls.families.rows import Response, Rows, log_ratio, y_log_y
from iwls.links import Link, Log

if TYPE_CHECKING:
    from iwls.families.distributions import Distribution


def _shrunk_counts(y: Floats, center: float) -> tuple[Floats, float]:
    """Each count's posterior mean under an exponential prior, so that rare counts start near the average."""
    trust = center / (center + 1)
    return trust * (y + 1), trust


def poisson_peak(y: Floats) -> Floats:
    """The log probability of a Poisson count at its own mean; Stirling's series where the terms cancel."""
    whole = y.astype(np.intp)
    if len(y) and whole.max() < len(_PEAKS) and whole.min() >= 0 and (whole == y).all():
        return _PEAKS[whole]
    from scipy.special import gammaln

    direct = y_log_y(y) - y - gammaln(y + 1)
    return np.where(y < 1e4, direct, -0.5 * np.log(2 * np.pi * y) - 1 / (12 * y))


_PEAKS: Floats = np.array([k * math.log(max(k, 1)) - k - math.lgamma(k + 1) for k in range(256)])


class _PoissonVariance(PowerVariance):
    power = 1
    default_link = canonical_link = "log"
    support = Interval(0)

    def start(self, y: Floats, center: float) -> tuple[Floats, float]:
        return _shrunk_counts(y, center) if self.mean_range[1] > 1 else super().start(y, center)


class QuasiPoisson(_PoissonVariance):
    """Poisson means with an estimated dispersion, and so no likelihood."""

    name = "quasipoisson"


class Poisson(_PoissonVariance):
    """Counts whose variance equals their mean."""

    name = "poisson"
    fixed_dispersion = discrete = True

    def log_density(self, y: Floats, mean: Floats, weights: Floats, scale: float) -> Floats:
        return weights * (poisson_peak(y) - self.unit_deviance(y, mean) / 2)

    def distribution(self, mean: Floats, weights: Floats, scale: float) -> "Distribution":
        from iwls.families.distributions import PoissonCounts

        return PoissonCounts(mean, weights)

    def saturated(self, response: Response, scale: float) -> float:
        return float(response.total(poisson_peak(response.y)))


class NegativeBinomial(Family):
    """Counts with variance mean + mean² / theta.

    Args:
        theta: The shape; estimated by maximum likelihood if left out. Infinity is the Poisson.
        link: The link, `log` by default.
    """

    name = "negative_binomial"
    default_link = "log"
    support = Interval(0)
    fixed_dispersion = discrete = True
    shape_name = "theta"

    def __init__(self, theta: float | None = None, link: str | Link | None = None) -> None:
        super().__init__(link)
        if theta is not None and not (isinstance(theta, Real) and theta > 0):
            raise IwlsError(f"theta must be a positive number, not {theta!r}. Leave it out to estimate it.")
        self.theta: Any = None if theta is None else float(theta)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 + mean / float(self.theta))

    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        theta = float(self.theta)
        if math.isinf(theta):
            return Poisson().unit_deviance(y, mean)
        # The usual two terms are each of the size of y, and cancel where counts are far above theta.
        excess = (y - mean) / mean * (theta / (y + theta))
        odds = np.where(
            np.abs(excess) < 0.5,
            np.log1p(np.maximum(excess, -0.5)),
            log_ratio(y / (y + theta), mean / (mean + theta)),
        )
        return 2 * (y * odds - theta * log_ratio(y + theta, mean + theta))

    def distribution(self, mean: Floats, weights: Floats, scale: float) -> "Distribution":
        from iwls.families.distributions import NegativeBinomialCounts

        if math.isinf(self.theta):
            return Poisson().distribution(mean, weights, scale)
        return NegativeBinomialCounts(mean, weights, self.theta)

    def curvature_ratio(self, y: Floats, mean: Floats) -> Floats:
        return y / mean + (y - mean) / (mean + float(self.theta))

    def log_density(self, y: Floats, mean: Floats, weights: Floats, scale: float) -> Floats:
        theta, (values, rows) = float(self.theta), np.unique(y, return_inverse=True)
        peak = poisson_peak(values)
        if math.isfinite(theta):
            peak += poisson_peak(np.array([theta])) - poisson_peak(values + theta) - np.log1p(values / theta)
        return weights * (peak[rows] - (0 if mean is y else self.unit_deviance(y, mean) / 2))

    def start(self, y: Floats, center: float) -> tuple[Floats, float]:
        return _shrunk_counts(y, center) if self.mean_range[1] > 1 else super().start(y, center)

    def at(self, response: Response, eta: Floats) -> Rows:
        if math.isinf(self.theta):
            return Poisson(self.link).at(response, eta)
        return (_NegativeBinomialLogRows if type(self.link) is Log else Rows)(self, response, eta)


class _NegativeBinomialLogRows(Rows):
    family: NegativeBinomial

    @lazy
    def _damping(self) -> Floats:
        theta = float(self.family.theta)
        return theta / (theta + self.mean)

    @lazy
    def deviance(self) -> Any:
        y, response, theta = self.y, self.response, float(self.family.theta)
        sizes = response.weigh(y + theta)
        peak = response.remembered("y log y", lambda: response.total(y_log_y(y)))
        constant = peak - response.remembered(("theta", theta), lambda: np.dot(np.log1p(y / theta), sizes))
        varying = np.dot(np.log1p(self.mean / theta), sizes) - np.dot(self.eta, response.weigh(y))
        if np.any(constant + varying < 1e-4 * peak):  # with large counts each part cancels within itself
            return response.total(self.unit_deviance)
        return self._difference(constant, varying)

    @lazy
    def score(self) -> Floats:
        return self.response.weigh(self.residual * self._damping)

    @lazy
    def expected(self) -> Floats:
        return self.response.weigh(self.mean * self._damping)

    @lazy
    def observed(self) -> Floats:
        return self.expected * self._damping * (1 + self.y / float(self.family.theta))

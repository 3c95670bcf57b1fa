"""The Gaussian, Gamma and inverse Gaussian families. Their prior weights are precisions."""

import math
from typing import TYPE_CHECKING

import numpy as np

from iwls.basics import Floats, lazy
from iwls.families.base import Interval, Likelihood, Total
from iwls.families.power import PowerVariance
from iwls.families.rows import Response, Rows

if TYPE_CHECKING:
    from iwls.families.distributions import Distribution


class _ExactSaddlepoint(PowerVariance):
    """A family whose density is a normal curve in the deviance, over the response's own variance."""

    def log_density(self, y: Floats, mean: Floats, weights: Floats, scale: float) -> Floats:
        spread = np.log(2 * np.pi * scale / weights) + (self.power * np.log(y) if self.power else 0)
        return -0.5 * (spread + weights * self.unit_deviance(y, mean) / scale)

    def likelihood(self, total: Total, nobs: float) -> Likelihood:
        best = total(lambda rows: self.saturated(rows, 1.0))
        return lambda deviance: (
            best - nobs / 2 * (math.log(deviance / nobs) + 1) if deviance > 0 else math.inf
        )


class Gaussian(_ExactSaddlepoint):
    """Normal responses with constant variance."""

    name = "gaussian"
    power = 0
    default_link = canonical_link = "identity"

    def distribution(self, mean: Floats, weights: Floats, scale: float) -> "Distribution":
        from iwls.families.distributions import Normal

        return Normal(mean, scale / weights)

    @property
    def linear(self) -> bool:
        return self.canonical

    def at(self, response: Response, eta: Floats) -> Rows:
        return (_LeastSquaresRows if self.linear else Rows)(self, response, eta)


class _LeastSquaresRows(Rows):
    @lazy
    def unit_deviance(self) -> Floats:
        return self.residual * self.residual

    @lazy
    def unit_pearson(self) -> Floats:
        return self.unit_deviance

    @lazy
    def score(self) -> Floats:
        return self.response.weigh(self.residual)

    @lazy
    def expected(self) -> Floats:
        return self.response.weigh(np.ones_like(self.eta))


class InverseGaussian(_ExactSaddlepoint):
    """Positive responses whose variance grows with the cube of the mean."""

    name = "inverse_gaussian"
    power = 3
    default_link = canonical_link = "inverse_squared"
    support = Interval(0, closed=False)

    def distribution(self, mean: Floats, weights: Floats, scale: float) -> "Distribution":
        from iwls.families.distributions import InverseGaussianAmounts

        return InverseGaussianAmounts(mean, scale / weights)


class Gamma(PowerVariance):
    """Positive responses with a constant coefficient of variation."""

    name = "gamma"
    power = 2
    default_link = canonical_link = "inverse"
    support = Interval(0, closed=False)

    def distribution(self, mean: Floats, weights: Floats, scale: float) -> "Distribution":
        from iwls.families.distributions import GammaAmounts

        return GammaAmounts(mean, weights / scale)

    def log_density(self, y: Floats, mean: Floats, weights: Floats, scale: float) -> Floats:
        shape = weights / scale
        return gamma_peak(shape) - np.log(y) - shape * self.unit_deviance(y, mean) / 2

    def likelihood(self, total: Total, nobs: float) -> Likelihood:
        logs, weighted = total(lambda rows: (rows.count(np.log(rows.y)), int((rows.prior != 1).any())))

        def from_deviance(deviance: float) -> float:
            if deviance <= 0:
                return math.inf
            shape = nobs / deviance
            if weighted:
                return float(total(lambda rows: rows.count(gamma_peak(shape * rows.prior))) - logs - nobs / 2)
            return float(nobs * gamma_peak(np.array(shape)) - logs - nobs / 2)

        return from_deviance


def gamma_peak(shape: Floats) -> Floats:
    """The log density at 1 of a Gamma variable with mean 1; Stirling's series where the terms cancel."""
    from scipy.special import gammaln

    direct = shape * (np.log(shape) - 1) - gammaln(shape)
    return np.where(shape < 1e4, direct, 0.5 * np.log(shape / (2 * np.pi)) - 1 / (12 * shape))

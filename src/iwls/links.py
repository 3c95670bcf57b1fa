"""Link functions: how a mean and a linear predictor determine each other."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from iwls.basics import Floats
from iwls.errors import choose

_INF = math.inf


class Tails(NamedTuple):
    """A probability p and its complement q, in forms that stay accurate where either rounds to 1."""

    log_p: Floats
    log_q: Floats
    slope_over_p: Floats
    slope_over_q: Floats


class Link(ABC):
    """A link function. To add one, subclass this with a `name`, `link`, `inverse` and `slope`.

    Attributes:
        name: What summaries call the link.
        means: The range of means that the link can produce.
        domain: The range of linear predictors that it accepts.
    """

    name = "custom"
    means = (-_INF, _INF)
    domain = (-_INF, _INF)

    @abstractmethod
    def link(self, mean: Floats) -> Floats:
        """The linear predictor of a mean."""

    @abstractmethod
    def inverse(self, eta: Floats) -> Floats:
        """The mean of a linear predictor."""

    @abstractmethod
    def slope(self, eta: Floats) -> Floats:
        """The derivative of `inverse`."""

    def bend(self, eta: Floats) -> Floats:
        """The second derivative of `inverse` over the first. By default it is found numerically."""
        step = 1e-5 * np.maximum(np.abs(eta), 1e-3)
        return (self.slope(eta + step) - self.slope(eta - step)) / (2 * step * self.slope(eta))

    def tails(self, eta: Floats) -> Tails:
        """The mean as a probability. Override this to keep accuracy far into the tails."""
        mean, slope = self.inverse(eta), self.slope(eta)
        tiny = np.finfo(float).tiny
        return Tails(np.log(mean), np.log1p(-mean), slope / (mean + tiny), slope / (1 - mean + tiny))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Identity(Link):
    """The mean itself."""

    name = "identity"

    def link(self, mean: Floats) -> Floats:
        return mean

    def inverse(self, eta: Floats) -> Floats:
        return eta

    def slope(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def bend(self, eta: Floats) -> Floats:
        return np.zeros_like(eta)


class Log(Link):
    """The logarithm of the mean."""

    name = "log"
    means = (0.0, _INF)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def inverse(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def slope(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def bend(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def tails(self, eta: Floats) -> Tails:
        log_q = np.where(eta < -1, np.log1p(-np.exp(eta)), np.log(-np.expm1(eta)))
        return Tails(eta, log_q, np.ones_like(eta), 1 / np.expm1(-eta))


class Logit(Link):
    """The log odds."""

    name = "logit"
    means = (0.0, 1.0)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean) - np.log1p(-mean)

    def inverse(self, eta: Floats) -> Floats:
        return 1 / (1 + np.exp(-eta))

    def slope(self, eta: Floats) -> Floats:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def bend(self, eta: Floats) -> Floats:
        return -np.tanh(eta / 2)

    def tails(self, eta: Floats) -> Tails:
        log_larger = -np.log1p(np.exp(-np.abs(eta)))
        log_p, log_q = log_larger + np.minimum(eta, 0), log_larger - np.maximum(eta, 0)
        return Tails(log_p, log_q, np.exp(log_q), np.exp(log_p))


class Probit(Link):
    """The normal quantile."""

    name = "probit"
    means = (0.0, 1.0)

    def link(self, mean: Floats) -> Floats:
        from scipy.special import ndtri

        return np.asarray(ndtri(mean))

    def inverse(self, eta: Floats) -> Floats:
        from scipy.special import ndtr

        return np.asarray(ndtr(eta))

    def slope(self, eta: Floats) -> Floats:
        return np.exp(-0.5 * eta * eta) / math.sqrt(2 * math.pi)

    def bend(self, eta: Floats) -> Floats:
        return -eta

    def tails(self, eta: Floats) -> Tails:
        from scipy.special import erfcx

        # Mills' ratio gives the smaller tail without underflow, for one costly call.
        mills = math.sqrt(math.pi / 2) * erfcx(np.abs(eta) * math.sqrt(0.5))
        log_density = -0.5 * eta * eta - 0.5 * math.log(2 * math.pi)
        density = np.exp(log_density)
        small = density * mills
        return _by_side(eta, np.log(mills) + log_density, np.log1p(-small), 1 / mills, density / (1 - small))


class Cauchit(Link):
    """The Cauchy quantile."""

    name = "cauchit"
    means = (0.0, 1.0)

    def link(self, mean: Floats) -> Floats:
        return np.tan(np.pi * (mean - 0.5))

    def inverse(self, eta: Floats) -> Floats:
        return np.arctan2(1, -eta) / np.pi

    def slope(self, eta: Floats) -> Floats:
        return 1 / (np.pi * (1 + eta * eta))

    def bend(self, eta: Floats) -> Floats:
        return -2 * eta / (1 + eta * eta)

    def tails(self, eta: Floats) -> Tails:
        small, slope = self.inverse(-np.abs(eta)), self.slope(eta)
        return _by_side(eta, np.log(small), np.log1p(-small), slope / small, slope / (1 - small))


def _by_side(
    eta: Floats, log_small: Floats, log_large: Floats, over_small: Floats, over_large: Floats
) -> Tails:
    """The tails of a symmetric link, from those of its smaller and its larger probability."""
    left = eta < 0
    return Tails(
        np.minimum(log_large, np.where(left, log_small, 0)),
        np.minimum(log_large, np.where(left, 0, log_small)),
        np.where(left, over_small, over_large),
        np.where(left, over_large, over_small),
    )


class CLogLog(Link):
    """The complementary log-log: the logarithm of a cumulative hazard."""

    name = "cloglog"
    means = (0.0, 1.0)

    def link(self, mean: Floats) -> Floats:
        return np.log(-np.log1p(-mean))

    def inverse(self, eta: Floats) -> Floats:
        return -np.expm1(-np.exp(eta))

    def slope(self, eta: Floats) -> Floats:
        hazard = self._hazard(eta)
        return hazard * np.exp(-hazard)

    def bend(self, eta: Floats) -> Floats:
        return 1 - self._hazard(eta)

    def tails(self, eta: Floats) -> Tails:
        hazard = self._hazard(eta)
        log_p = np.where(hazard > 1, np.log1p(-np.exp(-hazard)), eta + np.log(-np.expm1(-hazard) / hazard))
        return Tails(log_p, -hazard, hazard / np.expm1(hazard), hazard)

    @staticmethod
    def _hazard(eta: Floats) -> Floats:
        """Kept finite and positive, so that its products with a vanishing factor vanish."""
        return np.exp(np.clip(eta, -700, 700))


class Inverse(Link):
    """The reciprocal of the mean."""

    name = "inverse"

    def link(self, mean: Floats) -> Floats:
        return 1 / mean

    def inverse(self, eta: Floats) -> Floats:
        return 1 / eta

    def slope(self, eta: Floats) -> Floats:
        return -1 / (eta * eta)

    def bend(self, eta: Floats) -> Floats:
        return -2 / eta


class InverseSquared(Link):
    """The reciprocal of the squared mean."""

    name = "inverse_squared"
    means = domain = (0.0, _INF)

    def link(self, mean: Floats) -> Floats:
        return 1 / (mean * mean)

    def inverse(self, eta: Floats) -> Floats:
        return 1 / np.sqrt(eta)

    def slope(self, eta: Floats) -> Floats:
        return -0.5 / (eta * np.sqrt(eta))

    def bend(self, eta: Floats) -> Floats:
        return -1.5 / eta


class Sqrt(Link):
    """The square root of the mean."""

    name = "sqrt"
    means = domain = (0.0, _INF)

    def link(self, mean: Floats) -> Floats:
        return np.sqrt(mean)

    def inverse(self, eta: Floats) -> Floats:
        return eta * eta

    def slope(self, eta: Floats) -> Floats:
        return 2 * eta

    def bend(self, eta: Floats) -> Floats:
        return 1 / eta


LINKS: dict[str, Link] = {
    link.name: link
    for link in (
        Identity(), Log(), Logit(), Probit(), CLogLog(), Cauchit(), Inverse(), InverseSquared(), Sqrt(),
    )
}  # fmt: skip


def get_link(link: str | Link) -> Link:
    """The link with this name, or the given one."""
    return link if isinstance(link, Link) else LINKS[choose("link", link, list(LINKS))]

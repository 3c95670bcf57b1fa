"""What families whose variance is a power of the mean have in common."""

from typing import Any

import numpy as np

from iwls.basics import Floats, lazy
from iwls.families.base import Family
from iwls.families.rows import Response, Rows, log_ratio, y_log_y
from iwls.links import Log


class PowerVariance(Family):
    """A family with variance mean ** power."""

    power: float

    def variance(self, mean: Floats) -> Floats:
        return mean**self.power

    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        power = self.power
        if power == 0:
            return (y - mean) ** 2
        if power == 1:
            return 2 * (y * log_ratio(y, mean) - (y - mean))
        if power == 2:
            return 2 * ((y - mean) / mean - log_ratio(y, mean))
        if power == 3:
            return (y / mean - 1) ** 2 / y
        logs = log_ratio(y, mean)
        positive = y ** (2 - power) * (np.expm1((power - 2) * logs) / (2 - power))
        positive -= y ** (2 - power) * (np.expm1((power - 1) * logs) / (1 - power))
        return 2 * np.where(y > 0, positive, mean ** (2 - power) / (2 - power))

    def curvature_ratio(self, y: Floats, mean: Floats) -> Floats:
        return np.ones_like(mean) if self.power == 0 else 1 - self.power + self.power * y / mean

    def at(self, response: Response, eta: Floats) -> Rows:
        if type(self.link) is Log and self.power >= 1 and type(self).variance is PowerVariance.variance:
            return (_PoissonLogRows if self.power == 1 else _PowerLogRows)(self, response, eta)
        return Rows(self, response, eta)


class _PoissonLogRows(Rows):
    """One exponential a row."""

    @lazy
    def deviance(self) -> Any:
        y, response = self.y, self.response
        constant = response.remembered("poisson", lambda: response.total(y_log_y(y) - y))
        return self._difference(constant, response.total(self.mean) - np.dot(self.eta, response.weigh(y)))

    @lazy
    def score(self) -> Floats:
        return self.response.weigh(self.residual)

    @lazy
    def expected(self) -> Floats:
        return self.response.weigh(self.mean)


class _PowerLogRows(Rows):
    """Everything is a mix of y * mean ** (1 - power) and mean ** (2 - power)."""

    family: PowerVariance

    @lazy
    def _pull(self) -> Floats:
        exponent = (1 - self.family.power) * self.eta
        if self.family.power < 2:  # a zero pulls with nothing, however far its mean has fallen
            exponent *= self.y > 0
        return self.response.weigh(self.y) * np.exp(exponent)

    @lazy
    def expected(self) -> Floats:
        power = self.family.power
        return self.response.weigh(np.ones_like(self.eta) if power == 2 else np.exp((2 - power) * self.eta))

    @lazy
    def score(self) -> Floats:
        return self._pull - self.expected

    @lazy
    def observed(self) -> Floats:
        power = self.family.power
        return self._pull if power == 2 else (power - 1) * self._pull + (2 - power) * self.expected

    @lazy
    def deviance(self) -> Any:
        y, response, power = self.y, self.response, self.family.power
        if power == 2:
            constant = response.remembered(power, lambda: -response.total(np.log(y) + 1))
            return self._difference(constant, self._pull.sum(axis=-1) + response.total(self.eta))
        constant = response.remembered(power, lambda: response.total(y ** (2 - power)))
        varying = self._pull.sum(axis=-1) / (power - 1) + self.expected.sum(axis=-1) / (2 - power)
        return self._difference(constant / ((1 - power) * (2 - power)), varying)

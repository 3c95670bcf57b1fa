"""What a distribution is, and what the built-in ones share."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import special

from iwls.basics import Floats, Ints, Mask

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


class Searched(Distribution):
    """A distribution whose quantiles are searched for. Its array attributes have an entry for each row."""

    @abstractmethod
    def tail(self, y: Floats, upper: bool) -> Floats:
        """P(Y > y) if `upper`, and else P(Y <= y)."""

    def cdf(self, y: Floats) -> Floats:
        return self.tail(y, False)

    def tails(self, y: Floats) -> tuple[Floats, Floats]:
        lower = self.cdf(y)
        upper, small = 1 - lower, lower > 0.999
        upper[small] = self.take(small).tail(y[small], True)
        return lower, upper

    def take(self, rows: Ints | Mask) -> Self:
        """The distribution of these rows alone."""
        part = copy.copy(self)
        vars(part).update({name: value[rows] for name, value in vars(self).items() if np.ndim(value)})
        return part


def gamma_tail(shape: Floats, value: Floats, upper: bool) -> Floats:
    return np.asarray((special.gammaincc if upper else special.gammainc)(shape, value))

"""What a family is, and what follows from its variance and deviance."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from iwls.basics import Floats, Mask, lazy
from iwls.families.rows import Response, Rows
from iwls.links import Link, get_link

if TYPE_CHECKING:
    from iwls.families.distributions import Distribution

Total = Callable[[Callable[[Response], Any]], Any]
"""Runs a function of a `Response` over all rows, and adds its results."""

Likelihood = Callable[[float], float]
"""The log-likelihood of a fit to given rows, from its deviance."""


@dataclass(frozen=True)
class Interval:
    """The values that a response may take. `closed` says whether the ends are among them."""

    low: float = -math.inf
    high: float = math.inf
    closed: bool = True

    def holds(self, values: Floats) -> Mask:
        if self.closed:
            return (values >= self.low) & (values <= self.high)
        return (values > self.low) & (values < self.high)

    def __str__(self) -> str:
        if math.isinf(self.high):
            return f"{self.low:g} or more" if self.closed else f"above {self.low:g}"
        return f"between {self.low:g} and {self.high:g}"


class Family(ABC):
    """A response distribution. To add one, subclass this with a `name`, `variance` and `unit_deviance`.

    Add `log_density` too for a likelihood, and with it AIC and `step`; and `distribution` for quantile
    residuals, prediction intervals and simulation.

    Attributes:
        name: What summaries call the family.
        default_link: The link used when none is given.
        support: The responses allowed. Means lie between the same ends.
        fixed_dispersion: Whether the dispersion is 1 rather than estimated.
        discrete: Whether responses are counts.
    """

    name = "custom"
    default_link: str | Link = "identity"
    canonical_link: str | None = None
    support = Interval()
    fixed_dispersion = False
    discrete = False
    proportion = False
    """Whether the response is a share of trials, and so may be two labels or a `cbind`."""
    shape_name: str | None = None
    """The attribute that holds a further parameter, such as theta. It is None until estimated."""
    shape_estimated = False

    def __init__(self, link: str | Link | None = None) -> None:
        if link is not None:
            self.link = get_link(link)

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """The variance at unit dispersion."""

    @abstractmethod
    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        """Each row's deviance at unit weight."""

    def log_density(self, y: Floats, mean: Floats, weights: Floats, scale: float) -> Floats:
        """Each row's log-likelihood. The default, NaN, makes this a quasi family."""
        return np.full_like(y, np.nan)

    def distribution(self, mean: Floats, weights: Floats, scale: float) -> "Distribution":
        """The responses' distribution, with variance `scale * variance(mean) / weights`."""
        raise NotImplementedError

    def curvature_ratio(self, y: Floats, mean: Floats) -> Floats:
        """Observed over expected curvature in the mean, 1 + (y - mean) V'/V; by default numerically."""
        step = 1e-6 * np.maximum(np.abs(mean), 1e-100)
        slope = (self.variance(mean + step) - self.variance(mean - step)) / (2 * step)
        return 1 + (y - mean) * slope / self.variance(mean)

    def start(self, y: Floats, center: float) -> tuple[Floats, float]:
        """Means to start from, and how far they trust each response over the average `center`."""
        low, high = self.mean_range
        if y.min(initial=center) > low and y.max(initial=center) < high and self.link.name != "inverse":
            return y, 1.0
        return np.where((y > low) & (y < high) & (y * center > 0), y + center, center) / 2, 0.5

    def at(self, response: Response, eta: Floats) -> Rows:
        """Row-wise quantities at a linear predictor."""
        return Rows(self, response, eta)

    def saturated(self, response: Response, scale: float) -> float:
        """The log-likelihood when every mean equals its response."""
        return response.count(self.log_density(response.y, response.y, response.prior, scale))

    def likelihood(self, total: Total, nobs: float) -> Likelihood:
        """Prepare to turn deviances into log-likelihoods. As in R, the dispersion is the mean deviance."""
        if self.fixed_dispersion or not self.has_likelihood:
            best = total(lambda rows: self.saturated(rows, 1.0)) if self.has_likelihood else math.nan
            return lambda deviance: float(best - deviance / 2)
        return lambda deviance: float(total(lambda rows: self.saturated(rows, deviance / nobs)) - nobs / 2)

    @property
    def has_likelihood(self) -> bool:
        return type(self).log_density is not Family.log_density

    @property
    def has_distribution(self) -> bool:
        return type(self).distribution is not Family.distribution

    @property
    def extra_parameters(self) -> int:
        """How many parameters besides the coefficients count in AIC."""
        return int(not self.fixed_dispersion) + int(self.shape_estimated)

    @lazy
    def link(self) -> Link:
        """The link function."""
        return get_link(self.default_link)

    def with_link(self, link: str | Link) -> Self:
        """A copy with another link."""
        family = copy.copy(self)
        for derived in ("mean_range", "eta_range", "limits"):
            vars(family).pop(derived, None)
        family.link = get_link(link)
        return family

    def with_shape(self, value: float, estimated: bool = True) -> Self:
        """A copy with this value of the parameter that `shape_name` names."""
        family = copy.copy(self)
        vars(family).update({str(self.shape_name): value, "shape_estimated": estimated})
        return family

    @property
    def shape(self) -> float | None:
        """The value of the parameter that `shape_name` names."""
        return None if self.shape_name is None else getattr(self, self.shape_name)

    @property
    def needs_shape(self) -> bool:
        """Whether each fit estimates that parameter afresh."""
        return self.shape_estimated or (self.shape_name is not None and self.shape is None)

    @property
    def canonical(self) -> bool:
        return self.link.name == self.canonical_link

    @property
    def linear(self) -> bool:
        """Whether the deviance is quadratic in the coefficients, so that one step solves it."""
        return False

    @lazy
    def mean_range(self) -> tuple[float, float]:
        """The means that both the family and the link allow."""
        return max(self.support.low, self.link.means[0]), min(self.support.high, self.link.means[1])

    @lazy
    def eta_range(self) -> tuple[float, float]:
        """The linear predictors that give such means."""
        if self.mean_range == self.link.means:
            return self.link.domain
        with np.errstate(all="ignore"):
            low, high = np.sort(self.link.link(np.array(self.mean_range, float)))
        return max(self.link.domain[0], float(low)), min(self.link.domain[1], float(high))

    @lazy
    def limits(self) -> tuple[float, float]:
        """The means at the lower and upper end of `eta_range`."""
        with np.errstate(all="ignore"):
            first, last = self.link.inverse(np.array(self.eta_range))
        return float(first), float(last)

    @property
    def asymptotes(self) -> list[tuple[int, float]]:
        """Where the mean levels off, as with the log and logit: the sign of eta's infinity, and the mean."""
        if self.limits[0] == self.limits[1]:
            return []
        ends = zip((-1, 1), self.eta_range, self.limits, strict=True)
        return [(sign, limit) for sign, end, limit in ends if math.isinf(end) and math.isfinite(limit)]

    def escape(self, y: Floats) -> Floats:
        """+1 or -1 for rows whose fit only improves as eta goes to that infinity; 0 for the others."""
        signs = np.zeros(len(y))
        for sign, limit in self.asymptotes:
            signs += sign * (y <= limit if limit == min(self.limits) else y >= limit)
        return signs

    @property
    def description(self) -> str:
        """For messages."""
        return f"the {self.name} family with the {self.link.name} link"

    def __repr__(self) -> str:
        shape = f"{self.shape_name}={self.shape:.6g}, " if self.shape is not None else ""
        return f"{type(self).__name__}({shape}link={self.link.name!r})"

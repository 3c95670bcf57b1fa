"""The Tweedie family."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from iwls.basics import Floats
from iwls.errors import IwlsError
from iwls.families.base import Interval, Likelihood, Total
from iwls.families.counts import poisson_peak
from iwls.families.power import PowerVariance
from iwls.links import Link

if TYPE_CHECKING:
    from iwls.families.distributions import Distribution

_CANONICAL: dict[float | None, str] = {0: "identity", 1: "log", 2: "inverse", 3: "inverse_squared"}


class Tweedie(PowerVariance):
    """Responses with variance mean ** power. Between 1 and 2 they are positive amounts or exact zeros.

    Args:
        power: 0, or 1 or more. Left out, it is estimated by maximum likelihood: below 2 if any
            response is zero.
        link: The link, `log` by default.
    """

    name = "tweedie"
    default_link = "log"
    shape_name = "power"

    def __init__(self, power: float | None = None, link: str | Link | None = None) -> None:
        super().__init__(link)
        if power is not None and not (isinstance(power, Real) and (power == 0 or 1 <= power < 100)):
            raise IwlsError(
                f"The Tweedie power must be 0, or 1 or more, not {power!r}. Leave it out to estimate it."
            )
        self.power: Any = None if power is None else float(power)
        self.support = Interval() if power == 0 else Interval(0, closed=power is None or power < 2)
        self.canonical_link = _CANONICAL.get(power)

    def log_density(self, y: Floats, mean: Floats, weights: Floats, scale: float) -> Floats:
        from iwls.families.tweedie_density import peak_density

        spreads = scale / weights
        peak = poisson_peak(y / spreads) if self.power == 1 else peak_density(self.power, y, spreads)
        return peak - self.unit_deviance(y, mean) / (2 * spreads)

    def likelihood(self, total: Total, nobs: float) -> Likelihood:
        """At the best dispersion. At power 1 that would only measure the responses' spacing, so it is 1."""
        from iwls.families.tweedie_density import Profile

        if self.power != 1:
            return Profile(self.power, total)
        best = total(lambda rows: rows.count(poisson_peak(np.asarray(rows.y * rows.prior))))
        return lambda deviance: float(best - deviance / 2)

    @property
    def extra_parameters(self) -> int:
        return super().extra_parameters - (self.power == 1)

    def distribution(self, mean: Floats, weights: Floats, scale: float) -> "Distribution":
        from iwls.families import distributions

        spreads = scale / weights
        if self.power == 0:
            return distributions.Normal(mean, spreads)
        if self.power == 2:
            return distributions.GammaAmounts(mean, 1 / spreads)
        if self.power == 3:
            return distributions.InverseGaussianAmounts(mean, spreads)
        kind = distributions.CompoundAmounts if self.power < 2 else distributions.StableAmounts
        return kind(mean, spreads, self.power)

    @property
    def has_distribution(self) -> bool:
        """Power 1 with a free dispersion is the quasi-Poisson."""
        return bool(self.power != 1)

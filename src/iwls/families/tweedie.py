"""The Tweedie family."""

from numbers import Real
from typing import Any

from iwls.errors import IwlsError
from iwls.families.base import Interval
from iwls.families.power import PowerVariance
from iwls.links import Link

_CANONICAL: dict[float | None, str] = {0: "identity", 1: "log", 2: "inverse", 3: "inverse_squared"}


class Tweedie(PowerVariance):
    """Responses with variance mean ** power. Between 1 and 2 they are positive amounts or exact zeros.

    Args:
        power: 0, or 1 or more. Left out, it is estimated between 1 and 2 by maximum likelihood.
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

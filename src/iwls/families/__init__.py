"""Response distributions."""

import re

from iwls.errors import IwlsError, choose
from iwls.families.base import Family, Interval
from iwls.families.binomial import Binomial, QuasiBinomial
from iwls.families.continuous import Gamma, Gaussian, InverseGaussian
from iwls.families.counts import NegativeBinomial, Poisson, QuasiPoisson
from iwls.families.tweedie import Tweedie
from iwls.links import Link

__all__ = [
    "Binomial",
    "Family",
    "Gamma",
    "Gaussian",
    "Interval",
    "InverseGaussian",
    "NegativeBinomial",
    "Poisson",
    "QuasiBinomial",
    "QuasiPoisson",
    "Tweedie",
]

_BUILT_IN: tuple[type[Family], ...] = (
    Gaussian,
    Binomial,
    Poisson,
    Gamma,
    InverseGaussian,
    QuasiPoisson,
    QuasiBinomial,
    NegativeBinomial,
    Tweedie,
)
FAMILIES = {family.name: family for family in _BUILT_IN}


def get_family(family: str | Family | type[Family], link: str | Link | None = None) -> Family:
    """A fresh family from its name, class or an instance, with the link if one is given."""
    if isinstance(family, str):
        name = re.sub(r"[ .-]", "_", family.strip())
        family = FAMILIES[choose("family", name, list(FAMILIES))]
    if isinstance(family, type) and issubclass(family, Family):
        family = family()
    if not isinstance(family, Family):
        raise IwlsError(f"family must be a name or an object of iwls.families, not {family!r}.")
    return family.with_link(family.link if link is None else link)

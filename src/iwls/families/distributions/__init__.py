"""The distributions of responses: tail probabilities, quantiles and random draws, a row at a time."""

from iwls.families.distributions.amounts import (
    CompoundAmounts,
    GammaAmounts,
    InverseGaussianAmounts,
    Normal,
    StableAmounts,
)
from iwls.families.distributions.base import Distribution
from iwls.families.distributions.counts import BinomialShares, NegativeBinomialCounts, PoissonCounts

__all__ = [
    "BinomialShares",
    "CompoundAmounts",
    "Distribution",
    "GammaAmounts",
    "InverseGaussianAmounts",
    "NegativeBinomialCounts",
    "Normal",
    "PoissonCounts",
    "StableAmounts",
]

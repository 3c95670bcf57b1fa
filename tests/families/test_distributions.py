"""Quantiles and tails, against SciPy's and against each other."""

import numpy as np
import pytest
from scipy import stats

from iwls.families import distributions


@pytest.mark.parametrize("theta", [None, 0.05, 3.0, 1e6])
def test_small_and_large_counts_match_scipy(theta):
    random = np.random.default_rng(0)
    mean, weights = np.exp(random.uniform(-8, 6, 3000)), random.choice([0.5, 1, 3], 3000)
    if theta is None:
        ours, theirs = distributions.PoissonCounts(mean, weights), stats.poisson(mean * weights)
    else:
        ours = distributions.NegativeBinomialCounts(mean, weights, theta)
        theirs = stats.nbinom(theta * weights, theta / (theta + mean))
    levels, counts = stats.norm.cdf(random.normal(0, 1.5, 3000)), random.integers(-2, 60, 3000)
    np.testing.assert_array_equal(np.rint(ours.quantile(levels) * weights), theirs.ppf(levels))
    lower, upper = ours.tails(counts / weights)
    np.testing.assert_allclose(lower, theirs.cdf(counts), rtol=1e-7, atol=1e-200)
    np.testing.assert_allclose(upper, theirs.sf(counts), rtol=1e-3, atol=1e-200)


@pytest.mark.parametrize("power", [1.01, 1.5, 1.999, 2.5, 3, 6])
def test_quantiles_of_amounts_invert_the_cdf(power):
    random = np.random.default_rng(1)
    mean, levels = np.exp(random.normal(size=60)), stats.norm.cdf(random.normal(0, 2, 60))
    spread = np.exp(random.uniform(-8, 3, 60)) * mean ** (2 - power)
    if power == 3:
        amounts = distributions.InverseGaussianAmounts(mean, spread)
    else:
        kind = distributions.CompoundAmounts if power < 2 else distributions.StableAmounts
        amounts = kind(mean, spread, power)
    with np.errstate(all="ignore"):
        reached, zero = amounts.cdf(amounts.quantile(levels)), amounts.cdf(np.zeros(60))
    np.testing.assert_allclose(reached, np.maximum(levels, zero), rtol=1e-8)

"""Awkward likelihoods, checked against their optimality conditions written out by hand."""

import os

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls

import iwls
from iwls.families import NegativeBinomial, Tweedie

SEEDS = range(int(os.environ.get("IWLS_TEST_SEEDS", "60")))
pytestmark = pytest.mark.filterwarnings("ignore::iwls.IwlsWarning")


def regressors(random):
    n = int(random.choice([20, 60, 400]))
    data = pd.DataFrame(
        {"x": random.random(n), "z": random.integers(0, 4, n) / 3, "d": random.integers(0, 2, n)}
    )
    return data, np.column_stack([np.ones(n), data]), n


BOUNDED = {  # the response, its score in eta, and the range of eta
    ("binomial", "log"): (
        lambda r, t: r.random(len(t)) < np.minimum(np.exp(2 * t - 1.7), 1),
        lambda y, m: np.where(y, 1, -m / (1 - m)),
        (-np.inf, 0),
    ),
    ("binomial", "identity"): (
        lambda r, t: r.random(len(t)) < 1.4 * t - 0.2,
        lambda y, m: np.where(y, 1 / m, -1 / (1 - m)),
        (0, 1),
    ),
    ("poisson", "identity"): (
        lambda r, t: r.poisson(np.maximum(8 * t - 2, 0)),
        lambda y, m: np.where(y > 0, y / m, 0) - 1,
        (0, np.inf),
    ),
    ("poisson", "sqrt"): (
        lambda r, t: r.poisson(np.maximum(4 * t - 1, 0) ** 2),
        lambda y, m: 2 * (np.where(y > 0, y / m**0.5, 0) - m**0.5),
        (0, np.inf),
    ),
}


@pytest.mark.parametrize("seed", SEEDS)
def test_bounded_fits_meet_the_kuhn_tucker_conditions(seed):
    random = np.random.default_rng(seed)
    (family, link), (draw, score, (low, high)) = list(BOUNDED.items())[seed % 4]
    data, x, _ = regressors(random)
    y = draw(random, (0.6 * data.x + 0.3 * data.z + 0.1 * data.d).to_numpy()).astype(float)
    fit = iwls.glm("y ~ x + z + d", data.assign(y=y), family, link=link)
    eta, mean = fit.linear_predictor.to_numpy(), fit.fittedvalues.to_numpy()
    assert fit.converged and ((eta >= low) & (eta <= high)).all()
    assert fit.boundary == bool(((eta == low) | (eta == high))[np.isfinite(eta)].any())
    with np.errstate(all="ignore"):
        gradient = x.T @ score(y, mean)
    finite = np.isfinite(eta)
    normals = np.vstack([-x[(eta == low) & finite], x[eta == high], np.zeros(4)])
    assert nnls(normals.T, gradient)[1] < 1e-6
    assert np.isfinite([fit.pearson_chi2, fit.aic, *fit.resid_deviance, *fit.resid_pearson]).all()


SKEWED = [  # the family, its variance power, and the link with the power of the mean that is its slope
    ("gamma", 2, "inverse", 2),
    ("gamma", 2, "identity", 0),
    ("gamma", 2, "log", 1),
    ("gamma", 2, "sqrt", 0.5),
    ("inverse_gaussian", 3, "inverse_squared", 3),
    ("inverse_gaussian", 3, "log", 1),
    ("inverse_gaussian", 3, "identity", 0),
    (Tweedie(power=2.7), 2.7, "log", 1),
    (Tweedie(power=1.9), 1.9, "log", 1),
    ("gaussian", 0, "log", 1),
    ("gaussian", 0, "inverse", 2),
    ("quasipoisson", 1, "inverse", 2),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_heavy_tailed_fits_solve_their_score_equations_in_any_units(seed):
    random = np.random.default_rng(seed)
    family, power, link, slope = SKEWED[seed % len(SKEWED)]
    data, x, n = regressors(random)
    shape = random.choice([0.5, 2] if power in (0, 3) else [0.3, 1, 5])
    y = random.gamma(shape, np.exp(2 * data.x - data.z) / shape, n) * 10.0 ** random.integers(-9, 9) * 1.0
    fit = iwls.glm("y ~ x + z + d", data.assign(y=y), family, link=link)
    mean = fit.fittedvalues.to_numpy()
    if not (fit.separated or fit.boundary):
        scores = (y - mean) * mean ** (slope - power)
        sizes = (y + np.abs(mean)) * np.abs(mean) ** (slope - power)
        assert np.abs(x.T @ scores).max() < 1e-6 * sizes.sum()
    assert fit.converged and fit.deviance <= fit.null_deviance


@pytest.mark.parametrize("family", ["poisson", "binomial", NegativeBinomial(theta=1.5)])
@pytest.mark.parametrize("rows", [3_000, 60_000])
def test_a_small_level_far_from_a_rare_average(family, rows):
    y, g = np.zeros(rows), np.array(["common"] * rows, object)
    y[:3], g[-10:], y[-5:] = 1, "risky", 1
    fit = iwls.glm("y ~ g", {"y": y, "g": g}, family)
    np.testing.assert_allclose(fit.predict({"g": ["common", "risky"]}), [3 / (rows - 10), 0.5], rtol=1e-9)
    assert fit.n_iter < 20


def test_counts_of_very_different_sizes():
    data = {"g": list("aaabbb"), "y": [1, 2, 3, 1e13, 1e13 + 4e6, 1e13 - 4e6]}
    fit = iwls.glm("y ~ g", data, "poisson")
    np.testing.assert_allclose(fit.params, [np.log(2), np.log(5e12)], rtol=1e-9)
    np.testing.assert_allclose(fit.bse, [6**-0.5, 6**-0.5], rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "gamma", "quasipoisson", "inverse_gaussian"])
def test_a_perfect_fit(family):
    x = np.arange(1.0, 30)
    fit = iwls.glm("y ~ x", {"x": x, "y": np.exp(0.5 + 0.1 * x)}, family, link="log")
    np.testing.assert_allclose(fit.params, [0.5, 0.1], rtol=1e-10)
    assert fit.deviance < 1e-20


def test_only_a_cap_on_iterations_gives_an_unconverged_fit():
    with pytest.warns(iwls.IwlsWarning, match="did not converge"):
        fit = iwls.glm("child ~ last", iwls.datasets.book_club(), "poisson", max_iter=1)
    assert not fit.converged and fit.n_iter == 1


def test_no_valid_mean_is_an_error():
    with pytest.raises(iwls.IwlsError, match="valid mean"):
        iwls.glm("y ~ 0 + x", {"x": [-1.0, 1, 2], "y": [1.0, 2, 3]}, "gamma", link="identity")


def test_a_level_of_zeros_lies_on_the_boundary_of_an_identity_link():
    data = {"g": list("aaabbb"), "y": [1, 2, 3, 0, 0, 0]}
    for link, expected in (("identity", [2, -2]), ("sqrt", [2**0.5, -(2**0.5)])):
        with pytest.warns(iwls.IwlsWarning, match="boundary"):
            fit = iwls.glm("y ~ g", data, "poisson", link=link)
        np.testing.assert_allclose(fit.params, expected, rtol=1e-9)
        assert fit.boundary and fit.fittedvalues.tolist()[3:] == [0, 0, 0]


@pytest.mark.parametrize("seed", range(12))
def test_theta_maximizes_the_profile_likelihood(seed):
    random = np.random.default_rng(seed)
    data, _, n = regressors(random)
    theta = [0.1, 1, 30][seed % 3]
    data["y"] = random.poisson(random.gamma(theta, np.exp(data.x + seed % 4 * 2) / theta, n))
    fit = iwls.glm("y ~ x + z", data, "negative_binomial")
    others = [1e3, 1e5] if fit.boundary else [fit.family.theta * 0.999, fit.family.theta * 1.001]
    assert all(iwls.glm("y ~ x + z", data, NegativeBinomial(other)).llf < fit.llf for other in others)

"""The Tweedie density, likelihood and power, against R's tweedie package."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize

import iwls
from iwls.families import Tweedie
from iwls.families.tweedie_density import correction, peak_density

R = json.loads(Path(__file__).with_name("r_tweedie.json").read_text())
GRID, DATA = pd.DataFrame(R["grid"]), pd.DataFrame(R["data"])


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("power", GRID.power.unique())
def test_density_and_cdf_are_rs(power):
    rows, family = GRID[GRID.power == power], Tweedie(power)
    y, mean, weights = rows.y.to_numpy(), np.full(len(rows), 1.3), 1 / rows.phi.to_numpy()
    np.testing.assert_allclose(
        np.exp(family.log_density(y, mean, weights, 1.0)), rows.density, rtol=1e-7, atol=1e-200
    )
    np.testing.assert_allclose(family.distribution(mean, weights, 1.0).cdf(y), rows.cdf, atol=1e-7)


@pytest.mark.parametrize("power", [1.02, 1.5, 1.999, 2.001, 2.5, 8])
@pytest.mark.parametrize("scale", [1e-7, 1e-3, 0.3, 8])
def test_density_has_the_right_mean_and_variance(power, scale):
    logs = np.linspace(-1, 1, 20_001) * (12 * np.sqrt(scale) if scale < 0.01 else 9)
    y = np.exp(logs)
    mass = y * np.exp(Tweedie(power).log_density(y, np.ones_like(y), np.ones_like(y), scale))
    assert integrate.trapezoid(mass * y, logs) == pytest.approx(1, rel=1e-4)
    if scale < 1:
        assert integrate.trapezoid(mass * (y - 1) * y, logs) == pytest.approx(scale, rel=1e-3)


@pytest.mark.parametrize("power", [1.01, 1.1, 1.6, 2, 2.2, 5])
def test_interpolation_is_the_series(power):
    logs = np.random.default_rng(0).uniform(-7, 3, 25_000)
    found = peak_density(power, np.ones_like(logs), np.exp(logs)) + (np.log(2 * np.pi) + logs) / 2
    np.testing.assert_allclose(found[:500], correction(power, logs[:500]), atol=1e-7, rtol=1e-9)


@pytest.mark.parametrize(
    "case", list(pd.DataFrame(R["fixed"]).itertuples()), ids=lambda case: str(case.power)
)
def test_likelihood_is_at_the_best_dispersion(case):
    fit = iwls.glm(f"{case.response} ~ x", DATA, Tweedie(case.power), weights="w")
    assert fit.llf == pytest.approx(case.llf, abs=1e-6)
    assert fit.aic == pytest.approx(6 - 2 * case.llf, abs=1e-5)


def test_likelihood_far_from_the_saddlepoint_dispersion():
    y = np.zeros(3000)
    y[:12] = np.random.default_rng(1).gamma(2, 500, 12)
    family, ones = Tweedie(1.9), np.ones_like(y)
    best = optimize.minimize_scalar(
        lambda log: -family.log_density(y, ones * y.mean(), ones, np.exp(log)).sum(), bounds=(0, 12)
    )
    assert iwls.glm("y ~ 1", {"y": y}, family).llf == pytest.approx(-best.fun, abs=1e-6)


@pytest.mark.parametrize(("power", "name"), [(0, "gaussian"), (1, "poisson"), (3, "inverse_gaussian")])
def test_closed_forms(power, name):
    data = DATA.assign(y=np.ceil(DATA.amount))
    fit, same = iwls.glm("y ~ x", data, Tweedie(power)), iwls.glm("y ~ x", data, name, link="log")
    assert fit.aic == pytest.approx(same.aic, abs=1e-6)


@pytest.mark.parametrize("response", ["y", "amount"])
def test_estimated_power(response):
    fit, want = iwls.glm(f"{response} ~ x", DATA, "tweedie", weights="w"), R["estimated"][response]
    assert fit.family.power == pytest.approx(want["power"], abs=1e-3 * want["error"])
    assert fit.power_se == pytest.approx(want["error"], rel=1e-3)
    assert fit.aic == pytest.approx(8 - 2 * want["llf"], abs=1e-5)


def test_power_ignores_units_and_idle_rows_and_counts_repeats():
    data = DATA.assign(n=np.arange(len(DATA)) % 3 + 1)
    counted = iwls.glm("y ~ x", data, "tweedie", weights="w", freq_weights="n")
    rows = pd.concat([data.loc[data.index.repeat(data.n)], data.head(5).assign(w=0.0)])
    repeated = iwls.glm("I(1e6 * y) ~ x", rows, "tweedie", weights="w")
    assert repeated.family.power == pytest.approx(counted.family.power, abs=1e-5)
    assert repeated.llf == pytest.approx(counted.llf - data.n[data.y > 0].sum() * np.log(1e6), abs=1e-5)


@pytest.mark.parametrize("family", [Tweedie(1.4), "tweedie"])
def test_step_gives_each_candidates_own_aic(family):
    data = DATA.assign(noise=np.random.default_rng(3).normal(size=len(DATA)))
    table = iwls.glm("y ~ x + noise", data, family).step().search.tables[0].set_index("move")
    for move, formula in {"- x": "y ~ noise", "- noise": "y ~ x"}.items():
        assert table.value[move] == pytest.approx(iwls.glm(formula, data, family).aic, abs=1e-5)


def test_a_level_of_zeros_adds_nothing():
    zeros = DATA.head(6).assign(y=0.0, g="b")
    with pytest.warns(iwls.IwlsWarning, match="Separation"):
        fit = iwls.glm("y ~ x + g", pd.concat([DATA.assign(g="a"), zeros]), "tweedie", weights="w")
    assert fit.llf == pytest.approx(R["estimated"]["y"]["llf"], abs=1e-5)


def test_powers_that_cannot_be_estimated():
    with pytest.warns(iwls.IwlsWarning, match="end of its range"):
        fit = iwls.glm("y ~ 1", {"y": np.random.default_rng(0).poisson(2, 300)}, "tweedie")
    assert np.isnan(fit.power_se)
    with pytest.raises(iwls.IwlsError, match="zero in every row"):
        iwls.glm("y ~ 1", {"y": np.zeros(5)}, "tweedie")
    with pytest.raises(iwls.IwlsError, match="exactly"):
        iwls.glm("y ~ x", {"y": [1.0, 3.0], "x": [0, 1]}, "tweedie")

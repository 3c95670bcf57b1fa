"""Tests of overdispersion and excess zeros: their size and power by simulation, and R's likelihood ratio."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import iwls

HERE = Path(__file__).parent
TABLE = pd.read_csv(HERE.parents[1] / "reference" / "table.csv")
TESTS = (iwls.Fit.dispersion_test, iwls.Fit.zero_test)

pytestmark = pytest.mark.filterwarnings("ignore::iwls.errors.IwlsWarning")


def simulated_fit(rng, family, spread=0.0, zeros=0.0, rows=400):
    x, trials = rng.normal(size=rows), rng.integers(1, 9, rows)
    eta = 0.6 + 0.5 * x + spread * rng.normal(size=rows)
    if family == "binomial":
        y = rng.binomial(trials, expit(eta - 1))
    else:
        y = rng.poisson(np.exp(eta) * (1 if family == "poisson" else rng.gamma(2, 1, rows)))
    y = y * (rng.random(rows) >= zeros)
    response = "cbind(y, n - y)" if family == "binomial" else "y"
    return iwls.glm(f"{response} ~ x", {"x": x, "y": y, "n": trials}, family)


@pytest.mark.parametrize("family", ["poisson", "binomial", "negative_binomial"])
def test_statistics_are_standard_normal_under_the_model(family):
    rng = np.random.default_rng(0)
    fits = [simulated_fit(rng, family) for _ in range(200)]
    for test in TESTS[family == "negative_binomial" :]:
        statistics = [test(fit)["statistic"] for fit in fits]
        assert abs(np.mean(statistics)) < 0.25 and 0.85 < np.std(statistics) < 1.15


@pytest.mark.parametrize("family", ["poisson", "binomial", "negative_binomial"])
def test_departures_are_found(family):
    rng = np.random.default_rng(1)
    assert simulated_fit(rng, family, spread=0.7).dispersion_test()["p_value"] < 1e-3
    assert simulated_fit(rng, family, zeros=0.3, rows=2000).zero_test()["p_value"] < 1e-3


def test_theta_is_tested_by_its_likelihood_ratio():
    found = iwls.glm("spread ~ x + g", TABLE, "negative_binomial").dispersion_test()
    assert_allclose(found["statistic"], json.loads((HERE / "r_tests.json").read_text())["against_poisson"])
    even = iwls.glm("y ~ 1", {"y": [0, 1, 1, 2, 1, 1]}, "negative_binomial")
    assert even.dispersion_test()["p_value"] == 1 and even.zero_test()["p_value"] > 0.5


@pytest.mark.parametrize(
    ("response", "family"),
    [("count", "poisson"), ("cbind(hits, misses)", "binomial"), ("spread", "negative_binomial")],
)
@pytest.mark.parametrize("test", TESTS)
def test_frequency_weights_are_repeated_rows(response, family, test):
    counted = iwls.glm(f"{response} ~ x + g", TABLE, family, freq_weights="copies")
    repeated = iwls.glm(f"{response} ~ x + g", TABLE.loc[TABLE.index.repeat(TABLE["copies"])], family)
    assert_allclose(test(counted), test(repeated), rtol=1e-5)


@pytest.mark.parametrize(("response", "family"), [("count", "poisson"), ("cbind(hits, misses)", "binomial")])
@pytest.mark.parametrize("test", TESTS)
def test_separated_and_weightless_rows_tell_nothing(response, family, test):
    rest = TABLE["g"] != "a"
    data, formula = (
        TABLE.assign(count=TABLE["count"] * rest, hits=TABLE["hits"] * rest),
        f"{response} ~ x + g",
    )
    want = test(iwls.glm(formula, data[rest], family))["statistic"]
    assert_allclose(test(iwls.glm(formula, data, family))["statistic"], want, rtol=1e-6)
    assert_allclose(test(iwls.glm(formula, TABLE, family, weights=1 * rest))["statistic"], want, rtol=1e-6)


@pytest.mark.parametrize(
    ("response", "family", "options", "words"),
    [
        ("size", "gamma", {}, "for counts"),
        ("event", "binomial", {}, "single trials"),
        ("size", "poisson", {}, "whole counts"),
        ("count", "poisson", {"weights": "w"}, "freq_weights"),
    ],
)
@pytest.mark.parametrize("test", TESTS)
def test_refusals(response, family, options, words, test):
    with pytest.raises(iwls.IwlsError, match=words):
        test(iwls.glm(f"{response} ~ x", TABLE, family, **options))

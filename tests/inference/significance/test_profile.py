"""Profile intervals against closed forms and their definition. tests/reference compares them with R's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import expit, logit, ndtr, ndtri

import iwls

TABLE = pd.read_csv(Path(__file__).parents[2] / "reference" / "table.csv")
RISE = ndtri(0.975) ** 2

pytestmark = pytest.mark.filterwarnings("ignore::iwls.errors.IwlsWarning")


def profile(formula, data, family, **options):
    return iwls.glm(formula, data, family, **options).conf_int(method="profile")


@pytest.mark.parametrize(
    ("response", "family", "options"),
    [
        ("count", "poisson", {"weights": "w0", "exposure": "time"}),
        ("I(count * (g != 'a'))", "poisson", {}),
        ("I(count * (g != 'b'))", "poisson", {"link": "identity"}),
        ("I(count * (g != 'b'))", "poisson", {"link": "sqrt"}),
        ("I(event | g == 'b')", "binomial", {"link": "log"}),
        ("event", "binomial", {"link": "cauchit", "freq_weights": "copies"}),
        ("size", "gamma", {}),
        ("real", "gaussian", {"weights": "w"}),
        ("spread", "negative_binomial", {}),
    ],
)
def test_an_end_held_in_the_offset_raises_the_deviance_to_the_cutoff(response, family, options):
    fit = iwls.glm(f"{response} ~ g + x + I(2 * x)", TABLE, family, **options)
    ends = fit.conf_int(method="profile")
    assert ends.iloc[-1].isna().all() and ends.iloc[:-1].notna().all(axis=None)
    family = iwls.families.NegativeBinomial(fit.family.theta) if family == "negative_binomial" else family
    for end in ends.loc["x"]:
        held = iwls.glm(f"{response} ~ g", TABLE, family, offset=end * TABLE["x"], **options)
        assert_allclose((held.deviance - fit.deviance) / fit.scale, RISE, atol=2e-5)


def test_infinite_estimates_have_one_finite_end():
    data = {"g": list("aaaabbbbbcc"), "y": [0, 0, 0, 0, 1, 1, 1, 1, 1, 0, 1]}
    ends = profile("y ~ 0 + g", data, "binomial")
    assert_allclose(
        ends.iloc[:2], [[-np.inf, -logit(np.exp(-RISE / 8))], [logit(np.exp(-RISE / 10)), np.inf]], 1e-5
    )
    assert_allclose(profile("y ~ 1", {"y": [0] * 5}, "poisson"), [[-np.inf, np.log(RISE / 10)]], 1e-5)


@pytest.mark.parametrize("origin", [0, 1e6])
def test_complete_separation(origin):
    x = np.array([-3, -2, -1, 1, 2, 3.0])
    ends = profile("y ~ x + z", {"x": x + origin, "z": [1, 0, 0, 0, 0, 1], "y": x > 0}, "binomial")
    lower = brentq(lambda slope: 2 * np.log1p(np.exp(-slope * np.abs(x))).sum() - RISE, 0, 5)
    assert_allclose(ends.loc[["x", "z"]], [[lower, np.inf], [-np.inf, np.inf]], 1e-5)


def test_an_interval_ends_at_the_edge_of_the_means():
    ends = profile("y ~ g", {"g": list("aaaabb"), "y": [0, 0, 0, 0, 3, 4]}, "poisson", link="identity")
    assert_allclose(ends.loc["Intercept"], [0, RISE / 8], atol=1e-6)
    ends = profile("y ~ 1", {"y": [1] * 6}, "binomial", link="log")
    assert_allclose(ends, [[-RISE / 12, 0]], atol=1e-6)


def test_a_likelihood_that_levels_off_gives_an_infinite_end():
    ends = profile("y ~ 1", {"y": [0.1, 0.2, 3.0]}, "gaussian", link="log")
    assert ends.iloc[0, 0] == -np.inf and np.isfinite(ends.iloc[0, 1])


@pytest.mark.parametrize("method", ["ml", "firth"])
def test_origins_and_units_do_not_matter(method):
    def ends(year):
        data = TABLE.assign(t=year)
        return profile("event ~ g + t + I(t^2) + I(t^3)", data, "binomial", method=method)

    near, far = ends(TABLE["u"] - 5), ends(10 * (TABLE["u"] + 2000))
    assert np.isfinite(far).all(axis=None)
    assert_allclose(far.iloc[1:3], near.iloc[1:3], atol=1e-4)
    assert_allclose(1000 * far.iloc[-1], near.iloc[-1], atol=1e-5)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_firth_intervals_are_penalized(link):
    x = np.array([-2, -1.5, -1, -0.2, 0.4, 1, 1.2, 3])
    columns, sign = np.column_stack([np.ones(8), x]), np.sign(x)
    chance = expit if link == "logit" else ndtr

    def penalized(coef):
        eta = columns @ coef
        variance = chance(eta) * chance(-eta) + 1e-300
        weights = variance if link == "logit" else np.exp(-(eta**2)) / variance
        return -2 * np.log(chance(sign * eta)).sum() - np.linalg.slogdet(columns.T * weights @ columns)[1]

    least = minimize(penalized, [0, 1], method="Nelder-Mead", tol=1e-10).fun
    for end in profile("y ~ x", {"x": x, "y": x > 0}, "binomial", link=link, method="firth").loc["x"]:
        held = minimize_scalar(lambda a, end=end: penalized([a, end]), bounds=(-3, 3)).fun
        assert_allclose(held - least, RISE, atol=1e-4)


def test_firth_links_with_an_edge_are_refused():
    with pytest.raises(iwls.IwlsError, match="no penalized likelihood"):
        profile("count ~ x", TABLE, "poisson", link="sqrt", method="firth")


def test_chosen_coefficients_levels_and_ratios():
    fit = iwls.glm("event ~ g + x", TABLE, "binomial")
    for method in ("wald", "profile"):
        every, some = fit.conf_int(0.2, method), fit.conf_int(0.2, method, terms=["x", "g"])
        pd.testing.assert_frame_equal(some, every.loc[["x", "g[T.b]", "g[T.c]"]])
        assert_allclose(fit.tidy(True, alpha=0.2, method=method)[["conf_low", "conf_high"]], np.exp(every))
    with pytest.raises(iwls.IwlsError, match="'gg'"):
        fit.conf_int(terms="gg")


@pytest.mark.parametrize("seed", range(12))
def test_small_awkward_fits_have_intervals_around_their_estimates(seed):
    rng = np.random.default_rng(seed)
    data = {"x": rng.normal(size=14), "g": list("abc" * 5)[:14], "y": 1 * (rng.random(14) < 0.3)}
    family, link, method = [
        ("binomial", "logit", "ml"),
        ("binomial", "log", "ml"),
        ("poisson", "identity", "ml"),
        ("poisson", "log", "ml"),
        ("binomial", "logit", "firth"),
        ("poisson", "log", "firth"),
    ][seed % 6]
    fit = iwls.glm("y ~ x + g", data, family, link=link, method=method)
    wide, narrow = fit.conf_int(0.01, "profile"), fit.conf_int(0.2, "profile")
    order = [wide["lower"], narrow["lower"], fit.params.fillna(0), narrow["upper"], wide["upper"]]
    assert (np.array(order[:-1]) <= np.array(order[1:]) + 1e-7).all()


def test_an_exact_fit_has_intervals_of_no_width():
    ends = profile("exp(1 + 2 * x) ~ x", TABLE, "gamma", link="log")
    assert_allclose(ends, [[1, 1], [2, 2]], 1e-7)

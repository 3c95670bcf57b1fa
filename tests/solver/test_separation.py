"""Separation against an independent oracle: one linear program over the whole dense matrix."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog

import iwls

SEEDS = range(int(os.environ.get("IWLS_TEST_SEEDS", "60")))
pytestmark = pytest.mark.filterwarnings("ignore::iwls.IwlsWarning")


def separated_rows(x, signs):
    """Maximize the number of rows with s x'd >= 1, while no row moves the wrong way."""
    n, p = x.shape
    free = signs != 0
    if not free.any():
        return free
    slack = sparse.hstack([-(x * signs[:, None])[free], sparse.eye(free.sum())])
    fixed = np.hstack([x[~free], np.zeros((n - free.sum(), free.sum()))])
    cost = np.r_[np.zeros(p), -np.ones(free.sum())]
    bounds = [(None, None)] * p + [(0, 1)] * free.sum()
    result = linprog(cost, slack, np.zeros(free.sum()), fixed, np.zeros(len(fixed)), bounds)
    rows = np.zeros(n, bool)
    rows[free] = result.x[p:] > 0.5
    return rows


def sparse_table(seed):
    random = np.random.default_rng(seed)
    n = int(random.choice([12, 25, 50, 120]))
    data = pd.DataFrame(
        {
            "x": random.normal(size=n).round(int(random.integers(0, 3))),
            "z": random.integers(0, 3, n).astype(float),
            "g": random.permutation(np.resize(list("aabbbcd"), n)),
            "h": random.permutation(np.resize(list("uuv"), n)),
        }
    )
    eta = random.choice([0.5, 2, 6]) * (data.x + (data.g == "c") - (data.h == "v")) + random.normal()
    family, link = [
        ("binomial", "logit"), ("binomial", "probit"), ("binomial", "cloglog"), ("poisson", "log"),
        (iwls.families.NegativeBinomial(theta=2), "log"), (iwls.families.Tweedie(power=1.5), "log"),
    ][seed % 6]  # fmt: skip
    binary = family == "binomial"
    data["y"] = (
        random.random(n) < 1 / (1 + np.exp(-eta))
        if binary
        else random.poisson(np.exp(np.minimum(eta, 4) - 1))
    )
    formula = random.choice(["x + g", "x + z + g + h", "g * h + x", "x * g", "x * z + h", "0 + g + x"])
    return data.astype({"y": float}), f"y ~ {formula}", family, link


def model_matrix(fit):
    blocks, columns = fit._model.problem.matrix.source, fit._model.problem.matrix.layout.columns
    return np.hstack(list(blocks.each(lambda block: block.dot(columns.expand(np.eye(len(fit.params))))))).T


@pytest.mark.parametrize("seed", SEEDS)
def test_the_rows_at_a_limit_are_those_of_the_linear_program(seed):
    data, formula, family, link = sparse_table(seed)
    fit = iwls.glm(formula, data, family, link=link)
    x, y = model_matrix(fit), data.y.to_numpy()
    gone = separated_rows(x, np.where(y == 0, -1.0, float(family == "binomial")))
    assert fit.separated == gone.any()
    np.testing.assert_array_equal(np.isinf(fit.linear_predictor), gone)
    np.testing.assert_array_equal(fit.fittedvalues[gone], y[gone])
    np.testing.assert_allclose(fit.predict(data), fit.fittedvalues, rtol=1e-9)
    assert fit.df_resid == len(y) - np.linalg.matrix_rank(x)
    if not gone.all():
        rest = pd.DataFrame(x[~gone]).add_prefix("c").assign(y=y[~gone])
        finite = iwls.glm("y ~ 0 + .", rest, family, link=link)
        known = np.isfinite(fit.params.to_numpy())
        assert not finite.separated
        assert fit.deviance == pytest.approx(finite.deviance, rel=1e-8, abs=1e-9)
        if np.isfinite(fit.bse).any() and not np.isnan(fit.params).any():
            np.testing.assert_allclose(fit.params[known], finite.params[known], rtol=1e-6, atol=1e-7)
            np.testing.assert_allclose(
                fit.bse[known] * finite.scale**0.5, finite.bse[known] * fit.scale**0.5, rtol=1e-5, atol=1e-7
            )


def wards(pure="C"):
    random = np.random.default_rng(1)
    data = pd.DataFrame({"x": random.normal(size=200), "ward": np.resize(list("ABCD"), 200)})
    return data.assign(y=(random.random(200) < 0.4) | (data.ward == pure))


@pytest.mark.parametrize("pure", ["A", "C"])
def test_the_message_names_the_level_even_if_it_is_the_reference(pure):
    with pytest.warns(iwls.IwlsWarning, match=f"ward = {pure} has only events.*firth"):
        fit = iwls.glm("y ~ x + ward", wards(pure), "binomial")
    rest = iwls.glm("y ~ x + ward", wards(pure).query("ward != @pure"), "binomial")
    assert fit.params["x"] == pytest.approx(rest.params["x"], rel=1e-9)
    assert fit.bse["x"] == pytest.approx(rest.bse["x"], rel=1e-7)
    np.testing.assert_allclose(
        fit.predictions(wards().iloc[[1]]), rest.predictions(wards().iloc[[1]]), rtol=1e-7
    )


def test_a_slope_within_a_separated_level_is_undetermined_not_infinite():
    fit = iwls.glm("y ~ x * ward", wards(), "binomial")
    assert fit.params["ward[T.C]"] == np.inf
    assert np.isnan(fit.params["x:ward[T.C]"])
    assert fit.predict({"x": [-50.0, 50.0], "ward": ["C", "C"]}).tolist() == [1, 1]


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1.7e9, 1), (0, 1e-9), (1.7e12, 1e3)])
def test_complete_separation_in_any_units(link, origin, unit):
    x = np.arange(300.0)
    fit = iwls.glm("y ~ x", {"x": origin + unit * x, "y": x > 100}, "binomial", link=link)
    assert fit.params.tolist() == [-np.inf, np.inf]
    assert fit.deviance == 0
    assert fit.fittedvalues.tolist() == (x > 100).tolist()


def test_a_thin_margin_among_many_rows():
    x = np.random.default_rng(2).normal(size=(20_000, 3))
    data = pd.DataFrame(x, columns=list("abc")).assign(y=x @ [1, -2, 0.5] > 0.3)
    assert iwls.glm("y ~ .", data, "binomial").params.tolist() == [-np.inf, np.inf, -np.inf, np.inf]
    data.loc[0, "y"] = not data.y[0]
    assert not iwls.glm("y ~ .", data, "binomial").separated


def test_many_levels_without_events():
    random = np.random.default_rng(3)
    data = pd.DataFrame({"g": random.integers(0, 600, 6000), "x": random.normal(size=6000)})
    data["y"] = random.poisson(0.2 * np.exp(0.3 * data.x))
    empty = data.groupby("g").y.transform("sum") == 0
    fit, rest = (iwls.glm("y ~ x + factor(g)", rows, "poisson") for rows in (data, data[~empty]))
    np.testing.assert_array_equal(fit.fittedvalues == 0, empty)
    assert fit.deviance == pytest.approx(rest.deviance, rel=1e-10)
    assert fit.bse["x"] == pytest.approx(rest.bse["x"], rel=1e-7)


def test_a_gaussian_group_with_a_negative_mean_has_a_log_mean_of_minus_infinity():
    data = {"g": list("aaabbb"), "y": [1.0, 2, 3, -2, 0.5, -0.3]}
    fit = iwls.glm("y ~ g", data, link="log")
    assert fit.params.tolist() == [pytest.approx(np.log(2)), -np.inf]
    assert fit.deviance == pytest.approx(2 + 4 + 0.25 + 0.09)


@pytest.mark.parametrize("family", ["poisson", "binomial", "negative_binomial", "quasipoisson"])
def test_a_response_of_only_zeros(family):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = iwls.glm("y ~ x", {"x": [1.0, 2, 3, 5], "y": [0, 0, 0, 0]}, family)
    assert fit.params.iloc[0] == -np.inf
    assert (fit.deviance, fit.null_deviance) == (0, 0)
    assert all(issubclass(warning.category, iwls.IwlsWarning) for warning in caught)

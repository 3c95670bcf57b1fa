"""Huge counts, whole cells on an edge or at a limit, and candidates that have no valid fit."""

import numpy as np
import pandas as pd
import pytest

import iwls
from iwls.families import NegativeBinomial, Tweedie

pytestmark = pytest.mark.filterwarnings("ignore::iwls.IwlsWarning")


def test_huge_negative_binomial_counts_give_the_gamma_limit():
    random = np.random.default_rng(1)
    data = {"y": np.round(random.gamma(2, 1e12, 40)), "x": random.normal(size=40)}
    fit = iwls.glm("y ~ x", data, "negative_binomial")
    gamma = iwls.glm("y ~ x", data, "gamma", link="log")
    np.testing.assert_allclose(fit.params, gamma.params, rtol=1e-8)
    assert fit.deviance == pytest.approx(fit.family.theta * gamma.deviance, rel=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_cells_of_zeros_on_the_edge_leave_the_other_cells_their_means(seed):
    data = pd.DataFrame({"a": np.resize(list("abc"), 60), "b": np.resize(list("pq"), 60)})
    data["y"] = np.random.default_rng(seed).poisson(data.a.map({"a": 0, "b": 200, "c": 1}))
    fit = iwls.glm("y ~ a * b", data, NegativeBinomial(theta=1.5), link="identity")
    assert fit.boundary
    np.testing.assert_allclose(fit.fittedvalues, data.groupby(["a", "b"]).y.transform("mean"), atol=1e-7)


def test_a_candidate_without_valid_means_only_loses():
    random = np.random.default_rng(0)
    data = {"a": np.resize(list("pq"), 40), "x": random.normal(size=40), "y": random.gamma(5, 1, 40)}
    fit = iwls.glm("y ~ 0 + a + x", data, "gamma", link="identity")
    assert fit.drop1().loc["a", "deviance"] == np.inf
    assert "a" in fit.step().terms
    with pytest.raises(iwls.IwlsError, match="valid mean"):
        fit.update(". ~ . - a")


@pytest.mark.parametrize("formula", ["y ~ a * b", "y ~ b * a", "y ~ a / b", "y ~ 0 + a * b"])
@pytest.mark.parametrize("cell", ["Ap", "Aq", "Bp", "Cq"])
def test_a_cell_of_zeros_is_named_even_at_a_reference_level(formula, cell):
    data = pd.DataFrame({"a": np.resize(list("ABC"), 12), "b": np.resize(list("pq"), 12)})
    data["y"] = np.where(data.a + data.b == cell, 0, 3)
    with pytest.warns(iwls.IwlsWarning) as caught:
        iwls.glm(formula, data, "poisson")
    cause = str(caught[0].message).split(".")[0].removeprefix("Separation: ").removesuffix(" has only zeros")
    assert set(cause.split(" and ")) == {f"a = {cell[0]}", f"b = {cell[1]}"}


def test_identifiers_are_refused_by_their_count_and_numbers_by_their_stray_word():
    ids = [f"id{k}" for k in range(50_001)]
    data = pd.DataFrame({"y": np.arange(50_001.0), "id": ids})
    with pytest.raises(iwls.IwlsError, match="id has 50,001 levels"):
        iwls.glm("y ~ id", data)
    assert iwls.glm("y ~ . - id", data).nobs == 50_001
    with pytest.raises(iwls.IwlsError, match="but also 'refused'"):
        iwls.glm("y ~ id", data.assign(id=[*map(str, range(50_000)), "refused"]))


def test_a_zero_whose_mean_underflows_adds_nothing_to_a_tweedie_fit():
    random = np.random.default_rng(0)
    x = random.normal(size=40)
    data = pd.DataFrame({"x": x, "y": random.gamma(2, np.exp(x))})
    far = pd.concat([data, pd.DataFrame({"x": [-999_999.0], "y": [0.0]})], ignore_index=True)
    fits = [iwls.glm("y ~ x", rows, Tweedie(power=1.7)) for rows in (data, far)]
    np.testing.assert_allclose(fits[1].params, fits[0].params, rtol=1e-7)


@pytest.mark.parametrize("gap", [1e-5, 1e-6, 1e-7, 1e-8])
def test_errors_near_separation_are_those_at_the_estimates(gap):
    x = np.r_[-np.arange(19.0, -1, -1) / 10, gap, np.arange(1.0, 20) / 10]
    fit = iwls.glm("y ~ x", {"x": x, "y": np.r_[np.zeros(19), 1, 0, np.ones(19)]}, "binomial")
    rows = np.column_stack([np.ones(40), x])
    weights = 0.25 / np.cosh(rows @ fit.params.to_numpy() / 2) ** 2
    np.testing.assert_allclose(fit.bse**2, np.linalg.inv(rows.T * weights @ rows).diagonal(), rtol=1e-7)


def test_a_candidates_deviance_is_exact_when_theta_is_estimated():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.random((200, 3)), columns=list("xzu"))
    data["y"] = random.negative_binomial(2, 1 / (2 + 3 * data.x + data.z))
    fit = iwls.glm("y ~ x + z + u", data, "negative_binomial", link="sqrt")
    refits = [fit.update(f". ~ . - {term}").deviance for term in "xzu"]
    np.testing.assert_allclose(fit.drop1().deviance[list("xzu")], refits, rtol=3e-7)


def test_candidates_do_not_stop_on_a_plateau():
    a = np.resize(list("abc"), 150)
    y = np.random.default_rng(1).wald(np.where(a == "b", 35, 1), 0.5)
    fit = iwls.glm("y ~ a", {"y": y, "a": a}, "inverse_gaussian", link="log")
    assert fit.drop1().deviance["a"] == pytest.approx(((y / y.mean() - 1) ** 2 / y).sum())

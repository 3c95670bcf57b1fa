"""Firth fits against brglm2 (r_firth.R), closed forms and invariants."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

import iwls

HERE = Path(__file__).parent
TABLE = pd.read_csv(HERE.parent / "reference" / "table.csv")
CASES = json.loads((HERE / "r_firth.json").read_text())


def firth(formula, data=TABLE, family="binomial", **options):
    return iwls.glm(formula, data, family, method="firth", **options)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['spec']['link']} {case['spec']['formula']}")
def test_agrees_with_brglm2(case):
    fit = firth(**case["spec"])
    assert fit.converged and not fit.separated
    for member in ("params", "bse", "deviance", "null_deviance"):
        assert_allclose(getattr(fit, member), case[member], rtol=1e-6, atol=1e-7, err_msg=member)


@pytest.mark.parametrize("levels", [4, 400])
def test_a_factor_gains_half_an_event_in_each_level(levels):
    rng = np.random.default_rng(levels)
    data = pd.DataFrame({"g": rng.integers(levels, size=6 * levels), "y": rng.random(6 * levels) < 0.2})
    cells = data.groupby("g")["y"]
    events, rows = cells.transform("sum"), cells.transform("size")
    assert_allclose(
        firth("y ~ factor(g)", data).linear_predictor, logit((events + 0.5) / (rows + 1)), atol=1e-7
    )
    counts = firth("y ~ factor(g)", data.astype(float), "poisson")
    assert_allclose(counts.fittedvalues, (events + 0.5) / rows, rtol=1e-7)


def test_an_empty_level_beside_huge_counts():
    data = {"g": list("aabb"), "y": [0, 0, 1e13, 1e13]}
    assert_allclose(firth("y ~ g", data, "poisson").fittedvalues, [0.25, 0.25, 1e13, 1e13], rtol=1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@pytest.mark.parametrize("seed", range(6))
def test_separated_fits_solve_the_adjusted_equations(link, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=([8, 30, 500][seed % 3], 1 + seed // 2))
    data = pd.DataFrame(x).add_prefix("x").assign(y=1.0 * (x.sum(axis=1) > 0.3))
    fit = firth("y ~ .", data, link=link)
    columns, eta = np.column_stack([np.ones(len(x)), x]), fit.linear_predictor.to_numpy()
    with np.errstate(all="ignore"):
        _, _, up, down = fit.family.link.tails(eta)
        leverage = (np.linalg.qr(columns * np.sqrt(up * down)[:, None]).Q ** 2).sum(axis=1)
        pulls = np.where(up * down > 1e-20, leverage * fit.family.link.bend(eta) / 2, 0)
    score = columns.T @ (np.where(data["y"], up, -down) + pulls)
    assert np.isfinite(fit.bse).all()
    assert score @ fit.cov_params() @ score < 1e-11


def test_frequency_weights_are_repeated_rows():
    counted = firth("event ~ g + x", freq_weights="copies", link="probit")
    repeated = firth("event ~ g + x", TABLE.loc[TABLE.index.repeat(TABLE["copies"])], link="probit")
    for member in ("params", "bse", "deviance", "null_deviance"):
        assert_allclose(getattr(counted, member), getattr(repeated, member), rtol=1e-7)


def test_aliased_columns_and_origins_change_nothing():
    plain, shifted = firth("event ~ g + u"), firth("event ~ g + I(u + 1e8) + I(2 * u)")
    assert np.isnan(shifted.params.iloc[-1])
    assert_allclose(shifted.params.iloc[1:-1], plain.params.iloc[1:], rtol=1e-6)
    assert_allclose(shifted.bse.iloc[1:-1], plain.bse.iloc[1:], rtol=1e-6)


def test_a_log_binomial_level_of_only_events_stays_on_the_boundary():
    data = {"g": list("aaaabbb"), "y": [0, 0, 0, 0, 1, 1, 1]}
    with pytest.warns(iwls.IwlsWarning, match="boundary"):
        fit = firth("y ~ g", data, link="log")
    assert_allclose(fit.fittedvalues, [0.5 / 4.5] * 4 + [1] * 3, rtol=1e-6)


def test_candidates_are_firth_fits_too():
    fit = firth("I(g == 'a' & z > 0) ~ g + x + h")
    for term, row in fit.drop1().iloc[1:].iterrows():
        assert_allclose(row["aic"], fit.update(f". ~ . - {term}").aic, rtol=1e-8)
    chosen = fit.step()
    assert "g" in chosen.terms and not chosen.separated
    assert_allclose(chosen.search.path["value"].iloc[-1], chosen.aic, rtol=1e-8)


def test_capped_iterations_are_reported():
    with pytest.warns(iwls.IwlsWarning, match="converge"):
        assert not firth("I(x > 0) ~ x", max_iter=1).converged


@pytest.mark.parametrize("family", ["gaussian", "quasipoisson", "negative_binomial", "tweedie"])
def test_other_families_are_refused(family):
    with pytest.raises(iwls.IwlsError, match=f"binomial and poisson families, not {family}"):
        firth("count ~ x", family=family)

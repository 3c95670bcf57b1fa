"""Sandwich covariances, influence and variance inflation, against dense algebra and invariants."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iwls
from iwls import IwlsError, IwlsWarning

CHOICES = [(kind, cluster) for kind in ("HC0", "HC1", "HC2", "HC3") for cluster in (None, "site")]
every_covariance = pytest.mark.parametrize(("kind", "cluster"), CHOICES)


def simulate(rows=300, levels=3, sites=25):
    random = np.random.default_rng(rows)
    x, g = random.normal(size=rows), np.arange(rows) % levels
    data = pd.DataFrame({"x": x, "g": pd.Categorical(g), "site": random.integers(sites, size=rows)})
    data["y"] = random.poisson(np.exp(1.5 + 0.3 * x + 0.2 * np.sin(g)))
    return data.assign(z=x + random.normal(size=rows) + np.cos(g), copies=random.integers(4, size=rows))


def dense_parts(fit, data):
    matrix = np.column_stack([np.ones(len(data)), pd.get_dummies(data["g"]).iloc[:, 1:], data[["x", "z"]]])
    mean = fit.fittedvalues.to_numpy()
    bread = np.linalg.inv(matrix.T * mean @ matrix)
    return matrix * (data["y"].to_numpy() - mean)[:, None], bread, mean * np.vecdot(matrix @ bread, matrix)


@pytest.mark.parametrize(
    ("rows", "levels", "sites"), [(2000, 150, 30), (2000, 150, 900), (70_000, 12, 40_000)]
)
def test_wide_factors_and_many_clusters_match_dense_algebra(rows, levels, sites):
    data = simulate(rows, levels, sites)
    fit = iwls.glm("y ~ g + x + z", data, "poisson")
    scores, bread, hat = dense_parts(fit, data)
    assert_allclose(fit.influence()["hat"], hat, rtol=1e-6)
    sums = pd.DataFrame(scores).groupby(data["site"]).sum().to_numpy()
    for robust, parts in [
        (fit.robust(), scores / (1 - hat[:, None])),
        (fit.robust(cluster="site"), sums * np.sqrt(len(sums) / (len(sums) - 1))),
    ]:
        assert_allclose(robust.cov_params(), bread @ parts.T @ parts @ bread, rtol=1e-5, atol=1e-9)


def test_variance_inflation_beside_a_wide_factor():
    data = simulate(2000, 150)
    fit = iwls.glm("y ~ g + x + z", data, "poisson")
    slopes = dense_parts(fit, data)[1][1:, 1:]
    logs = [
        sum(np.linalg.slogdet(slopes[np.ix_(part, part)])[1] for part in (own, ~own))
        for own in np.repeat(np.eye(3, dtype=bool), [149, 1, 1], axis=1)
    ]
    assert_allclose(fit.vif()["gvif"], np.exp(logs - np.linalg.slogdet(slopes)[1]), rtol=1e-6)
    assert list(fit.vif()["df"]) == [149, 1, 1]


@every_covariance
@pytest.mark.parametrize("levels", [3, 120])
def test_badly_centred_columns_cost_no_accuracy(kind, cluster, levels):
    data = simulate(1500, levels, 200)
    data = data.assign(t=(data["x"] * 5).round(), s=(data["z"] * 100).round())
    raw = data.assign(t=data["t"] + 2000, s=data["s"] + 1.7e9)
    fits = [iwls.glm("y ~ g + s + t + I(t^2) + I(t^3)", table, "poisson") for table in (data, raw)]
    centred, shifted = (fit.robust(kind, cluster) for fit in fits)
    assert_allclose(shifted.bse[["s", "I(t^3)"]], centred.bse[["s", "I(t^3)"]], rtol=1e-5)
    assert_allclose(shifted.predictions()["std_error"], centred.predictions()["std_error"], rtol=1e-5)
    assert_allclose(shifted.vif()["gvif"][["g", "s"]], centred.vif()["gvif"][["g", "s"]], rtol=1e-5)


@every_covariance
def test_frequency_weights_repeat_rows(kind, cluster):
    data = simulate()
    weighted = iwls.glm("y ~ g + x", data, "quasipoisson", freq_weights="copies")
    repeated = iwls.glm("y ~ g + x", data.loc[data.index.repeat(data["copies"])], "quasipoisson")
    assert_allclose(weighted.robust(kind, cluster).bse, repeated.robust(kind, cluster).bse, rtol=1e-6)
    assert_allclose(weighted.influence(), repeated.influence().groupby(level=0).first(), rtol=1e-5, atol=1e-9)


@every_covariance
def test_unused_rows_and_aliased_columns_change_nothing(kind, cluster):
    data = simulate().assign(w=1.0)
    idle = data.head(6).assign(w=[0, 0, 0, 1, 1, 1], x=[1e4, 0, 0, *[np.nan] * 3], site=[99, np.nan, 0] * 2)
    messy = iwls.glm("y ~ x + I(2 * x) + g", pd.concat([idle, data]), "poisson", weights="w")
    clean = iwls.glm("y ~ x + g", data, "poisson")
    assert_allclose(messy.robust(kind, cluster).bse.dropna(), clean.robust(kind, cluster).bse, rtol=1e-6)
    assert_allclose(messy.influence(), np.vstack([np.zeros((3, 4)), clean.influence()]), rtol=1e-5, atol=1e-9)
    assert_allclose(messy.vif()["gvif"].dropna(), clean.vif()["gvif"], rtol=1e-6)


@pytest.mark.parametrize("kind", ["HC0", "HC3"])
def test_separated_rows_leave_the_finite_estimates_alone(kind):
    data = simulate()
    data["y"] *= data["g"] != 2
    with pytest.warns(IwlsWarning, match="Separation"):
        fit = iwls.glm("y ~ x + g", data, "poisson")
    rest = iwls.glm("y ~ x + g", data[data["g"] != 2], "poisson")
    assert_allclose(fit.robust(kind).bse, [*rest.robust(kind).bse, np.nan], rtol=1e-6)
    assert_allclose(fit.influence()["hat"][data["g"] != 2], rest.influence()["hat"], rtol=1e-6)
    assert fit.robust(kind)._model.findings == fit._model.findings


@every_covariance
def test_a_boundary_fit_keeps_its_constraint(kind, cluster):
    data = simulate().assign(x=np.arange(300) % 10)
    data["y"] = np.random.default_rng(1).poisson(data["x"] ** 2 / 4)
    with pytest.warns(IwlsWarning, match="boundary"):
        fit = iwls.glm("y ~ x", data, "poisson", link="identity")
    errors = fit.robust(kind, cluster).bse
    assert np.isnan(errors["Intercept"]) and errors["x"] > 0
    if kind == "HC0" and cluster is None:
        assert_allclose(errors["x"], np.linalg.norm(fit.resid_response) / data["x"].sum(), rtol=1e-6)
    with pytest.raises(IwlsError, match="boundary"):
        fit.vif()


def test_a_row_with_its_own_coefficient_has_no_residual():
    data = simulate().assign(alone=lambda table: table.index == 0)
    fit = iwls.glm("y ~ x + alone", data, "poisson")
    assert_allclose(fit.influence().iloc[0], [1, np.nan, np.nan, np.nan])
    with pytest.warns(IwlsWarning, match="leverage 1"):
        errors = fit.robust().bse
    assert_allclose(errors[:2], iwls.glm("y ~ x", data[1:], "poisson").robust().bse, rtol=1e-6)
    assert errors.iloc[2] > data["y"][0] ** -0.5


def test_clusters_of_any_type_agree():
    data = simulate()
    site = data["site"]
    kinds = [site.astype(str), site.astype("category"), site / 7, pd.to_datetime(site, unit="D")]
    want = iwls.glm("y ~ x", data, "poisson").robust(cluster="site").bse
    for labels in kinds:
        fit = iwls.glm("y ~ x", data.assign(site=labels), "poisson")
        for cluster in ("site", labels, labels.to_numpy(), list(labels)):
            assert_allclose(fit.robust(cluster=cluster).bse, want, rtol=1e-10)


@pytest.mark.parametrize("kind", ["HC2", "HC3"])
def test_clusters_of_one_row_are_no_clusters(kind):
    fit = iwls.glm("y ~ x + g", simulate(), "poisson")
    assert_allclose(fit.robust(kind, np.arange(300).astype(str)).bse, fit.robust(kind).bse, rtol=1e-8)


def test_errors_that_vanish_within_clusters_are_pointed_out():
    with pytest.warns(IwlsWarning, match="fit single clusters"):
        iwls.glm("y ~ g", simulate(), "poisson").robust(cluster="g")


def test_a_robust_fit_keeps_its_search():
    chosen = iwls.glm("y ~ x + z", simulate(), "poisson").step()
    assert chosen.robust().search is chosen.search
    assert chosen.robust().params.equals(chosen.params)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "HC9"}, "Choose from: HC0"),
        ({"cluster": "sight"}, "no column 'sight'"),
        ({"cluster": np.zeros(300)}, "one cluster"),
        ({"cluster": [None, *"ab" * 149, "a"]}, "missing"),
        ({"cluster": np.r_[np.nan, np.arange(299)]}, "missing"),
        ({"cluster": [1, 2]}, "2 values"),
        ({"cluster": ["site", "g"]}, "one column"),
        ({"cluster": np.arange(300) + 2**60}, "too large"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(IwlsError, match=message):
        iwls.glm("y ~ x", simulate(), "poisson").robust(**options)

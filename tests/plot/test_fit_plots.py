from functools import partial

import numpy as np
import pandas as pd
import pytest

import iwls
from iwls import plot

SUMS = {
    "effect": partial(plot.effect, variable="x", by="group"),
    "forest": plot.forest,
    "residuals": partial(plot.residuals, by="other", kind="pearson"),
    "spread": plot.spread,
    "rootogram": plot.rootogram,
    "calibration": plot.calibration,
    "lift": plot.lift,
    "lorenz": plot.lorenz,
    "actual_expected": partial(plot.actual_expected, by="group"),
}


def rates(data, **options):
    return iwls.glm("count ~ x * group", data, "poisson", exposure="years", **options)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", SUMS)
def test_frequency_weights_repeat_rows(name, new, table, drawn):
    fits = rates(table, freq_weights="times"), rates(table.loc[table.index.repeat(table["times"])])
    np.testing.assert_allclose(*(drawn(SUMS[name](fit, ax=new())) for fit in fits), rtol=1e-6, atol=1e-9)


def test_a_streamed_fit_draws_the_same(new, table, drawn, tmp_path):
    table.to_parquet(tmp_path / "rows.parquet", row_group_size=150)
    iwls.set_memory_budget(0)
    try:
        streamed = rates(tmp_path / "rows.parquet")
        for draw in (*SUMS.values(), plot.leverage, plot.quantiles):
            found, expected = (drawn(draw(fit, ax=new())) for fit in (streamed, rates(table)))
            np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
    finally:
        iwls.set_memory_budget(None)


def test_a_dask_fit_draws_the_same(new, table, drawn):
    frame = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=2)
    found, expected = (drawn(SUMS["effect"](rates(data), ax=new())) for data in (frame, table))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_auc_is_the_share_of_pairs_in_order(new, table):
    fit = iwls.glm("event ~ x + group", table, "binomial", weights="times")
    score, weights, event = fit.predict().round(10).to_numpy(), table["times"].to_numpy(), table["event"] == 1
    order = (1 + np.sign(score[event, None] - score[~event])) / 2
    expected = np.average(order, weights=np.outer(weights[event], weights[~event]))
    ax = plot.roc(fit, ax=new())
    assert np.trapezoid(*ax.lines[0].get_data()[::-1]) == pytest.approx(expected)
    assert f"{expected:.3f}" in legend(ax)[0]


def test_gini_of_two_groups(new):
    """Three quarters of the exposure hold a quarter of the claims, so the index is 3/4 - 1/4."""
    data = {"claims": [1, 3], "years": [3, 1], "group": ["a", "b"]}
    fit = iwls.glm("claims ~ group", data, "poisson", exposure="years")
    assert legend(plot.lorenz(fit, ax=new()))[0] == "Model, Gini 0.500"
    np.testing.assert_allclose([bar.get_height() for bar in plot.lift(fit, ax=new()).patches], [1 / 3, 3])


def test_actual_and_expected_rates_leave_out_incomplete_rows(new, table):
    data = table.assign(x=table["x"].mask(table.index % 7 == 0))
    fit = iwls.glm("count ~ x + offset(log(years))", data, "poisson")
    sums = data.assign(fitted=fit.fittedvalues).dropna().groupby("group")[["count", "fitted", "years"]].sum()
    actual, expected = plot.actual_expected(fit, "group", ax=new()).lines
    np.testing.assert_allclose(actual.get_ydata(), sums["count"] / sums["years"])
    np.testing.assert_allclose(expected.get_ydata(), sums["fitted"] / sums["years"])


@pytest.mark.parametrize("average", [True, False])
def test_effect_curves_are_rates(new, table, average):
    fit = rates(table)
    curves = [
        line
        for line in plot.effect(fit, "x", "group", average=average, ax=new()).lines
        if line.get_ls() != "None"
    ]
    assert len({line.get_ls() for line in curves}) == 3
    for level, line in zip("abc", curves, strict=True):
        np.testing.assert_allclose(
            line.get_ydata(), fit.predict({"x": line.get_xdata(), "group": level, "years": 1})
        )


def test_a_lone_factor_s_effects_are_its_observed_means(new, table):
    ax = plot.effect(iwls.glm("size ~ factor(times)", table, "gamma", weights="years"), "times", ax=new())
    means = (table["size"] * table["years"]).groupby(table["times"]).sum() / table.groupby("times")[
        "years"
    ].sum()
    for line in ax.lines[:2]:
        np.testing.assert_allclose(line.get_ydata(), means)


def test_a_rootogram_hangs_observed_from_expected_counts(new, table):
    fit = rates(table)
    ax = plot.rootogram(fit, ax=new())
    observed = np.square([bar.get_height() for bar in ax.patches])
    np.testing.assert_allclose(observed, np.bincount(table["count"]))
    expected = np.square(ax.lines[0].get_ydata())
    assert expected[0] == pytest.approx(np.exp(-fit.fittedvalues).sum())
    assert expected.sum() == pytest.approx(len(table))


def test_quantile_residuals_of_a_true_model_are_normal_even_in_a_table_of_counts(new):
    counts = pd.Series(np.random.default_rng(0).poisson(0.7, 50_000), name="y").value_counts().reset_index()
    fit = iwls.glm("y ~ 1", counts, "poisson", freq_weights="count")
    normal, found = plot.quantiles(fit, ax=new()).lines[-1].get_data()
    assert np.abs(found - normal)[np.abs(normal) < 2.5].max() < 0.08


def test_leverage_marks_the_largest_cooks_distances(new, table):
    fit = rates(table)
    marked = [int(text.get_text()) for text in plot.leverage(fit, ax=new()).texts]
    assert marked == fit.influence()["cooks"].nlargest(3).index.tolist()


def test_an_outlier_among_many_rows_is_drawn(new):
    random = np.random.default_rng(0)
    data = {"x": random.random(30_000), "y": np.append(random.normal(size=29_999), 25)}
    dots = plot.residuals(iwls.glm("y ~ x", data), kind="pearson", ax=new()).lines[0].get_ydata()
    assert len(dots) < 1300 and dots.max() > 24


def test_a_forest_shows_ratios_and_marks_what_has_no_finite_estimate(new):
    with pytest.warns(iwls.IwlsWarning, match="Separation"):
        fit = iwls.glm("infected ~ ward + age + I(2 * age)", iwls.datasets.clinic(), "binomial")
    ax = plot.forest(fit, ax=new())
    np.testing.assert_allclose(ax.lines[1].get_xdata(), np.exp(fit.params[["ward[T.B]", "age"]]))
    assert [text.get_text() for text in ax.texts][1::2] == ["∞", "not estimable"]


def test_hundreds_of_levels_are_cut_short(new):
    random = np.random.default_rng(0)
    fit = iwls.glm("y ~ f", {"y": random.normal(size=3000), "f": random.integers(300, size=3000).astype(str)})
    shown = [label.get_text() for label in plot.forest(fit, ax=new()).get_yticklabels()]
    assert set(shown) == set(fit.tvalues[1:].abs().nlargest(30).index)
    assert "19 of 300" in plot.effect(fit, "f", ax=new()).get_xlabel()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (plot.roc, "needs a binomial"),
        (plot.rootogram, "for counts"),
        (plot.lorenz, "0 or more"),
        (plot.search_path, "not chosen by a search"),
        (plot.top_models, "best_subsets"),
        (plot.penalty_path, "elastic_net"),
        (plot.penalty_cv, "elastic_net"),
        (plot.inclusion, "validate"),
        (partial(plot.effect, variable="group"), "regressors"),
        (partial(plot.forest, terms="z"), "no term 'z'"),
        (partial(plot.actual_expected, by="z"), "no column 'z'"),
    ],
)
def test_plots_without_meaning_say_so(draw, message, table):
    with pytest.raises(iwls.IwlsError, match=message):
        draw(iwls.glm("other ~ x", table))

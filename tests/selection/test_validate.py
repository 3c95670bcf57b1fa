import numpy as np
import pandas as pd
import pytest

import iwls
from iwls import IwlsError
from iwls.selection.resampling import Resampler


def resampler(fit, groups=None):
    return Resampler(fit._model.design, fit._model.sample, groups, 0)


def counts(fit, change):
    """How often the change takes each row."""
    taken = np.zeros(fit._model.sample.size)
    for block in fit._model.problem.matrix.source.each(change):
        taken[block.positions] = 1 if block.response.counts is None else block.response.counts
    return taken


def search(fit, exhaustive):
    return fit.best_subsets(top=1).best if exhaustive else fit.step()


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize("formula", ["count ~ b * x + z + a", "count ~ a + b + x - 1"])
def test_each_part_equals_searching_the_resampled_table(table, formula, exhaustive):
    data = table(0).set_axis(range(1000, 1120))
    fit = iwls.glm(formula, data, "poisson")
    found, draws = search(fit, exhaustive).validate(bootstrap=6, folds=3), resampler(fit)

    def on(change):
        return iwls.glm(formula, data.loc[data.index.repeat(counts(fit, change).astype(int))], "poisson")

    picks = [search(on(draws.bootstrap(number)), exhaustive).terms for number in range(6)]
    for term, rate in found.inclusion.items():
        assert rate == pytest.approx(np.mean([term in terms or term[::-1] in terms for terms in picks]))

    deviances = np.zeros(2)
    for training, held_out in draws.folds(3):
        rows = data[counts(fit, held_out) > 0]
        for place, model in enumerate([search(on(training), exhaustive), on(training)]):
            deviances[place] += fit.family.unit_deviance(rows["count"] * 1.0, model.predict(rows)).sum()
    np.testing.assert_allclose(found.cross_validation["deviance"], deviances, rtol=1e-6)
    np.testing.assert_allclose(found.cross_validation["mean"], deviances / 120, rtol=1e-6)

    training = draws.split(0.5)[0]
    expected = iwls.glm(search(on(training), exhaustive).formula, data[counts(fit, training) == 0], "poisson")
    pd.testing.assert_frame_equal(found.split.tidy(), expected.tidy())
    pd.testing.assert_series_equal(found.split.resid_deviance, expected.resid_deviance)


def test_every_kind_of_model_validates(case):
    found = case(0)[0].step().validate(bootstrap=2, folds=2)
    assert found.inclusion.isin([0, 0.5, 1]).all()
    assert (found.cross_validation["deviance"] > 0).all()
    assert found.split.converged
    assert str(found).count("\n\n") == 5


def test_the_held_out_fit_sees_only_its_rows_in_every_method(table):
    data = table(1).assign(count=lambda d: d["count"] + 2 * (d["x"] > 0))
    data.loc[:5, "z"] = np.nan
    options = {"family": "poisson", "exposure": data["years"]}
    held = iwls.glm("count ~ x + z + a", data, **options).step(lower=".").validate(0, 0).split
    rows = data.loc[held.predict().index]
    expected = iwls.glm(held.formula, rows, "poisson", exposure=rows["years"])
    for method in (
        lambda fit: fit.robust(cluster="site").tidy(),
        lambda fit: fit.update(". ~ . - z + w").tidy(),
        lambda fit: fit.add1(". + b"),
        lambda fit: fit.margins(),
        lambda fit: fit.influence(),
        lambda fit: fit.predictions(),
        lambda fit: fit.step().search.path,
    ):
        pd.testing.assert_frame_equal(method(held), method(expected))
    assert str(held.summary()) == str(expected.summary())
    with pytest.raises(IwlsError, match="not chosen by a search"):
        held.validate()


def test_a_seed_decides_everything(table):
    chosen = iwls.glm("level ~ x + z + w", table(0)).step()
    first, again, other = (str(chosen.validate(5, 3, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_folds_are_even_and_cover_each_row_once(table):
    fit = iwls.glm("level ~ x", table(0, 103))
    held = np.array([counts(fit, held_out) for _, held_out in resampler(fit).folds(10)])
    assert (held.sum(axis=0) == 1).all()
    assert set(held.sum(axis=1)) == {10, 11}


def test_copies_of_a_row_are_drawn_one_by_one():
    data = {"y": np.arange(2000) % 3, "n": np.full(2000, 30)}
    fit = iwls.glm("y ~ 1", data, freq_weights="n")
    draws = resampler(fit)
    held = np.array([counts(fit, held_out) for _, held_out in draws.folds(3)])
    np.testing.assert_allclose(held.sum(axis=0), 30)
    np.testing.assert_allclose([held.mean(axis=1), held.var(axis=1)], [[10] * 3, [20 / 3] * 3], rtol=0.1)
    drawn = counts(fit, draws.bootstrap(0))
    np.testing.assert_allclose([drawn.mean(), drawn.var()], 30, rtol=0.1)
    assert fit.step().validate(0, 0, split=0.25).split.nobs == round(
        60_000 - counts(fit, draws.split(0.25)[0]).sum()
    )


def test_groups_stay_together(table):
    data = table(0)
    chosen = iwls.glm("level ~ a + b + x - 1", data).step(lower="x")
    found = chosen.validate(3, 12, "site")
    sites = data["site"][found.split.fittedvalues.index]
    assert sites.value_counts().tolist() == [10] * 6
    squares = 0
    for site, rows in data.groupby("site"):
        model = iwls.glm("level ~ a + b + x - 1", data[data["site"] != site]).step(lower="x")
        squares += ((rows["level"] - model.predict(rows)) ** 2).sum()
    assert found.cross_validation.loc["chosen", "deviance"] == pytest.approx(squares)
    assert str(chosen.validate(3, 12, data["site"].to_numpy())) == str(found)


@pytest.mark.parametrize("label", ["first", "rare"])
@pytest.mark.parametrize("seed", range(3))
def test_a_level_that_vanishes_is_aliased_and_not_scored(table, label, seed):
    data = table(0).assign(lone=lambda d: np.where(d.index == 7, label, "other"))
    found = iwls.glm("level ~ x + lone", data).step(lower="lone").validate(5, 4, seed=seed)
    assert (found.unscored, found.inclusion["lone"]) == (1, 1)
    assert np.isfinite(found.cross_validation).all(axis=None)
    assert found.split.params.isna().sum() == (7 not in found.split.fittedvalues.index)


def test_a_prediction_at_a_limit_costs_nothing_if_right_and_everything_if_wrong(table, quiet):
    data = table(0)
    right = iwls.glm("count ~ zeros", data, "poisson").step().validate(0, 4, split=0)
    assert np.isfinite(right.cross_validation["deviance"]).all()
    data.loc[data["zeros"].idxmax(), "count"] = 1
    wrong = iwls.glm("count ~ zeros", data, "poisson").step().validate(0, 4, split=0)
    assert wrong.cross_validation.loc["start", "deviance"] == np.inf


def test_on_pure_noise_only_the_split_keeps_its_level():
    naive, split = [], []
    for seed in range(60):
        data = pd.DataFrame(np.random.default_rng(seed).normal(size=(200, 16))).add_prefix("x")
        chosen = iwls.glm("x0 ~ .", data).step()
        naive += list(chosen.pvalues[1:] < 0.05)
        split += list(chosen.validate(0, 0, seed=seed).split.pvalues[1:] < 0.05)
    assert np.mean(naive) > 0.2
    assert abs(np.mean(split) - 0.05) < 3 * np.sqrt(0.05 * 0.95 / len(split))


@pytest.mark.parametrize("groups", [None, "site"])
def test_a_stream_gives_the_results_of_memory(table, tmp_path, groups):
    data = table(0, 300)
    data.to_parquet(tmp_path / "rows.parquet", row_group_size=70)

    def run(rows):
        found = iwls.glm("count ~ x + z + a", rows, "poisson", freq_weights="weight").best_subsets()
        return str(found), str(found.best.validate(2, 2, groups))

    expected = run(data)
    iwls.set_memory_budget(0)
    try:
        assert run(tmp_path / "rows.parquet") == expected
    finally:
        iwls.set_memory_budget(None)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bootstrap": -1}, "bootstrap is"),
        ({"folds": 1}, "from 2"),
        ({"folds": 13, "groups": "site"}, "groups of site, 12"),
        ({"groups": "sites"}, "mean 'site'"),
        ({"groups": "gappy"}, "gappy is missing"),
        ({"split": 1}, "split is"),
        ({"split": 1e-9}, "its part of the split"),
        ({"seed": -1}, "seed"),
        ({"bootstrap": 0, "folds": 0, "split": 0}, "nothing to do"),
    ],
)
def test_bad_options(table, options, words):
    data = table(0).assign(gappy=lambda d: d["site"].where(d.index > 0))
    with pytest.raises(IwlsError, match=words):
        iwls.glm("level ~ x", data).step().validate(**options)

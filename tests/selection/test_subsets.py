import itertools

import numpy as np
import pandas as pd
import pytest

import iwls
from iwls import IwlsError


def key(terms):
    return frozenset(frozenset(term.split(":")) for term in terms)


def hierarchical(terms):
    for keep in itertools.product([False, True], repeat=len(terms)):
        kept = list(itertools.compress(terms, keep))
        if not any(absent < present for absent in key(terms) - key(kept) for present in key(kept)):
            yield kept


@pytest.mark.parametrize("seed", range(2))
def test_branch_and_bound_equals_enumeration(case, seed):
    fit, refit = case(seed)
    every = {key(terms): refit(terms) for terms in hierarchical(fit.terms)}
    for criterion, top in (("aic", 1), ("bic", 4), ("aic", 100)):
        found = fit.best_subsets(criterion, top)
        values = {terms: getattr(other, criterion) for terms, other in every.items()}
        listed = [key(terms) for terms in found.table["terms"]]
        assert (found.optimal, found.gap, len(set(listed))) == (True, 0, min(top, len(every)))
        np.testing.assert_allclose(found.table["value"], sorted(values.values())[:top], rtol=0, atol=1e-5)
        np.testing.assert_allclose(
            found.table["value"], [values[terms] for terms in listed], rtol=0, atol=1e-5
        )
        assert getattr(found.best, criterion) == pytest.approx(found.table["value"][0], abs=1e-5)
        assert found.n_fitted <= len(every)


def correlated(seed, terms, rows=60):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, terms)) + 2 * random.normal(size=(rows, 2)) @ random.normal(size=(2, terms))
    y = x @ (random.normal(0, 0.3, terms) * (random.random(terms) < 0.5)) + random.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize(("seed", "limit"), [(0, None), (1, None), (2, "MOST_COLUMNS"), (3, "_MOST_KEPT")])
def test_deep_trees_prune_and_equal_least_squares_on_every_subset(seed, limit, monkeypatch):
    if limit:
        monkeypatch.setattr(f"iwls.selection.branch.{limit}", 2)
    data, values = correlated(seed, 11), []
    x, y = np.column_stack([np.ones(60), data.iloc[:, :-1]]), data["y"].to_numpy()
    for keep in itertools.product([False, True], repeat=11):
        squares = np.linalg.lstsq(x[:, [True, *keep]], y)[1][0]
        values.append(60 * (np.log(2 * np.pi * squares / 60) + 1) + 2 * (sum(keep) + 2))
    found = iwls.glm("y ~ .", data).best_subsets()
    np.testing.assert_allclose(found.table["value"], sorted(values)[:10], rtol=1e-9)
    assert found.n_fitted < 1024


def test_textbook_model(shared):
    club = iwls.read(shared / "data" / "BBBClub.csv")
    found = iwls.glm("child ~ gender * (amount + first + last + freq)", club, "poisson").best_subsets()
    assert found.best.formula == "child ~ last"
    assert found.best.aic == pytest.approx(2491.02, abs=0.005)
    assert found.stepwise_terms == found.table["terms"][2]
    assert found.stepwise_shortfall == pytest.approx(2491.28009 - found.best.aic, abs=1e-4)
    assert "0.26 above" in str(found)


def test_scopes(table):
    data = table(0)
    found = iwls.glm("level ~ x * b", data).best_subsets(top=99, lower="x:b", upper=". + z * a")
    assert len(found.table) == 5
    assert all({"x", "b", "x:b"} <= set(terms) for terms in found.table["terms"])
    assert iwls.glm("level ~ 1", data).best_subsets().table["terms"].tolist() == [[]]


def test_qaic_ranks_quasi_models(table):
    fit = iwls.glm("spread ~ x + z + a", table(0), "quasipoisson")
    fits = [fit.update(". ~ " + " + ".join(["1", *terms])) for terms in hierarchical(fit.terms)]
    values = sorted(other.deviance / fit.scale + 2 * (len(other.params) + 1) for other in fits)
    np.testing.assert_allclose(fit.best_subsets("qaic").table["value"], values, rtol=1e-6)


def test_of_equal_models_the_plainest_comes_first(table):
    data = table(0).assign(level=lambda d: d["level"] + d["x"], twin=lambda d: d["x"])
    terms = iwls.glm("level ~ x + twin", data).best_subsets().table["terms"]
    assert terms.tolist() == [["x"], ["twin"], ["x", "twin"], []]


def test_a_time_limit_gives_the_best_so_far_and_a_gap_that_holds():
    fit = iwls.glm("y ~ .", correlated(0, 14))
    early, true = fit.best_subsets(time_limit=0), fit.best_subsets(time_limit=600)
    assert (early.optimal, true.optimal) == (False, True)
    assert early.best.aic - early.gap < true.best.aic <= early.best.aic + 1e-9
    assert "time ran out" in str(early)


def test_weights_importance_and_averaged_predictions(case):
    fit, refit = case(0)
    found = fit.best_subsets(top=4)
    weights = np.exp(-found.table["value"] / 2 + found.table["value"][0] / 2)
    np.testing.assert_allclose(found.table["weight"], weights / weights.sum())
    pairs = list(zip(found.table["weight"], found.table["terms"], strict=True))
    for term, importance in found.importance.items():
        assert importance == pytest.approx(
            sum(weight for weight, terms in pairs if key([term]) <= key(terms))
        )
    for which in ("mean", "linear"):
        expected = sum(weight * refit(terms).predict(which=which) for weight, terms in pairs)
        np.testing.assert_allclose(found.predict(which=which), expected, rtol=1e-6, atol=1e-7)


def test_averaged_predictions_need_only_the_listed_models_columns(table):
    data = table(0).assign(level=lambda d: d["level"] + d["x"])
    found = iwls.glm("level ~ x + years", data).best_subsets("bic", top=1)
    new = pd.DataFrame({"x": [1, np.nan]}, ["first", "second"])
    pd.testing.assert_series_equal(found.predict(new), found.best.predict(new), check_names=False)


def test_the_best_fit_knows_its_search(table):
    found = iwls.glm("level ~ x + z + a", table(0)).best_subsets()
    assert found.best.search.kind == "best subsets"
    assert found.best.search.tables[0]["value"].tolist() == found.table["value"].tolist()
    assert "validate" in str(found.best.summary())
    assert found._repr_html_().count("<table") == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"criterion": "p"}, "cannot rank"),
        ({"top": 0}, "top must"),
        ({"time_limit": "1m"}, "seconds"),
        ({"lower": "a"}, "lower scope"),
        ({"criterion": "aicc", "lower": "."}, "finite AICc"),
    ],
)
def test_bad_options(table, options, words):
    with pytest.raises(IwlsError, match=words):
        iwls.glm("level ~ x + z", table(0, 5)).best_subsets(**options)

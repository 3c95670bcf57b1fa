import math

import numpy as np
import pandas as pd
import pytest

import iwls
from iwls import IwlsError, IwlsWarning
from iwls.selection.step import walk


def moved(terms, move):
    if move.startswith("+"):
        return [*terms, move[2:]]
    return [term for term in terms if set(term.split(":")) != set(move[2:].split(":"))]


def moves(fit):
    return list(fit.search.path["move"])[1:]


@pytest.mark.parametrize(("seed", "criterion"), [(0, "aic"), (1, "bic")])
def test_every_table_value_is_that_of_fitting_the_formula(case, seed, criterion):
    fit, refit = case(seed)
    chosen, terms = fit.step(criterion=criterion), fit.terms
    for table, taken in zip(chosen.search.tables, [*moves(chosen), "<none>"], strict=True):
        current = refit(terms)
        for move, df, deviance, value in table.itertuples(index=False):
            other = refit(moved(terms, move))
            assert value == pytest.approx(getattr(other, criterion), abs=1e-5)
            assert deviance == pytest.approx(other.deviance, rel=1e-4)
            assert move == "<none>" or df == abs(other.df_resid - current.df_resid)
        assert (np.diff(table["value"]) > -1e-6).all()
        terms = moved(terms, taken)
    assert getattr(chosen, criterion) == pytest.approx(getattr(refit(terms), criterion), abs=1e-5)
    assert chosen.search.tables[-1]["move"][0] == "<none>"


def test_textbook_path(shared):
    club = iwls.read(shared / "data" / "BBBClub.csv")
    chosen = iwls.glm("child ~ gender * (amount + first + last + freq)", club, "poisson").step()
    assert moves(chosen) == ["- gender:first", "- gender:freq", "- first", "- freq"]
    assert chosen.aic == pytest.approx(2491.28009, abs=1e-5)


def test_terms_of_zero_df_leave_first_and_last_one_first(table):
    fit = iwls.glm("level ~ x + z + total + w + I(2 * w)", table(0))
    assert moves(fit.step())[:2] == moves(fit.step(criterion="p"))[:2] == ["- I(2 * w)", "- total"]


def test_a_recoded_model_of_equal_rank_is_no_free_move(table):
    data = table(0).assign(level=lambda d: d["level"] + 3 * d["x"] * d["z"])
    chosen = iwls.glm("level ~ x:z + x:a", data).step()
    assert chosen.search.tables[0].set_index("move").loc["- x:z", "df"] == 0
    assert "x:z" in chosen.terms


@pytest.mark.parametrize("criterion", ["aic", "p"])
def test_ties_go_to_the_earlier_term_and_a_duplicate_never_enters(table, criterion):
    data = table(0).assign(level=lambda d: d["level"] + d["x"], twin=lambda d: d["x"])
    null = iwls.glm("level ~ 1", data)
    assert moves(null.step(criterion=criterion, upper="twin + x")) == ["+ twin"]
    assert moves(null.step(criterion=criterion, upper="x + twin")) == ["+ x"]


def test_a_tie_with_no_change_stays():
    data = {"y": [1, 3, 1, 3], "x": [0, 0, 1, 1]}
    assert iwls.glm("y ~ x", data, "poisson").step(criterion=0).terms == ["x"]


def test_scopes_and_directions(table):
    data = table(2).assign(level=lambda d: d["level"] + (d["x"] + 1) * (d["b"] == "v") * 3)
    start = iwls.glm("level ~ w + offset(z)", data)
    chosen = start.step(criterion="bic", lower="w", upper="~ . + x * b")
    assert set(chosen.terms) == {"w", "x", "b", "b:x"}
    assert moves(chosen)[-1] == "+ x:b"
    assert "offset(z)" in chosen.formula
    assert all(move[0] == "+" for move in moves(start.step("forward", 50, upper=". + x * b")))
    assert start.step("backward", 50, upper=". + x * b").terms == []


def test_rows_are_those_complete_for_the_whole_scope(table):
    data = table(0)
    data.loc[:9, "w"] = np.nan
    with pytest.warns(IwlsWarning, match="10 more rows"):
        chosen = iwls.glm("level ~ x", data).step(criterion=50, upper=". + w")
    assert (chosen.terms, chosen.nobs, chosen.search.dropped) == ([], 110, 10)
    assert chosen.search.path["deviance"][0] == pytest.approx(iwls.glm("level ~ x", data[10:]).deviance)
    assert iwls.glm("level ~ x + w", data).step(criterion=50).nobs == 110


def test_a_separating_candidate_enters_at_its_limit(table):
    data = table(0)
    with pytest.warns(IwlsWarning, match="Separation"):
        chosen = iwls.glm("count ~ 1", data, "poisson").step(upper="zeros")
    assert chosen.search.path["deviance"][1] == pytest.approx(
        iwls.glm("count ~ 1", data[~data["zeros"]], "poisson").deviance
    )


@pytest.mark.parametrize(("formula", "family"), [("count ~ x + a", "poisson"), ("level ~ x + a", "gaussian")])
def test_aicc_and_a_custom_penalty(table, formula, family):
    fit = iwls.glm(formula, table(0, 30), family)
    count = len(fit.params) + (family == "gaussian")
    aicc = fit.aic + 2 * count * (count + 1) / (30 - count - 1)
    assert fit.step(criterion="AICc").search.path["value"][0] == pytest.approx(aicc)
    pd.testing.assert_frame_equal(
        fit.step(criterion=math.log(30)).search.path, fit.step(criterion="bic").search.path
    )


def test_aicc_leaves_a_model_that_is_too_large_for_it(table):
    chosen = iwls.glm("level ~ x + z + w + years", table(0, 6)).step(criterion="aicc")
    values = chosen.search.path["value"]
    assert values[0] == math.inf
    assert math.isfinite(values.iloc[-1])


def test_qaic_takes_its_dispersion_from_the_largest_model(table):
    data = table(0)
    scale = iwls.glm("spread ~ x + z + a", data, "quasipoisson").scale
    for family in ("poisson", "quasipoisson"):
        chosen = iwls.glm("spread ~ x", data, family).step(criterion="qaic", upper=". + z + a")
        expected = chosen.deviance / scale + 2 * (len(chosen.params) + 1)
        assert chosen.search.path["value"].iloc[-1] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("response", "family"), [("count", "poisson"), ("spread", "quasipoisson")])
@pytest.mark.parametrize("seed", range(3))
def test_a_search_by_p_values_ends_where_nothing_may_move(table, response, family, seed):
    upper = "x + z + w + a + b"
    start = iwls.glm(f"{response} ~ w + b", table(seed), family)
    chosen = start.step(criterion="p", upper=upper, enter=0.15, remove=0.2)
    tests = {"-": chosen.drop1()["p_value"][1:], "+": chosen.add1(upper)["p_value"][1:]}
    assert (tests["-"] <= 0.2).all()
    assert (tests["+"] >= 0.15).all()
    for move, value in chosen.search.tables[-1][["move", "value"]][1:].itertuples(index=False):
        assert value == pytest.approx(tests[move[0]][move[2:]], rel=1e-5)


def test_p_values_that_underflow_still_order_the_terms(table):
    data = table(0).assign(count=lambda d: np.rint(1e4 * np.exp(0.2 * d["x"] + 0.5 * d["z"])))
    path = iwls.glm("count ~ 1", data, "poisson").step(criterion="p", upper="x + z").search.path
    assert (path["move"][1], path["value"][1]) == ("+ z", 0)


def test_a_search_by_p_values_cannot_cycle(table):
    # At these levels, which step() refuses, every term looks worth both adding and dropping.
    plan = iwls.glm("level ~ x + z + w", table(0)).step(criterion="p").search.plan
    path = walk(plan.scope(), plan._replace(enter=1.0, remove=0.0))
    models = [frozenset(visit.current.choice) for visit in path]
    assert len(set(models)) == len(models) > 4


@pytest.mark.parametrize(
    ("family", "options", "words"),
    [
        ("quasipoisson", {}, "qaic"),
        ("quasipoisson", {"criterion": 3}, "qaic"),
        ("negative_binomial", {"criterion": "qaic"}, "theta"),
        ("poisson", {"criterion": "cp"}, "aicc"),
        ("poisson", {"criterion": -1}, "0 or more"),
        ("poisson", {"criterion": True}, "Unknown criterion"),
        ("poisson", {"direction": "up"}, "backward"),
        ("poisson", {"enter": 0.01}, 'criterion="p"'),
        ("poisson", {"criterion": "p", "enter": 5}, "between 0 and 1"),
        ("poisson", {"criterion": "p", "enter": 0.2}, "remove"),
        ("poisson", {"lower": "w"}, "lower scope has w"),
        ("poisson", {"upper": "w"}, "lacks the model's x"),
        ("poisson", {"upper": ". + yaers"}, "years"),
    ],
)
def test_bad_options(table, family, options, words):
    with pytest.raises(IwlsError, match=words):
        iwls.glm("spread ~ x", table(0), family).step(**options)


def test_a_fit_that_was_cut_short_is_compared_at_its_maximum(table, quiet):
    short, whole = (iwls.glm("event ~ x + z", table(0), "binomial", max_iter=most) for most in (1, None))
    assert short.step().search.path["value"][0] == pytest.approx(whole.aic, abs=1e-6)


def test_a_robust_fit_is_told_that_the_search_ignores_it(table):
    with pytest.warns(IwlsWarning, match="HC3"):
        iwls.glm("level ~ x", table(0)).robust().step()


def test_printing_shows_every_table_and_keeps_names_as_text(table):
    search = iwls.glm("level ~ x + `<b>`", table(0).rename(columns={"w": "<b>"})).step(criterion=50).search
    assert str(search).count("<none>") == search._repr_html_().count("<table") == 3
    assert f"AIC(k=50) = {search.path['value'][2]:.2f}" in str(search)
    assert "<b>" not in search._repr_html_()

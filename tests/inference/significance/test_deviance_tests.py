"""Tests of terms and comparisons of fits, against R (r_tests.R) and against fitting each formula."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iwls

HERE = Path(__file__).parent
TABLE = pd.read_csv(HERE.parents[1] / "reference" / "table.csv")
R = json.loads((HERE / "r_tests.json").read_text())

quiet = pytest.mark.filterwarnings("ignore::iwls.errors.IwlsWarning")


def fit(formula, family="poisson", data=TABLE, **options):
    return iwls.glm(formula, data, family, **options)


def assert_as_in_r(table, name):
    for column, values in R[name].items():
        assert_allclose(table[column], values, rtol=1e-5, err_msg=column)


def test_comparisons_agree_with_r():
    small, large = fit("count ~ x"), fit("count ~ poly(x, 2) + g")
    assert_as_in_r(iwls.anova(small, large).iloc[1:], "poisson")
    assert_as_in_r(iwls.anova(large, small).iloc[1:], "poisson")
    sizes = [fit(f"size ~ {terms}", "gamma", link="log") for terms in ("1", "x", "g + x * h")]
    assert_as_in_r(iwls.anova(*sizes).iloc[1:], "gamma")


def test_only_anova_holds_theta():
    small, large = fit("spread ~ x", "negative_binomial"), fit("spread ~ x + g", "negative_binomial")
    assert_as_in_r(large.anova(), "held_theta")
    for table in (iwls.anova(small, large).iloc[1:], large.drop1().loc[["g"]], small.add1("g").loc[["g"]]):
        assert_as_in_r(table, "theta")
    assert_allclose(large.drop1().loc[["<none>", "g"], "aic"], [large.aic, small.aic])


def test_an_estimated_power_gives_likelihood_ratios():
    small, large = fit("cost ~ x", "tweedie"), fit("cost ~ x + g", "tweedie")
    for table in (iwls.anova(small, large), large.drop1(), small.add1("g")):
        assert_allclose(table["statistic"].iloc[-1], 2 * (large.llf - small.llf), atol=1e-5)
    held = fit("cost ~ x + g", iwls.families.Tweedie(power=large.family.power))
    assert_allclose(large.anova(), held.anova(), rtol=1e-6)


@quiet
@pytest.mark.parametrize(
    ("response", "family", "options"),
    [
        ("count", "poisson", {"exposure": "time", "weights": "w0"}),
        ("I(count * (g != 'a'))", "poisson", {}),
        ("I(count * (g != 'b'))", "poisson", {"link": "identity"}),
        ("I(u > 5)", "binomial", {"freq_weights": "copies"}),
        ("event", "binomial", {"link": "log"}),
        ("event", "binomial", {"method": "firth"}),
        ("size", "gamma", {}),
        ("real", "gaussian", {}),
    ],
)
def test_tables_are_what_fitting_each_formula_gives(response, family, options):
    terms = ["g", "x", "I(2 * x)", "I(u + 1e7)", "h", "g:h"]

    def deviance(chosen):
        return fit(f"{response} ~ {' + '.join(['1', *chosen])}", family, **options).deviance

    full = fit(f"{response} ~ {' + '.join(terms)}", family, **options)
    falls = -np.diff([deviance(terms[:size]) for size in range(len(terms) + 1)])
    assert_allclose(full.anova()["deviance"], np.maximum(falls, 0), atol=1e-6)
    assert full.anova()["df"].tolist() == [2, 1, 0, 1, 1, 2]
    dropped = full.drop1()
    assert_allclose(dropped["deviance"], [deviance(set(terms) - {t}) for t in dropped.index], atol=1e-6)
    assert dropped.loc["x", ["statistic", "p_value"]].isna().all()
    fall = deviance(terms[1:-1]) - deviance(terms[:-1])
    assert_allclose(full.anova(type=2).loc["g", "deviance"], max(fall, 0), atol=1e-6)
    assert_allclose(full.add1("z").loc["z", "deviance"], deviance([*terms, "z"]), atol=1e-6)


def test_a_long_sequence_moves_its_base():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(3000, 80))).add_prefix("x")
    data = data.assign(g=rng.integers(150, size=3000).astype(str), y=rng.poisson(2 * np.exp(data["x70"] / 3)))
    terms = [*data.columns[:75], "g", *data.columns[75:80]]
    table = fit(f"y ~ {' + '.join(terms)}", data=data).anova()
    for size in (1, 11, 75, 76):
        reached = fit(f"y ~ {' + '.join(terms[:size])}", data=data)
        assert_allclose(
            table["deviance"].iloc[:size].sum(), reached.null_deviance - reached.deviance, atol=1e-6
        )


def test_models_with_nothing_left():
    assert fit("count ~ 1").anova().empty and fit("count ~ 1").anova(type=2).empty
    assert fit("count ~ 1").drop1().index.tolist() == ["<none>"]
    alone = fit("count ~ 0 + u")
    assert_allclose(alone.drop1().loc["u", "deviance"], alone.null_deviance)
    assert fit("size ~ 0 + u", "gamma").anova().loc["u", "p_value"] == 0


def test_add1_uses_the_rows_complete_for_its_scope():
    with pytest.warns(iwls.IwlsWarning, match="3 more rows"):
        table = fit("count ~ x").add1("gappy + g")
    assert_allclose(table.loc["g", "aic"], fit("count ~ x + g", data=TABLE.dropna()).aic)


@pytest.mark.parametrize(
    ("small", "large", "df"),
    [
        ("I(site > 6)", "factor(site)", 10),
        ("0 + g", "g + x", 1),
        ("I(x + z)", "x + z", 1),
        ("x + offset(log(time))", "x + log(time)", 1),
        ("poly(u, 2)", "I(u + 2000) + I((u + 2000)^2) + I((u + 2000)^3)", 1),
        ("0 + g", "g", 0),
        ("0", "x", 2),
    ],
)
def test_nesting_is_about_columns(small, large, df):
    shuffled = TABLE.sample(frac=1, random_state=0)
    fits = fit(f"count ~ {small}"), fit(f"count ~ {large}", data=shuffled)
    last = iwls.anova(*fits).iloc[-1]
    assert last["df"] == df
    assert_allclose(last["deviance"], fits[0].deviance - fits[1].deviance, atol=1e-9)


def test_rows_may_be_dropped_by_hand_or_by_the_fit():
    small = fit("count ~ x", data=TABLE.dropna()[["count", "x"]])
    assert iwls.anova(small, fit("count ~ x + gappy"))["df"].iloc[-1] == 1


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("count ~ z + g", {}, "not nested"),
        ("count ~ z", {}, "not nested"),
        ("count ~ I(x + z / 1000) + g", {}, "not nested"),
        ("count ~ x + g", {"exposure": "time"}, "not nested"),
        ("count ~ x + gappy", {}, "different rows"),
        ("count ~ x + g", {"data": TABLE.assign(x=TABLE["z"])}, "different rows or values"),
        ("spread ~ x + g", {}, "different responses"),
        ("count ~ x + g", {"weights": "w"}, "different weights"),
        ("count ~ x + g", {"family": "quasipoisson"}, "differ in family"),
        ("count ~ x + g", {"link": "sqrt"}, "sqrt link"),
        ("count ~ x + g", {"method": "firth"}, "firth"),
    ],
)
def test_unlike_fits_are_refused(formula, options, words):
    with pytest.raises(iwls.IwlsError, match=words):
        iwls.anova(fit("count ~ x"), fit(formula, **options))


@quiet
def test_bad_requests():
    one = fit("count ~ x")
    for action, words in [
        (lambda: one.anova(type=3), "not 3"),
        (lambda: one.anova(one), "iwls.anova"),
        (lambda: one.add1("x"), "no term"),
        (lambda: one.add1("nothing"), "nothing"),
        (lambda: iwls.anova(one), "two or more"),
        (lambda: fit("count ~ x + g", max_iter=1).drop1(), "converged"),
    ]:
        with pytest.raises(iwls.IwlsError, match=words):
            action()


def test_likelihood_methods_say_that_they_ignore_a_robust_covariance():
    plain = fit("count ~ x + g")
    for method in (iwls.Fit.anova, iwls.Fit.drop1, lambda fit: fit.conf_int(method="profile")):
        with pytest.warns(iwls.IwlsWarning, match="ignores the robust"):
            assert_allclose(method(plain.robust()), method(plain))

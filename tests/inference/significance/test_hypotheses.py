"""Wald tests against car's (r_tests.R) and the coefficient table."""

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
COUNTS = iwls.glm("count ~ g + x * h", TABLE, "poisson")
EQUATIONS = "g[T.b] = g[T.c], 2*x + x:h[T.yes] = 1"


def assert_as_in_r(fit, name, text=EQUATIONS):
    found = fit.wald_test(text)
    for column, (value,) in R[name].items():
        assert_allclose(found[column], value, rtol=1e-5)


def test_agrees_with_r():
    assert_as_in_r(COUNTS, "wald")
    assert_as_in_r(iwls.glm("size ~ g + x * h", TABLE, "gamma", link="log"), "wald_f")


def test_robust_and_loaded_fits(tmp_path):
    assert_as_in_r(COUNTS.robust(), "wald_robust")
    COUNTS.robust().save(tmp_path / "model.json")
    assert_as_in_r(iwls.load(tmp_path / "model.json"), "wald_robust")
    with pytest.raises(iwls.IwlsError, match="few clusters"):
        COUNTS.robust(cluster="g").wald_test("g, x")


@pytest.mark.parametrize(
    "text",
    [
        ["g[T.b] - g[T.c]", "x == (1 - x : h[T.yes]) / 2"],
        "g[T.c]=+g[T.b];\n -x*2e0 = `x:h[T.yes]` - 1.",
        EQUATIONS + ", 3 * g[T.b] = 3 * g[T.c], x = x",
    ],
)
def test_spellings_and_redundant_equations(text):
    assert_as_in_r(COUNTS, "wald", text)


def test_every_name_is_read():
    data = TABLE.assign(g=TABLE["g"].map({"a": "a", "b": "b, c = 1]", "c": "b,c = 1]"}), x1=TABLE["z"])
    data = data.rename(columns={"u": "net pay", "w": "2"})
    fit = iwls.glm("real ~ g * x + x1 + `net pay` + `2` + poly(time, 2) + I(z^2 - 1)", data)
    assert_allclose([fit.wald_test(name)["p_value"] for name in fit.params.index], fit.pvalues)
    assert fit.wald_test("2 * net pay = poly(time,2)")["df"] == 2


def test_a_term_stands_for_its_estimable_coefficients():
    data = TABLE.assign(t=TABLE["u"] + 2000, b=1 * (TABLE["g"] == "b"))
    fit = iwls.glm("real ~ b + g + t + I(t^2) + I(t^3)", data)
    for text, smaller in [("g", ". ~ . - g"), ("t = I(t^2) = I(t^3) = 0", ". ~ b + g")]:
        want = iwls.anova(fit.update(smaller), fit).iloc[-1]
        assert_allclose(fit.wald_test(text)[["df", "statistic"]], want[["df", "statistic"]], rtol=1e-5)
    with pytest.raises(iwls.IwlsError, match="no standard error"):
        fit.wald_test("g[T.b]")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("g[T.d] = 0", r"no coefficient or term 'g\[T.d\]'"),
        ("x2", "'x2'"),
        ("x * x = 1", "not linear"),
        ("1 / x", "not linear"),
        ("x > 0", "only linear equations"),
        ("x =", "incomplete"),
        ("x / 0", "zero"),
        ("x = 1, x = 2", "contradict"),
        ("1 = 1", "says nothing"),
        (" ", "empty"),
        ("print(x)", "no coefficient"),
        (np.eye(2), "is text"),
    ],
)
def test_bad_hypotheses(text, words):
    with pytest.raises(iwls.IwlsError, match=words):
        COUNTS.wald_test(text)


def test_any_text_gives_a_test_or_a_message():
    rng, pieces = np.random.default_rng(0), [*"xgh:+-*/()=,;. `[]\n02e", "g[T.b]", "1e999", "x", "x"]
    for _ in range(1500):
        try:
            found = COUNTS.wald_test("".join(rng.choice(pieces, rng.integers(1, 7))))
        except iwls.IwlsError:
            continue
        assert 0 <= found["p_value"] <= 1

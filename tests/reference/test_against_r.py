"""iwls against R's results for a simulated table. generate.R makes the table and the results."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import iwls

HERE = Path(__file__).parent
TABLE = pd.read_csv(HERE / "table.csv")
MODELS = json.loads((HERE / "models.json").read_text())
SEARCHES = json.loads((HERE / "searches.json").read_text())
SHOWN = [0, 1, 79, 159]

pytestmark = pytest.mark.filterwarnings("ignore::iwls.errors.IwlsWarning")


@cache
def fitted(name):
    spec = dict((MODELS | SEARCHES)[name]["spec"])
    if "theta" in spec:
        spec["family"] = iwls.families.NegativeBinomial(theta=spec.pop("theta"))
    if "power" in spec:
        spec["family"] = iwls.families.Tweedie(power=spec.pop("power"))
    return iwls.glm(spec.pop("formula"), TABLE, **spec)


def cases(block):
    found = [pytest.param(name, case[block], id=name) for name, case in MODELS.items() if block in case]
    return pytest.mark.parametrize(("name", "want"), found)


def assert_close(got, want, what, rtol=2e-6, atol=1e-8):
    """R's NA, stored as null, must be NaN."""
    np.testing.assert_allclose(np.asarray(got, float), np.asarray(want, float), rtol, atol, err_msg=what)


def assert_columns(table, want, **tolerances):
    for column, values in want.items():
        assert_close(table[column], values, column, **tolerances)


def assert_tests(table, want):
    table = table.drop(index=["<none>", "NULL"], errors="ignore")
    assert list(map(unordered, table.index)) == list(map(unordered, want["term"]))
    assert_columns(table, {column: want[column] for column in want if column != "term"}, rtol=1e-5)


def unordered(label):
    """A term or move, whatever the order of its variables."""
    return frozenset(re.split("[ :]", label))


@cases("coefficients")
def test_coefficients(name, want):
    fit = fitted(name)
    assert (fit.converged, fit.separated, fit.boundary) == (True, False, False)
    for ours, theirs in zip(fit.params.index, want["names"], strict=True):
        if "(" not in ours:
            assert re.sub(r"\[T\.|[][]", "", ours) == theirs.strip("()")
    assert_close(fit.params, want["params"], "params", atol=1e-7)
    assert_close(fit.bse, want["bse"], "bse")
    assert_close(fit.pvalues, want["pvalues"], "pvalues", rtol=1e-4, atol=1e-30)


@cases("numbers")
def test_deviances_and_counts(name, want):
    fit = fitted(name)
    for member, value in want.items():
        assert_close(getattr(fit.family if member == "theta" else fit, member), value, member)


@cases("likelihood")
def test_likelihood(name, want):
    for member, value in want.items():
        assert_close(getattr(fitted(name), member), value, member)


@cases("rows")
def test_fitted_values_and_residuals(name, want):
    for member, values in want.items():
        assert_close(getattr(fitted(name), member).loc[SHOWN], values, member, atol=1e-6)


@cases("predictions")
@pytest.mark.parametrize("which", ["linear", "mean"])
def test_predictions(name, want, which):
    new = TABLE.loc[SHOWN].assign(x=TABLE["x"] / 2, u=TABLE["u"] + 1)
    assert_close(fitted(name).predict(new, which=which), want[which]["estimate"], "predict", atol=1e-7)
    assert_columns(fitted(name).predictions(new, which=which), want[which], atol=1e-7)


@cases("anova")
def test_sequential_anova(name, want):
    assert_tests(fitted(name).anova(), want)


@cases("anova2")
def test_type_two_anova(name, want):
    assert_tests(fitted(name).anova(type=2), want)


@cases("drop1")
def test_drop1(name, want):
    assert_tests(fitted(name).drop1(), want)


@cases("add1")
def test_add1(name, want):
    assert_tests(fitted(name).add1("~ . + z + u + g:h"), want)


@cases("profile")
def test_profile_intervals(name, want):
    fit = fitted(name)
    limits = fit.conf_int(method="profile")
    for side, values in want.items():
        # R interpolates between profile points, so agreement is to a share of the standard error.
        assert_close((limits[side] - values) / fit.bse, 0, side, atol=2e-4)


@cases("robust")
def test_robust_errors(name, want):
    fit = fitted(name)
    for kind, errors in want.items():
        robust = fit.robust(cluster=kind) if kind == "site" else fit.robust(kind)
        assert_close(robust.bse, errors, kind, rtol=1e-5)


@cases("influence")
def test_influence(name, want):
    assert_columns(fitted(name).influence().loc[SHOWN], want, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("name", SEARCHES)
def test_step(name):
    want = SEARCHES[name]
    chosen = fitted(name).step(**want["options"])
    path = chosen.search.path
    assert list(map(unordered, path["move"].iloc[1:])) == list(map(unordered, want["moves"]))
    assert_close(path["value"], [table["value"][0] for table in want["tables"]], "path")
    assert_close(getattr(chosen, want["options"]["criterion"]), path["value"].iloc[-1], "last value")
    for ours, theirs in zip(chosen.search.tables, want["tables"], strict=True):
        theirs = pd.DataFrame(theirs).sort_values("value")
        assert list(map(unordered, ours["move"])) == list(map(unordered, theirs["move"]))
        assert_columns(ours, theirs[["deviance", "value"]], rtol=1e-8)

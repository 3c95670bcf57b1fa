"""Clustered errors, variance inflation, effects and thresholds against R. r_effects.R makes the results."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iwls

HERE = Path(__file__).parent
TABLE = pd.read_csv(HERE.parents[1] / "reference" / "table.csv").assign(
    flag=lambda table: (table["z"] > 0) * 1
)
RESULTS = json.loads((HERE / "r_effects.json").read_text())


def each(block):
    return pytest.mark.parametrize("case", RESULTS[block].values(), ids=RESULTS[block])


def fitted(case):
    return iwls.glm(data=TABLE, **case["spec"])


def assert_same_rows(ours, theirs):
    keys = [name for name in theirs if name not in ("estimate", "std_error")]
    both = ours.merge(pd.DataFrame(theirs), "outer", keys, suffixes=("", "_r"), validate="1:1")
    assert_allclose((both["estimate"] - both["estimate_r"]) / both["std_error_r"], 0, atol=1e-5)
    assert_allclose(both["std_error"], both["std_error_r"], rtol=2e-5)


@each("clustered")
def test_clustered_errors(case):
    for kind, errors in case["errors"].items():
        assert_allclose(fitted(case).robust(kind, "site").bse, errors, rtol=1e-6, err_msg=kind)


@each("vif")
def test_variance_inflation(case):
    assert_allclose(fitted(case).vif()["gvif"], case["gvif"], rtol=1e-6)


@each("margins")
def test_margins(case):
    fit = fitted(case).robust() if case["robust"] else fitted(case)
    assert_same_rows(fit.margins(**dict(case["options"])), case["table"])


@each("averaged")
def test_averaged_predictions(case):
    assert_same_rows(fitted(case).adjusted_predictions(case["grid"], average=True), case["table"])


@each("threshold")
def test_mean_threshold(case):
    found = fitted(case).threshold("x").loc["mean"]
    assert_allclose(found[["estimate", "std_error"]], [case["estimate"], case["std_error"]], rtol=1e-6)

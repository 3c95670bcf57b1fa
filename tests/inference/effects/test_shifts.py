"""Averages over the levels of a large factor, which share evaluations, against a level at a time."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iwls
from iwls.inference.effects import shifts


def events(empty):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.normal(size=6000), "g": np.arange(6000) % 120})
    data["h"] = random.choice(list("abcd"), 6000)
    data["y"] = 1.0 * (random.random(6000) < 0.3 + 0.1 * np.tanh(data["x"]))
    data.loc[data.eval(empty), "y"] = 0
    return data.astype({"g": "category"}).assign(twice=2 * data["x"])


@pytest.mark.filterwarnings("ignore::iwls.IwlsWarning")
@pytest.mark.parametrize("link", ["log", "logit", "probit", "cloglog", "cauchit"])
@pytest.mark.parametrize(
    ("terms", "empty"),
    [("", "g < 0"), ("", "g > 80"), ("", "g < 40"), ("+ twice", "g < 40 or h == 'b'")],
)
def test_sharing_changes_no_average(link, terms, empty, monkeypatch):
    data = events(empty)
    fit = iwls.glm(f"y ~ x + g + h {terms}", data, "poisson" if link == "log" else "binomial", link=link)

    def tables():
        averages = (fit.adjusted_predictions("g", which, average=True) for which in ("mean", "linear"))
        return [table[["estimate", "std_error"]] for table in (*averages, fit.margins("g"))]

    shared = tables()
    for level in (0, 50, 119):
        direct = fit.predict(data.assign(g=level)).mean(skipna=False)
        assert_allclose(shared[0]["estimate"].iloc[level], direct, rtol=1e-10)
    monkeypatch.setattr(shifts, "_RULES", {})
    for ours, alone in zip(shared, tables(), strict=True):
        assert_allclose(ours, alone, rtol=1e-9, atol=1e-12)

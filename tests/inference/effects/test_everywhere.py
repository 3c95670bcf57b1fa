"""Diagnostics and effects on streamed data, on a loaded model, and with other families."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iwls

RESULTS = {
    "robust": lambda fit: fit.robust().tidy(),
    "clustered": lambda fit: fit.robust(cluster="site").tidy(),
    "clustered HC3": lambda fit: fit.robust("HC3", "site").tidy(),
    "vif": lambda fit: fit.vif(),
    "margins": lambda fit: fit.margins(by="h"),
    "grid": lambda fit: fit.adjusted_predictions(["x", "g"]),
    "averages": lambda fit: fit.adjusted_predictions("g", average=True),
    "threshold": lambda fit: fit.threshold("x"),
    "relativities": lambda fit: fit.relativities(),
}
FORMULA = "y ~ x * u + g + h"


@pytest.fixture(scope="module")
def data():
    """Sorted, so that pieces differ in their levels, and with a first piece that has no complete row."""
    random = np.random.default_rng(3)
    x, u = random.normal(size=(2, 900))
    g, h, site = (random.choice(list(labels), 900) for labels in ("abc", "pq", "ABCDEFGHIJKL"))
    table = pd.DataFrame({"x": x, "u": u, "g": g, "h": h, "site": site, "y": random.logistic(x + u) > 0})
    table = table.sort_values(["g", "site"], ignore_index=True)
    return table.assign(x=table["x"].where(table.index >= 100))


@pytest.mark.parametrize("result", RESULTS.values(), ids=RESULTS)
def test_a_stream_gives_the_same(result, data, tmp_path):
    for start in range(0, 900, 100):
        data[start : start + 100].to_parquet(tmp_path / f"{start:03}.parquet")
    want = result(iwls.glm(FORMULA, data, "binomial"))
    iwls.set_memory_budget(0)
    try:
        pd.testing.assert_frame_equal(result(iwls.glm(FORMULA, tmp_path, "binomial")), want, rtol=1e-6)
    finally:
        iwls.set_memory_budget(None)


def test_a_loaded_model_does_what_needs_no_rows(data, tmp_path):
    fit = iwls.glm(FORMULA, data, "binomial").robust()
    fit.save(tmp_path / "model.json")
    loaded, at = iwls.load(tmp_path / "model.json"), {"u": 1, "g": "b", "h": "p"}
    for result in (
        lambda model: model.vif(),
        lambda model: model.threshold("x", at),
        lambda model: model.adjusted_predictions({"x": [0, 1], **at}),
        lambda model: model.relativities().drop(columns=["exposure", "nobs"]),
    ):
        pd.testing.assert_frame_equal(result(loaded), result(fit))
    for method in (loaded.margins, loaded.robust, loaded.influence, lambda: loaded.threshold("x")):
        with pytest.raises(iwls.IwlsError, match="needs the data"):
            method()


class Quadratic(iwls.families.Family):
    default_link = "log"
    support = iwls.families.Gamma.support

    def variance(self, mean):
        return mean**2

    def unit_deviance(self, y, mean):
        return 2 * (y / mean - 1 - np.log(y / mean))


def test_a_custom_family_matches_its_twin(data):
    ours, gamma = (iwls.glm("exp(u) ~ x + g", data, family, link="log") for family in (Quadratic(), "gamma"))
    for result in (RESULTS["clustered HC3"], RESULTS["robust"], RESULTS["margins"], iwls.Fit.influence):
        pd.testing.assert_frame_equal(result(ours), result(gamma), rtol=1e-5)


@pytest.mark.parametrize("method", ["ml", "firth"])
def test_leverages_add_up_to_the_rank(method, data):
    assert_allclose(iwls.glm(FORMULA, data, "binomial", method=method).influence()["hat"].sum(), 7, rtol=1e-6)

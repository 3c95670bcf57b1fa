import copy
import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import iwls
from iwls.saved import document

pytestmark = pytest.mark.filterwarnings("ignore::iwls.IwlsWarning")
VERSION1 = Path(__file__).parent / "version1"

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": rng.normal(size=900),
        "z": rng.uniform(1, 5, 900),
        "g": rng.choice(list("abc"), 900),
        "wide": rng.integers(0, 130, 900),
        "y": rng.negative_binomial(3, 0.4, 900),
        "event": rng.choice(["no", "yes"], 900),
        "secret": "a private note",
    }
)
DATA.loc[5, "x"] = np.nan
SEPARATED = DATA.assign(event=DATA.event.mask(DATA.g == "c", "yes"))

MODELS = {
    "splines": lambda: iwls.glm(
        "y ~ bs(x, 5) + ns(z, 3):g + offset(scale(z))", DATA, "poisson", exposure="z"
    ),
    "learned": lambda: iwls.glm("z ~ I(poly(y, 3)) + cut(x, 3) + as.numeric(factor(g))", DATA, "gamma"),
    "aliased": lambda: iwls.glm("y ~ 0 + g + x + I(2 * x) + I(z > 2)", DATA, weights="z"),
    "separated": lambda: iwls.glm('event ~ relevel(g, "b") * x', SEPARATED, "binomial"),
    "boundary": lambda: iwls.glm(
        "y ~ g", DATA.assign(y=DATA.y * (DATA.g != "b")), "poisson", link="identity"
    ),
    "removed": lambda: iwls.glm("y ~ . - secret - wide - log(z)", DATA),
    "firth": lambda: iwls.glm("event ~ g + x", SEPARATED, "binomial", method="firth"),
    "wide": lambda: iwls.glm("y ~ factor(wide) + x", DATA, "quasipoisson"),
    "robust": lambda: iwls.glm("y ~ factor(wide) + x", DATA, "poisson").robust(),
    "clustered": lambda: iwls.glm("y ~ g + x", DATA, "poisson").robust(cluster="wide"),
    "theta": lambda: iwls.glm("y ~ x", DATA, "negative_binomial"),
    "infinite theta": lambda: iwls.glm("round(z) ~ x", DATA, "negative_binomial"),
    "power": lambda: iwls.glm("I(y * z) ~ x", DATA, "tweedie"),
    "cbind": lambda: iwls.glm("cbind(y, wide) ~ z:g + x:z", DATA, "binomial", link="probit"),
    "stepped": lambda: iwls.glm("y ~ g", DATA, "poisson").step(upper="(z + g + ns(x, 2))^2", criterion=0.5),
    "best": lambda: iwls.glm("y ~ g * z + x", DATA, "poisson").best_subsets().best,
}


@pytest.mark.parametrize("name", MODELS)
def test_bit_for_bit(name, tmp_path):
    fit, path = MODELS[name](), tmp_path / "model.json"
    fit.save(path)
    for other in (iwls.load(path), pickle.loads(pickle.dumps(fit))):
        assert str(other.summary()) == str(fit.summary())
        for table in (lambda f: f.tidy(), lambda f: f.cov_params(), lambda f: f.predictions(DATA)):
            pd.testing.assert_frame_equal(table(other), table(fit), check_exact=True)
        assert (other.separated, other.boundary) == (fit.separated, fit.boundary)
        if name in ("stepped", "best"):
            assert str(other.search) == str(fit.search)
    text = path.read_text()
    json.loads(text, parse_constant=pytest.fail)
    assert "private" not in text
    iwls.load(path).save(path)
    assert path.read_text() == text


def test_random_formulas_and_their_updates_load(tmp_path):
    random, variables = np.random.default_rng(2), ["X", "g", "event", "log(z)", "(x > 0)", "poly(wide, 2)"]
    for _ in range(40):
        parts = [f"{random.choice(variables)} {random.choice(list('+*:/+-'))} " for _ in range(3)]
        fit = iwls.glm(f"y ~ {''.join(parts)}z {random.choice(['', '- 1', '+ offset(x)'])}", DATA)
        for other in (fit, fit.update(". ~ event:g + . - z"), fit.step(criterion=0.7, upper=". + g * x")):
            other.save(tmp_path / "m.json")
            assert iwls.load(tmp_path / "m.json").predict(DATA).equals(other.predict(DATA))


def test_elastic_net_path(tmp_path):
    path = iwls.elastic_net("y ~ g + ns(z, 3) + x", DATA, "poisson", folds=3)
    path.save(tmp_path / "path.json")
    loaded = iwls.load(tmp_path / "path.json")
    assert str(loaded) == str(path)
    pd.testing.assert_frame_equal(loaded.coefs, path.coefs, check_exact=True)
    pd.testing.assert_series_equal(loaded.predict(DATA, "min"), path.predict(DATA, "min"), check_exact=True)


def test_size_does_not_grow_with_rows_and_what_needs_them_says_so(tmp_path):
    iwls.glm("y ~ x + g", pd.concat([DATA] * 20), "poisson").robust(cluster="wide").save(tmp_path / "m.json")
    assert (tmp_path / "m.json").stat().st_size < 2_500
    loaded = iwls.load(tmp_path / "m.json")
    for action in (lambda: loaded.resid_deviance, loaded.step, loaded.predict, loaded.anova):
        with pytest.raises(iwls.IwlsError, match="needs the data"):
            action()


def test_a_pickle_keeps_data_in_memory_usable():
    chosen = iwls.glm("y ~ x + g", DATA, "poisson", weights=np.full(900, 2.0)).step()
    other = pickle.loads(pickle.dumps(chosen))
    pd.testing.assert_series_equal(other.resid_deviance, chosen.resid_deviance)
    assert str(other.validate(3, 2, split=0)) == str(chosen.validate(3, 2, split=0))
    assert copy.deepcopy(chosen) is chosen


class Mine(iwls.families.Poisson):
    """It inherits a built-in name, which must not bring the built-in class back."""


class Softer(iwls.links.Log):
    name = "softer"


def test_custom_classes_are_supplied_never_imported(tmp_path):
    fit, path = iwls.glm("y ~ x", DATA, Mine(link=Softer())), tmp_path / "m.json"
    fit.save(path)
    with pytest.raises(iwls.IwlsError, match="custom link 'softer'"):
        iwls.load(path)
    with pytest.raises(iwls.IwlsError, match="custom family 'poisson'"):
        iwls.load(path, link=Softer())
    assert iwls.load(path, family=Mine(link=Softer())).predict(DATA).equals(fit.predict(DATA))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "", "not an iwls model"),
        (lambda text: "x,y\n1,2", "not an iwls model"),
        (lambda text: '{"a":' * 100_000, "not an iwls model"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer"),
        (lambda text: text.replace('"coef": [', '"coef": [1, '), "changed"),
    ],
)
def test_damaged_files(change, words, tmp_path):
    (tmp_path / "m.json").write_text(change((VERSION1 / "separated.json").read_text()))
    with pytest.raises(iwls.IwlsError, match=f"m.json.*{words}"):
        iwls.load(tmp_path / "m.json")


def places(value):
    for key in value if isinstance(value, dict) else range(min(len(value), 2)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("name", ["splines", "separated", "lasso"])
def test_any_edit_with_a_fresh_checksum_is_refused_or_harmless(name, tmp_path):
    file = json.loads((VERSION1 / f"{name}.json").read_text())
    head = {key: file.pop(key) for key in ("format", "version", "written_by", "sha256")}
    values, refused, random = (
        [None, -1, 0, 10**30, 0.5, "nan", "x", [], {}, [[9]], True],
        0,
        np.random.default_rng(1),
    )
    for parent, key in list(places(file)):
        original = parent[key]
        for at in random.choice(len(values), 2, replace=False):
            parent[key] = values[at]
            (tmp_path / "m.json").write_text(json.dumps(head | file | {"sha256": document.checksum(file)}))
            try:
                loaded = iwls.load(tmp_path / "m.json")
                assert len(loaded.predict(DATA[:9])) == 9
                assert str(loaded.summary() if isinstance(loaded, iwls.Fit) else loaded)
            except iwls.IwlsError:
                refused += 1
        parent[key] = original
    assert refused > 50


@pytest.mark.parametrize("name", ["splines", "separated", "lasso"])
def test_version_1_files_predict_as_they_did_when_saved(name):
    """Never write these files again: they stand for the models that users have saved."""
    rows = pd.read_csv(VERSION1 / "rows.csv")
    with warnings.catch_warnings(action="error"):
        loaded = iwls.load(VERSION1 / f"{name}.json")
    np.testing.assert_allclose(loaded.predict(rows), rows[name], rtol=1e-10)
    if isinstance(loaded, iwls.Fit):
        np.testing.assert_allclose(loaded.predictions(rows)["std_error"], rows[f"{name}_error"], rtol=1e-10)

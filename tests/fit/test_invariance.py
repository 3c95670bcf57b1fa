"""Seeded properties: changes to the data's form that must change no result."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import iwls
from iwls.families import Tweedie

FAMILIES = [
    ("gaussian", None), ("binomial", None), ("binomial", "probit"), ("poisson", None), ("gamma", "log"),
    ("inverse_gaussian", "log"), ("quasipoisson", "sqrt"), ("negative_binomial", None), (Tweedie(1.5), None),
]  # fmt: skip
TERMS = [
    "x + z + g + h",
    "x * g + h",
    "g * h + x:z",
    "g / x + z:h",
    "0 + g:h + x",
    "ns(x, 3) * h + poly(z, 2):g",
]
each_case = pytest.mark.parametrize("seed", range(18))


def case(seed, rows=500):
    random = np.random.default_rng(seed)
    family, link = FAMILIES[seed % len(FAMILIES)]
    data = pd.DataFrame({"x": random.normal(size=rows), "z": random.random(rows)})
    data = data.assign(g=random.choice(list("abcd"), rows), h=random.choice(list("uvw"), rows))
    mean = np.exp(1 + 0.2 * data.x + 0.3 * (data.g == "b"))
    y = random.gamma(3, mean / 3)
    y = {"binomial": y > 3, "gaussian": y, "gamma": y, "inverse_gaussian": y}.get(family, random.poisson(y))
    formula = f"y ~ {TERMS[seed // 3 % len(TERMS)]}"
    return data.assign(y=y), lambda data, **more: iwls.glm(formula, data, family, link=link, **more)


def numbers(fit):
    return np.r_[
        fit.params, fit.bse, fit.deviance, fit.null_deviance, fit.pearson_chi2, fit.bic, fit.df_resid
    ]


def assert_same(fit, other):
    assert fit.params.index.equals(other.params.index)
    np.testing.assert_allclose(numbers(fit), numbers(other), rtol=1e-7, atol=1e-8)


@each_case
def test_row_order(seed):
    data, fit = case(seed)
    shuffled = fit(data.sample(frac=1, random_state=seed))
    assert_same(fit(data), shuffled)
    np.testing.assert_allclose(shuffled.resid_deviance.sort_index(), fit(data).resid_deviance, atol=1e-7)


@each_case
def test_rescaled_columns_and_another_reference_level(seed):
    data, fit = case(seed)
    changed = data.assign(x=data.x * 1e9, z=data.z * 1e-8, g=pd.Categorical(data.g, list("cabd")))
    np.testing.assert_allclose(fit(changed).predictions(changed), fit(data).predictions(data), rtol=1e-7)


@each_case
def test_frequency_weights_equal_repeated_rows(seed):
    data, fit = case(seed)
    random = np.random.default_rng(seed)
    data = data.assign(n=random.integers(0, 4, len(data)), w=random.integers(1, 3, len(data)))
    assert_same(
        fit(data, freq_weights="n", weights="w"), fit(data.loc[data.index.repeat(data.n)], weights="w")
    )


@pytest.mark.parametrize("seed", range(9))
def test_rows_of_zero_weight_count_nowhere(seed):
    data, fit = case(seed)
    keep = np.arange(len(data)) % 5 > 0
    assert_same(fit(data.assign(x=np.where(keep, data.x, -1e4)), weights=keep * 1.0), fit(data[keep]))


@each_case
def test_every_kind_of_table(seed):
    data, fit = case(seed)
    for table in (pl.from_pandas(data), pa.Table.from_pandas(data), data.to_dict("list")):
        np.testing.assert_array_equal(numbers(fit(table)), numbers(fit(data)))


@each_case
def test_codes_against_dummies(seed, monkeypatch):
    data, fit = case(seed)
    dummies = fit(data)
    monkeypatch.setattr("iwls.model.needs_codes", lambda *_: True)
    monkeypatch.setattr("iwls.design.layout._LEAD_WIDTH", [2, 100][seed % 2])
    monkeypatch.setattr("iwls.design.layout._SHARED_CELLS", [1, 200][seed % 4 // 2])
    codes = fit(data)
    assert codes._model.problem.matrix.layout.groups
    assert_same(codes, dummies)
    np.testing.assert_allclose(codes.fittedvalues, dummies.predict(data), rtol=1e-8)


@pytest.mark.parametrize("seed", range(0, 18, 4))
def test_one_thread_against_two(seed):
    data, fit = case(seed, 70_000)
    try:
        iwls.set_threads(1)
        alone = numbers(fit(data))
        iwls.set_threads(2)
        np.testing.assert_array_equal(numbers(fit(data)), alone)
    finally:
        iwls.set_threads(None)


@pytest.mark.parametrize(
    ("family", "link"), [("binomial", "logit"), ("binomial", "cloglog"), ("poisson", "log")]
)
@pytest.mark.parametrize("order", ["y", "c0"])
def test_a_sampled_start_changes_nothing(family, link, order, monkeypatch):
    random = np.random.default_rng(5)
    data = pd.DataFrame(random.normal(size=(40_000, 70))).add_prefix("c")
    data = data.assign(rare=np.arange(40_000) % 400 == 0, y=random.random(40_000) < 0.1 + 0.4 * (data.c0 > 1))
    data = data.sort_values(order)
    sampled = iwls.glm("y ~ .", data, family, link=link)
    monkeypatch.setattr("iwls.solver.maximize.sample_start", lambda _: None)
    assert_same(sampled, iwls.glm("y ~ .", data, family, link=link))


def large_fit(seed):
    data, fit = case(seed, 40_000)
    return numbers(fit(data))


def test_fits_from_several_threads_at_once():
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(large_fit, range(4)))
    for seed, found in enumerate(together):
        np.testing.assert_array_equal(found, large_fit(seed))


def send_fit(pipe):
    pipe.send(large_fit(3))


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fit_in_a_worker_forked_after_a_fit():
    expected, context = large_fit(3), multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    context.Process(target=send_fit, args=(theirs,), daemon=True).start()
    assert ours.poll(60)
    np.testing.assert_array_equal(ours.recv(), expected)

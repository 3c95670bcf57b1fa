"""Memory, a stream, Dask's own scheduler and a cluster of worker processes give the same numbers."""

import gc
import json
import os
import socket
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import iwls
from iwls.data import cluster as file_cluster
from iwls.data.sources import open_source
from iwls.engine.cluster import OnCluster

REFERENCE = Path(__file__).parents[1] / "reference"
TABLE = pd.read_csv(REFERENCE / "table.csv")
MODELS = json.loads((REFERENCE / "models.json").read_text())
TABLE["apart"] = TABLE["event"] * (TABLE["g"] != "c")

pytestmark = pytest.mark.filterwarnings("ignore::iwls.errors.IwlsWarning")


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as workers,
        Client(workers, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture(autouse=True)
def nothing_fits():
    iwls.set_memory_budget(0)
    yield
    iwls.set_memory_budget(None)


@pytest.fixture
def on_cluster(client):
    with dask.config.set(scheduler=client):
        yield


def parts_of(table):
    """Uneven, and with an empty one at each end."""
    edges = [0, 0, len(table) // 9, len(table) // 2, len(table), len(table)]
    return [table[start:stop] for start, stop in pairwise(edges)]


def as_dask(table):
    return dd.from_delayed(list(map(dask.delayed, parts_of(table))), table[:0], verify_meta=False)


def as_files(table, folder):
    folder.mkdir()
    for at, part in enumerate(parts_of(table)):
        part.to_parquet(folder / f"{at}.parquet")
    return folder


@pytest.fixture(params=["stream", "dask", "cluster"])
def spread(request, tmp_path):
    """A function that puts a table out of memory's reach."""
    if request.param == "cluster":
        request.getfixturevalue("on_cluster")
    if request.param == "stream":
        return lambda table: as_files(table, tmp_path / str(len(list(tmp_path.iterdir()))))
    return as_dask


def assert_agree(got, want, rtol=1e-9):
    got = got.compute() if hasattr(got, "compute") else got
    if isinstance(want, pd.DataFrame | pd.Series):
        same = pd.testing.assert_frame_equal if want.ndim == 2 else pd.testing.assert_series_equal
        same(got, want, rtol=rtol, atol=rtol / 10)
    else:
        np.testing.assert_allclose(got, want, rtol)


def assert_same_fit(got, want):
    for member in ("params", "bse", "deviance", "nobs"):
        assert_agree(getattr(got, member), getattr(want, member))


def fit_case(name, data):
    spec = dict(MODELS[name]["spec"])
    for shape, family in (("theta", iwls.families.NegativeBinomial), ("power", iwls.families.Tweedie)):
        if shape in spec:
            spec["family"] = family(spec.pop(shape))
    return iwls.glm(data=data, **spec)


def test_reference_cases(spread):
    source = open_source(spread(TABLE))
    for name in list(MODELS)[:: 7 if isinstance(dask.config.get("scheduler", None), Client) else 1]:
        got, want = fit_case(name, source), fit_case(name, TABLE)
        assert_same_fit(got, want)
        assert_agree([got.null_deviance, got.aic], [want.null_deviance, want.aic])


def test_the_textbook_search(spread, shared):
    club = pd.read_csv(shared / "data" / "BBBClub.csv").sort_values("child", ignore_index=True)
    formula = "child ~ gender * (amount + first + last + freq)"
    got, want = (iwls.glm(formula, data, "poisson").step() for data in (spread(club), club))
    assert_agree(got.search.path, want.search.path)
    assert_same_fit(got, want)


FEATURES = {
    "step": lambda fit: fit.step(upper="~ . + u + gappy").search.path,
    "best_subsets": lambda fit: fit.best_subsets(top=3).table,
    "anova": lambda fit: fit.anova(),
    "drop1": lambda fit: fit.drop1(),
    "profile": lambda fit: fit.conf_int(method="profile", terms=["x"]),
    "robust": lambda fit: fit.robust().bse,
    "clusters": lambda fit: fit.robust(cluster="site").bse,
    "margins": lambda fit: fit.margins(),
    "residuals": lambda fit: fit.resid_deviance,
    "influence": lambda fit: fit.influence(),
    "quantile residuals": lambda fit: fit.resid_quantile(seed=3),
}


def test_what_a_fit_can_do(spread):
    got, want = (
        iwls.glm("count ~ g + x * h + gappy", data, "poisson", exposure="time")
        for data in (spread(TABLE), TABLE)
    )
    for feature in FEATURES.values():
        assert_agree(feature(got), feature(want))


def test_learned_bases_and_separation(spread):
    table = TABLE.sort_values(["g", "apart"], ignore_index=True)
    formula = "apart ~ g + ns(x, 3) + scale(u)"
    got, want = (iwls.glm(formula, data, "binomial") for data in (spread(table), table))
    assert got.separated
    assert_same_fit(got, want)
    assert_agree(got.predictions(spread(table)), want.predictions(table))


def test_a_model_without_predictors(spread):
    data = spread(TABLE)
    assert_agree(iwls.glm("real ~ 1", data).predict(data), np.full(len(TABLE), TABLE["real"].mean()))


def test_elastic_net(spread):
    path = partial(iwls.elastic_net, "count ~ g + x + z + u", family="poisson", penalties=[0.3, 0.03])
    assert_agree(path(data=spread(TABLE)).coefs, path(data=TABLE).coefs, rtol=1e-7)


def test_bad_input_gives_the_same_error(spread):
    table = TABLE.assign(count=TABLE["count"].mask(TABLE.index == 150, -2))
    with pytest.raises(iwls.IwlsError, match=r"^The response count has the value -2"):
        iwls.glm("count ~ x", spread(table), "poisson")


@pytest.mark.usefixtures("on_cluster")
def test_results_are_dask_collections_with_the_data_s_index():
    table = TABLE.set_axis([f"p{k:03}" for k in range(len(TABLE))])
    frame = dd.from_pandas(table, npartitions=3)
    got, want = (iwls.glm("real ~ gappy + g", data) for data in (frame, table))
    assert isinstance(got.fittedvalues, dd.Series) and got.fittedvalues.divisions == frame.divisions
    assert got.fittedvalues.compute().index.tolist() == want.fittedvalues.index.tolist()
    repeated = as_dask(TABLE.set_axis([0] * len(TABLE)))
    assert_agree(repeated.assign(p=got.predict(repeated))["p"], want.predict(table).to_numpy())


def test_partitions_on_one_worker_are_shared_out(client, on_cluster):
    first = next(iter(client.nthreads()))
    frame = client.persist(dd.from_pandas(TABLE, npartitions=6), workers=first)
    blocks = iwls.glm("event ~ g", frame, "binomial")._model.problem.matrix.source.inner
    homes = [holders[0] for holders in client.who_has(blocks.futures).values()]
    assert 0 < homes.count(first) < 6


def test_a_start_from_a_sample_that_stays_on_the_workers(on_cluster, monkeypatch):
    monkeypatch.setattr("iwls.solver.start._ROWS_WORTH_MORE_PASSES", 0)
    table = TABLE.sample(320_000, replace=True, random_state=0, ignore_index=True)
    fit, expected = (iwls.glm("event ~ g", data, "binomial") for data in (dd.from_pandas(table, 3), table))
    np.testing.assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], rtol=1e-9)


def test_many_bundles_are_added_in_order(client):
    parts = OnCluster.of(client, list, ([k, -k] for k in range(40)))
    assert parts.sum(lambda part: [part]) == [sign * k for k in range(40) for sign in (1, -1)]
    assert list(parts.map(abs).each(str)) == [str(k // 2) for k in range(80)]


@pytest.mark.usefixtures("on_cluster")
@pytest.mark.parametrize("fault", ["cut", "type", "column"])
def test_a_file_that_dask_cannot_read_is_named(tmp_path, fault):
    folder = as_files(TABLE, tmp_path / "parts")
    frame, path = dd.read_parquet(folder), folder / "2.parquet"
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-200])
    else:
        (TABLE.assign(x=TABLE["g"]) if fault == "type" else TABLE.drop(columns="x")).to_parquet(path)
    with pytest.raises(iwls.IwlsError, match=r"2\.parquet"):
        iwls.glm("real ~ x", frame)


@pytest.mark.parametrize("name", ["parts", "data.csv"])
def test_a_file_on_a_cluster(client, tmp_path, name):
    as_files(TABLE, tmp_path / "parts")
    TABLE.to_csv(tmp_path / "data.csv", index=False)
    want = iwls.glm("real ~ g + gappy", TABLE)
    with file_cluster.open_on_cluster(tmp_path / name, client.scheduler.address) as data:
        got = iwls.glm("real ~ g + gappy", data)
        assert_agree(got.fittedvalues, want.fittedvalues)
    with pytest.raises(iwls.IwlsError, match="is closed"):
        got.robust()


def test_a_scheduler_that_is_not_there(monkeypatch):
    monkeypatch.setattr(file_cluster, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Held, so that no one else can be listening there.
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with (
            pytest.raises(iwls.IwlsError, match=f"Cannot connect to a Dask scheduler at {address}"),
            file_cluster.open_on_cluster(REFERENCE / "table.csv", address),
        ):
            pass


def task_keys(client):
    return set(map(str, client.cluster.scheduler.tasks.copy()))


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        gc.collect()
        time.sleep(0.05)
    return condition()


def test_ctrl_c_cancels_the_pass_and_keeps_the_rows(client, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    before = task_keys(client)
    parts = OnCluster.of(client, list, ([k] for k in range(100)))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as caught:
        patch.setattr(iwls.progress, "pulse", interrupt)
        parts.sum(lambda part: time.sleep(0.5))
    assert caught.traceback and eventually(
        lambda: all("iwls-read" in key for key in task_keys(client) - before)
    )
    assert parts.sum(int) == 4950


@pytest.mark.usefixtures("on_cluster")
def test_a_worker_killed_in_the_middle_of_a_fit_changes_nothing(client, tmp_path, monkeypatch):
    want = iwls.glm("count ~ g * x", as_dask(TABLE), "poisson")
    total, passes, marker = OnCluster.sum, [], str(tmp_path / "killed")

    def die_once(function, part):
        try:
            os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            return function(part)
        os._exit(1)

    def fatal_fifth(self, function):
        passes.append(function)
        return total(self, partial(die_once, function) if len(passes) == 5 else function)

    monkeypatch.setattr(OnCluster, "sum", fatal_fifth)
    got = iwls.glm("count ~ g * x", as_dask(TABLE), "poisson")
    assert os.path.exists(marker) and len(passes) > 5
    assert got.params.equals(want.params) and got.bse.equals(want.bse)

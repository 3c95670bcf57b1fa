"""Data larger than memory, and data on the workers of a Dask cluster."""

import importlib.util
import json
import os
import pickle
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from pyarrow import parquet

import iwls
from benchmarks.models import Model, simulated
from benchmarks.race import race
from benchmarks.registry import Settings, Skip, Suite
from benchmarks.results import Row, Timing
from benchmarks.rscript import time_r
from benchmarks.timing import Trial, best_of, once, run_process, time_here

suite = Suite("scale", "Larger than memory, and on a cluster")

_LEVELS = [3, 8, 20, 50]
_FEW_LEVELS = [2, 3, 4, 5]
"""The easier case for peers, which expand factors into dummies."""
_PARTITIONS = 8

_FIT_ALONE = """
import json, re, sys, time, iwls
iwls.set_memory_budget(int(sys.argv[3]))
start = time.perf_counter()
fit = iwls.glm(sys.argv[1], sys.argv[2], "poisson")
fit.bse
seconds = time.perf_counter() - start
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
print(json.dumps([seconds, peak, fit.deviance]))
"""


@contextmanager
def written(model: Model, files: int) -> Iterator[Path]:
    """The model's table as a temporary folder of Parquet files."""
    with tempfile.TemporaryDirectory() as folder:
        edges = np.linspace(0, len(model.data), files + 1).astype(int)
        for at in range(files):
            model.data[edges[at] : edges[at + 1]].to_parquet(Path(folder, f"0-{at}.parquet"), index=False)
        yield Path(folder)


@contextmanager
def cluster(workers: int) -> Iterator[Any]:
    if importlib.util.find_spec("distributed") is None:
        raise Skip('no Dask: pip install ".[dask]"')
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, **options) as started, Client(started) as client:
        yield client


def fitting(model: Model, data: Any) -> Trial:
    def fit() -> iwls.Fit:
        fitted = iwls.glm(model.formula, data, model.family)
        _ = fitted.bse
        return fitted

    return Trial(fit, lambda fitted: fitted.deviance)


def persisted(folder: Path) -> Any:
    """The files as a Dask DataFrame in the workers' memory."""
    import dask.dataframe as dd
    from distributed import wait

    frame = dd.from_map(lambda file: pd.read_parquet(file), sorted(folder.iterdir())).persist()
    wait(frame)
    return frame


def on_workers(model: Model, frame: Any) -> Timing:
    """The first fit is not timed, as it has the workers import what they need."""
    trial = fitting(model, frame)
    trial.run()
    return time_here(trial)


def same_or_better(ours: float, theirs: float) -> bool:
    return ours <= theirs * (1 + 1e-9)


@suite.job("stream")
def stream(settings: Settings) -> Iterator[Row]:
    """Ten copies of a tenth are as much work as fresh rows, and must give ten times its deviance."""
    if not Path("/proc/self/status").exists():
        raise Skip("peak memory is read from Linux's /proc")
    tenth = settings.rows(10_000_000)
    if shutil.disk_usage(tempfile.gettempdir()).free < 2_000 * tenth:
        raise Skip(f"needs {2e-6 * tenth:.0f} GB free in {tempfile.gettempdir()}")
    model, budget = simulated(tenth, 8, _LEVELS, "poisson", "log", seed=settings.seed), 50 * tenth
    with written(model, 10) as folder:
        command = [sys.executable, "-c", _FIT_ALONE, model.formula, folder, str(budget)]
        del model
        _, small_peak, small_deviance = json.loads(run_process(command))
        for file in list(folder.iterdir()):
            for copy in range(1, 10):
                shutil.copy(file, folder / f"{copy}{file.name[1:]}")
        os.sync()  # Writing the copies out would otherwise slow what is timed.
        read = best_of(lambda: [parquet.read_table(file).num_rows for file in folder.iterdir()])
        seconds, peak, deviance = min(json.loads(run_process(command)) for _ in range(2))
    agrees = bool(np.isclose(deviance, 10 * small_deviance, rtol=1e-9))
    what = (
        f"{10 * tenth:,} rows, 8 numbers and 4 factors, from Parquet with a budget of {budget / 1e6:.0f} MB"
    )
    yield Row("stream, peak memory", what, peak, "MB", at_most=1500, agrees=agrees)
    what = f"that fit ({seconds:.3g} s) over one plain read of its files ({read:.3g} s)"
    yield Row("stream, time", what, seconds / read, "times", at_most=10)
    what = f"that peak over the peak for a tenth of the rows ({small_peak:.0f} MB)"
    yield Row("stream, ten times the rows", what, peak / small_peak, "times", at_most=1.1)


@suite.job("bigglm")
def bigglm(settings: Settings) -> Iterator[Row]:
    """We read files and keep nothing in memory, while R is handed a data frame."""
    model = simulated(settings.rows(5_000_000), 8, _FEW_LEVELS, "binomial", "logit", seed=settings.seed)
    with written(model, _PARTITIONS) as folder:
        try:
            iwls.set_memory_budget(0)
            ours = time_here(fitting(model, folder))
        finally:
            iwls.set_memory_budget(None)
    call = f"fit <- bigglm({model.formula}, d, binomial(), chunksize = 50000, maxit = 20); vcov(fit); fit"
    peer = partial(time_r, call, model.data, answer="deviance(result)", packages=["biglm"])
    yield race(settings, "bigglm", model.what, ours, {"bigglm": peer}, 5, same=same_or_better, cap=90)


@suite.job("dask-glm-few", levels=_FEW_LEVELS)
@suite.job("dask-glm", levels=_LEVELS)
def dask_glm(settings: Settings, levels: list[int]) -> Iterator[Row]:
    """Both start from one Dask DataFrame in the memory of the same two workers."""
    model = simulated(settings.rows(5_000_000), 8, levels, "binomial", "logit", seed=settings.seed)
    with written(model, _PARTITIONS) as folder, cluster(2):
        frame, name = persisted(folder), f"dask-glm, {sum(levels)} levels"
        peers = {f"dask-glm {solver}": partial(_dask_glm, frame, solver) for solver in ("newton", "lbfgs")}
        yield race(settings, name, model.what, on_workers(model, frame), peers, 5, same=same_or_better)


def _dask_glm(frame: Any, solver: str, *, cap: float | None) -> Timing:
    """One run, from making the dummies to the coefficients. It gives no standard errors."""
    if importlib.util.find_spec("dask_glm") is None:
        raise Skip("no dask-glm: pip install -r benchmarks/requirements.txt")
    from dask_glm import algorithms

    def dummies(part: pd.DataFrame) -> pd.DataFrame:
        return pd.get_dummies(part.drop(columns="y"), drop_first=True).assign(one=1).astype(float)

    def fit() -> tuple[Any, Any, Any]:
        sizes = tuple(frame.map_partitions(len).compute())
        x, y = (part.to_dask_array(sizes).persist() for part in (frame.map_partitions(dummies), frame["y"]))
        return x, y, np.asarray(getattr(algorithms, solver)(x, y))

    with warnings.catch_warnings(action="ignore"):
        seconds, (x, y, coef) = once(fit)
        eta = x.dot(coef)
        return Timing("", seconds, float(2 * (np.logaddexp(0, eta) - y * eta).sum().compute()))


@suite.job("workers")
def workers(settings: Settings) -> Iterator[Row]:
    model = simulated(settings.rows(5_000_000), 8, _LEVELS, "poisson", "log", seed=settings.seed)
    seconds = []
    with written(model, _PARTITIONS) as folder:
        for count in (1, 2):
            with cluster(count):
                seconds.append(on_workers(model, persisted(folder)).seconds or np.nan)
    what = f"{model.what}: one worker ({seconds[0]:.3g} s) against two, each with one thread"
    yield Row("two workers", what, seconds[0] / seconds[1], "times", at_least=1.6)


@suite.job("passes")
def passes(settings: Settings) -> Iterator[Row]:
    """What a pass costs beyond its arithmetic: the function's and the sum's pickles, and scheduling."""
    model = simulated(settings.rows(1_000_000), 8, _LEVELS, "poisson", "log", seed=settings.seed)
    with written(model, _PARTITIONS) as folder, cluster(2) as client:
        from iwls.engine.cluster import OnCluster

        total, sizes = OnCluster.sum, []

        def measured(parts: OnCluster[Any], function: Any) -> Any:
            result = total(parts, function)
            sizes.append((len(parts.packed(function)) / 1e3, len(pickle.dumps(result)) / 1e3))
            return result

        with mock.patch.object(OnCluster, "sum", measured):
            width = len(fitting(model, persisted(folder)).run().params)
        sent, returned = np.max(sizes, axis=0)
        yield Row("passes in a fit", f"{model.what}: {width} coefficients", len(sizes), "passes")
        yield Row("sent in a pass", "the most to each task", sent, "kB")
        yield Row("returned by a pass", "the most from each task, and to the client in all", returned, "kB")
        for count in (2, 8, 64):
            parts = OnCluster.of(client, list, [[1]] * count)
            seconds = best_of(partial(parts.sum, int))
            yield Row(
                f"overhead, {count} partitions",
                "a pass that only counts, on two workers",
                1e3 * seconds,
                "ms",
            )

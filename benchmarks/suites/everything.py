"""Every public function and command at three sizes, on a shape that the seed draws."""

import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from pathlib import Path
from typing import Any

import numpy as np

import iwls
from benchmarks import models, render
from benchmarks.race import Peer, fastest, race
from benchmarks.registry import Settings, Skip, Suite
from benchmarks.results import Row, Timing
from benchmarks.rscript import time_r
from benchmarks.timing import LEAST_RUNS, added_memory, once, peak_memory, run_process

SIZES = (1_000, 100_000, 2_000_000)
PATIENCE, PEER_CAP = 1.0, 4.0
"""Seconds: after which we start no further run, and after which a peer is cut off."""
PLAIN = "glm"

# A child's `ru_maxrss` starts from its parent's size, so the child itself tells its peak.
COMMAND = """
import atexit, os, runpy
status = "/proc/self/status"
atexit.register(lambda: os.path.exists(status) and print(open(status).read()))
runpy.run_module("iwls", run_name="__main__")
"""


class Bench:
    """A table of one size, with the fits and files that tasks start from."""

    def __init__(self, rows: int, seed: int, folder: str) -> None:
        random = np.random.default_rng([seed, 1])
        levels = [int(random.integers(low, high)) for low, high in [(2, 5), (7, 14), (25, 45)]]
        numbers = int(random.integers(5, 9))
        self.model = models.simulated(rows, numbers, levels, "poisson", "log", seed=seed, active=0.7)
        self.terms, self.folder, y = " + ".join(self.model.terms), Path(folder), self.model.data["y"]
        self.data = self.model.data.assign(
            event=(y > 1).astype(float),
            spread=random.poisson(random.gamma(3, (y + 0.5) / 3)).astype(float),
            amount=random.gamma(2 * y, 50),
            size=random.gamma(2, y + 1),
        )
        self.row = self.data[:1]

    def fit(self, response: str = "y", family: str = "poisson", data: Any = None, **more: Any) -> iwls.Fit:
        fit = iwls.glm(f"{response} ~ {self.terms}", self.data if data is None else data, family, **more)
        _ = fit.bse
        return fit

    def events(self) -> iwls.Fit:
        return self.fit("event", "binomial")

    def written(self, name: str, write: Callable[[Path], Any]) -> Path:
        if not (path := self.folder / name).exists():
            write(path)
        return path

    def csv(self) -> Path:
        from pyarrow import Table, csv

        return self.written("data.csv", lambda to: csv.write_csv(Table.from_pandas(self.model.data), to))

    def parquet(self) -> Path:
        return self.written("data.parquet", self.model.data.to_parquet)

    def saved(self) -> Path:
        return self.written("model.json", lambda to: self.fit().save(to))

    @cached_property
    def chosen(self) -> iwls.Fit:
        return self.fit().step()

    @cached_property
    def subsets(self) -> Any:
        return self.fit().best_subsets()

    @cached_property
    def path(self) -> Any:
        return iwls.elastic_net(self.model.formula, self.data, "poisson", penalties=[0.1, 0.01], folds=3)


@dataclass(frozen=True)
class Task:
    """`run(start(bench), bench)` is timed. A fit caches its results, so each run has a start of its own."""

    name: str
    run: Callable[[Any, Bench], Any]
    r: str = ""
    """R's way, which sees the table `d`, the formula `f` and, if it names it, the Poisson `fit`."""
    start: Callable[[Bench], Any] = Bench.fit
    apart: bool = False
    """Whether `run` starts a process, and returns what that printed."""


def afresh(name: str, run: Callable[[Bench], Any], r: str = "") -> Task:
    return Task(name, lambda _, bench: run(bench), r, lambda bench: None)


def method(name: str, *arguments: Any, r: str = "", start: Any = Bench.fit, **options: Any) -> Task:
    shown = [*map(repr, arguments), *(f"{key}={value!r}" for key, value in options.items())]
    call = methodcaller(name, *arguments, **options)
    return Task(f"{name}({', '.join(shown)})" if shown else name, lambda fit, _: call(fit), r, start)


def values(*names: str, r: str = "") -> Task:
    return Task(", ".join(names), lambda fit, _: attrgetter(*names)(fit), r)


def plot(name: str, *arguments: str, start: Callable[[Bench], Any] = Bench.fit) -> Task:
    def run(subject: Any, bench: Bench) -> None:
        from matplotlib.figure import Figure

        figure = Figure()
        getattr(iwls.plot, name)(subject, *arguments, ax=figure.subplots())
        figure.savefig(bench.folder / "plot.png")

    return Task(f"plot.{name}", run, start=start)


def command(name: str, words: Callable[[Bench], list[Any]]) -> Task:
    def run(arguments: list[Any], bench: Bench) -> str:
        return run_process(
            [sys.executable, "-c", f"import os; os.chdir({str(bench.folder)!r}){COMMAND}", *arguments]
        )

    return Task(f"iwls {name}", run, start=words, apart=True)


def fit_command(options: str = "", file: Callable[[Bench], Path] = Bench.parquet) -> Task:
    return command(
        f"fit {file.__name__} {options}".strip(),
        lambda bench: ["fit", file(bench), bench.model.formula, "--family=poisson", *options.split()],
    )


def predict_command(file: Callable[[Bench], Path]) -> Task:
    kind = file.__name__
    return command(f"predict {kind}", lambda b: ["predict", b.saved(), file(b), "-o", f"scored.{kind}"])


def validated(bench: Bench) -> Any:
    return bench.chosen.validate(bootstrap=2, folds=0, split=0)


def estimator(bench: Bench) -> Any:
    columns = bench.data[bench.model.terms]
    return iwls.sklearn.GLMRegressor(family="poisson").fit(columns, bench.data["y"]).predict(columns)


def r_fit(response: str, family: str) -> str:
    return f"vcov(glm(update(f, {response} ~ .), {family}, d))"


TASKS = [
    afresh(PLAIN, Bench.fit, r_fit("y", "poisson")),
    afresh("glm, Gamma", lambda b: b.fit("size", "gamma", link="log"), r_fit("size", "Gamma('log')")),
    afresh(
        "glm, theta", lambda b: b.fit("spread", "negative_binomial"), "MASS::glm.nb(update(f, spread ~ .), d)"
    ),
    afresh("glm, Tweedie power", lambda b: b.fit("amount", "tweedie")),
    afresh(
        "glm, Firth",
        lambda b: b.fit("event", "binomial", method="firth"),
        "glm(update(f, event ~ .), binomial, d, method = brglm2::brglmFit)",
    ),
    afresh("glm, log-binomial", lambda b: b.fit("event", "binomial", link="log")),
    Task("glm, Parquet file", lambda path, b: b.fit(data=path), start=Bench.parquet),
    Task("glm, CSV file", lambda path, b: b.fit(data=path), start=Bench.csv),
    Task("read, CSV file", lambda path, _: iwls.read(path), start=Bench.csv),
    method("update", ". ~ . - x0", r="update(fit, . ~ . - x0)"),
    Task("summary", lambda fit, _: str(fit.summary()), "capture.output(summary(fit))"),
    method("tidy"),
    values("llf", "aic", "bic"),
    method("pseudo_rsquared"),
    values("fittedvalues", "linear_predictor"),
    values("resid_deviance", r="residuals(fit)"),
    values("resid_pearson", "resid_response", "resid_working"),
    method("resid_quantile", r="statmod::qresiduals(fit)"),
    method("influence", r="list(hatvalues(fit), cooks.distance(fit), rstandard(fit), rstudent(fit))"),
    method("conf_int", method="profile", r="suppressMessages(confint(fit))"),
    method("robust", r="sandwich::vcovHC(fit)"),
    method("robust", cluster="f2", r="sandwich::vcovCL(fit, d$f2)"),
    method("anova", r="anova(fit, test = 'Chisq')"),
    method("anova", type=2, r="car::Anova(fit)"),
    Task(
        "iwls.anova",
        lambda fits, _: iwls.anova(*fits),
        start=lambda b: (b.fit().update(". ~ . - x0"), b.fit()),
    ),
    method("drop1", r="drop1(fit, test = 'Chisq')"),
    method("add1", ". + x0:x1 + x2:f0", r="add1(fit, ~ . + x0:x1 + x2:f0, test = 'Chisq')"),
    method("wald_test", "x0 = x1", r="car::linearHypothesis(fit, 'x0 = x1')"),
    method("dispersion_test"),
    method("zero_test"),
    method("vif", r="car::vif(fit)"),
    method("margins", r="marginaleffects::avg_slopes(fit)"),
    method("adjusted_predictions", "x0"),
    method("relativities"),
    method("threshold", "x0", start=Bench.events),
    Task("predict", lambda fit, b: fit.predict(b.data), "predict(fit, d, type = 'response')"),
    Task("predict, one row", lambda fit, b: fit.predict(b.row), "predict(fit, d[1, ], type = 'response')"),
    Task("predictions", lambda fit, b: fit.predictions(b.data), "predict(fit, d, se.fit = TRUE)"),
    method("prediction_intervals"),
    method("simulate", r="simulate(fit)"),
    method("step", r="step(fit, trace = 0)"),
    method("best_subsets"),
    method("validate", bootstrap=2, folds=2, start=attrgetter("chosen")),
    afresh(
        "elastic_net",
        lambda b: iwls.elastic_net(b.model.formula, b.data, "poisson"),
        "glmnet::glmnet(model.matrix(f, d)[, -1], d$y, 'poisson')",
    ),
    Task("path.predict", lambda path, b: path.predict(b.data), start=attrgetter("path")),
    Task("path.refit", lambda path, _: path.refit(0.01), start=attrgetter("path")),
    Task("subsets.predict", lambda subsets, b: subsets.predict(b.data), start=attrgetter("subsets")),
    afresh("sklearn fit, predict", estimator),
    Task("save", lambda fit, b: fit.save(b.folder / "saved.json")),
    Task("load", lambda path, _: iwls.load(path), start=Bench.saved),
    Task("pickle", lambda fit, _: pickle.loads(pickle.dumps(fit))),
    method("to_sql"),
    Task("report", lambda fit, b: fit.report(b.folder / "report.html")),
    afresh("datasets.motor_policies", lambda b: iwls.datasets.motor_policies(len(b.data))),
    plot("histogram", "x0", start=attrgetter("data")),
    plot("spine", "event", "x0", start=attrgetter("data")),
    *(plot(name, "x0") for name in ["effect", "actual_expected"]),
    *map(plot, ["forest", "residuals", "quantiles", "spread", "leverage", "rootogram", "lift", "lorenz"]),
    *(plot(name, start=Bench.events) for name in ["calibration", "roc"]),
    plot("search_path", start=attrgetter("chosen")),
    plot("top_models", start=attrgetter("subsets")),
    plot("inclusion", start=validated),
    *(plot(name, start=attrgetter("path")) for name in ["penalty_path", "penalty_cv"]),
    command("demo", lambda bench: ["demo"]),
    fit_command(),
    fit_command(file=Bench.csv),
    fit_command("--step --json"),
    predict_command(Bench.parquet),
    predict_command(Bench.csv),
]


def measure(task: Task, bench: Bench) -> tuple[float, float | None]:
    """The best time in seconds, and the last run's peak memory in MB."""
    runs: list[tuple[float, Any]] = []

    def run(start: Any) -> None:
        seconds, result = once(partial(task.run, start, bench))
        runs.append((seconds, result if task.apart else None))

    if len(bench.data) == SIZES[0] and not task.apart:
        task.run(task.start(bench), bench)  # imports and compiling are the commands' to pay
    memory = None
    for _ in range(1 if len(bench.data) == SIZES[-1] and task.name != PLAIN else LEAST_RUNS):
        start = task.start(bench)
        try:
            memory = added_memory(partial(run, start))
        except Skip:
            run(start)
        if sum(seconds for seconds, _ in runs) > PATIENCE and task.name != PLAIN:
            break
    if task.apart and memory is not None:
        memory = peak_memory(runs[-1][1])
    return min(seconds for seconds, _ in runs), memory


def in_r(task: Task, bench: Bench) -> dict[str, Peer]:
    if not task.r or len(bench.data) == SIZES[-1]:
        return {}
    setup = f"f <- {bench.model.formula}" + ("; fit <- glm(f, poisson, d)" if "(fit" in task.r else "")
    packages = re.findall(r"(\w+)::", task.r)
    return {"R": partial(time_r, task.r, bench.data, setup=setup, packages=packages)}


def one_table(rows: list[Row]) -> str:
    """A line for each task. A row's name is its task, its size and, for memory, a third part."""
    found = {tuple(row.name.split("; ")): row for row in rows}
    tasks, sizes = (list(dict.fromkeys(key[part] for key in found)) for part in (0, 1))

    def cost(row: Row) -> str:
        return f"{render.number(1000 * (row.timings[0].seconds or 0))} ({row.value:,.1f})"

    def lead(row: Row) -> str:
        ours, peer = row.timings[0], fastest(row.timings[1:])
        if not (peer and peer.seconds and ours.seconds):
            return "-"
        return ">" * (peer.status == "cut off") + render.number(peer.seconds / ours.seconds)

    def line(task: str) -> list[str]:
        timed = [found[task, size] for size in sizes]
        memory = [found[task, size, "memory"].value for size in sizes]
        leads = " / ".join(lead(row) for row in timed[:2])
        peaks = " / ".join("-" if peak is None else f"{peak:,.0f}" for peak in memory)
        return [f"`{task}`", *map(cost, timed), peaks, "" if leads == "- / -" else leads]

    legend = (
        f"Milliseconds and, in brackets, the multiple of a plain fit to the same rows: {rows[0].what}. "
        "Memory is what a function adds at its peak, or a command's whole process, at each size. "
        "The last column is R's time over ours at the first two sizes. Plots include drawing a PNG."
    )
    header = ["Function or command", *sizes, "Peak MB", "Times as fast as R"]
    return f"{legend}\n\n{render.table(header, map(line, tasks))}"


suite = Suite("everything", "Every function and command", one_table)


@suite.job("every-function")
def every_function(settings: Settings) -> Iterator[Row]:
    for rows in SIZES[:1] if settings.quick else SIZES:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(rows, settings.seed, folder)
            what = bench.model.what.replace(f" {rows:,} rows,", "")
            for task in TASKS:
                seconds, memory = measure(task, bench)
                if task.name == PLAIN:
                    plain = seconds
                name, ours = f"{task.name}; {rows:,} rows", Timing("iwls", seconds)
                row = race(settings, name, what, ours, in_r(task, bench), None, cap=PEER_CAP)
                yield replace(row, value=seconds / plain, unit="plain fits")
                yield Row(f"{name}; memory", what, memory, "MB")

"""Tests, intervals, margins and diagnostics of the motor model, after the fit, beside R's."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

import iwls
from benchmarks import models
from benchmarks.models import Model
from benchmarks.peers import r_call
from benchmarks.race import close, race
from benchmarks.registry import Settings, Suite
from benchmarks.results import Row, Timing
from benchmarks.rscript import time_r
from benchmarks.timing import Trial, extra_memory, time_here

suite = Suite("inference", "Inference")

PROFILED = "bm"
MARGINS = ["bm", "power"]

AFTER_FITTING: dict[str, Callable[[iwls.Fit], Any]] = {
    "HC3": lambda fit: fit.robust("HC3").bse,
    "influence": lambda fit: fit.influence(),
}


def in_r(model: Model, run: str, answer: str, packages: tuple[str, ...] = ()) -> Callable[..., Timing]:
    return partial(time_r, run, model.data, answer=answer, setup=f"fit <- {r_call(model)}", packages=packages)


@suite.job("anova")
def anova(settings: Settings) -> Iterator[Row]:
    model = models.motor(settings)
    fit = model.fit()
    for name, run, answer in [
        ("drop1", fit.drop1, "result$Deviance"),
        ("anova", fit.anova, "result$Deviance[-1]"),
    ]:
        ours = time_here(Trial(run, lambda table: table["deviance"].tolist()))
        peers = {f"R {name}": in_r(model, f"{name}(fit, test = 'Chisq')", answer)}
        yield race(settings, f"{name}, motor", model.what, ours, peers, 20, same=partial(close, rtol=1e-3))


@suite.job("profile")
def profile(settings: Settings) -> Iterator[Row]:
    model = models.motor(settings)
    fit = model.fit()
    count = len(fit.params)

    def ends(table: pd.DataFrame) -> list[float]:
        return table.loc[PROFILED].tolist()

    def r_confint(*, cap: float | None) -> Timing:
        one = in_r(model, f"suppressMessages(confint(fit, '{PROFILED}'))", "unname(result)")(cap=cap)
        return replace(one, seconds=(one.seconds or 0) * count)

    ours = time_here(Trial(partial(fit.conf_int, method="profile"), ends))
    what = f"{model.what}; R's time is that of one coefficient, times {count}"
    peers = {"R confint": r_confint}
    yield race(settings, "profile intervals, motor", what, ours, peers, 20, same=partial(close, rtol=1e-4))


@suite.job("margins")
def margins(settings: Settings) -> Iterator[Row]:
    model = models.motor(settings)
    ours = time_here(Trial(partial(model.fit().margins, MARGINS), lambda table: table["estimate"].tolist()))
    run = f"avg_slopes(fit, variables = c({', '.join(map(repr, MARGINS))}))"
    peers = {"R marginaleffects": in_r(model, run, "result$estimate", ("marginaleffects",))}
    what = f"{model.what}; two variables"
    yield race(settings, "margins, motor", what, ours, peers, 100, same=partial(close, rtol=1e-4))


@suite.job("diagnostics")
def diagnostics(settings: Settings) -> Iterator[Row]:
    model = models.motor(settings)
    fit, fitting = model.fit(), time_here(model.trial(), "the fit")
    for name, run in AFTER_FITTING.items():
        ours = time_here(Trial(partial(run, fit)))
        assert ours.seconds and fitting.seconds
        yield Row(f"{name}, motor", model.what, ours.seconds / fitting.seconds, "times the fit", at_most=3)


@suite.job("inference-memory")
def memory(settings: Settings) -> Iterator[Row]:
    """With 574 postcodes, a matrix of rows by coefficients would dwarf everything else."""
    model = models.postcode(settings)
    dense = 8 * len(model.data) * len(model.fit().params) / 1e6
    what = f"{model.what}; the dense matrix would take {dense:,.0f} MB"
    mark = None if settings.quick else dense / 2
    yield Row("inference memory, postcode", what, extra_memory(use_everything, model), "MB", at_most=mark)


def use_everything(model: Model) -> None:
    fit = model.fit()
    _ = fit.drop1(), fit.anova(), fit.conf_int(method="profile", terms=PROFILED), fit.margins(MARGINS)
    for run in AFTER_FITTING.values():
        run(fit)

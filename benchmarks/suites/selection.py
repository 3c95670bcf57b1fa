"""Best subsets and repeated searches against R, and what a search does to p-values."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import iwls
from benchmarks import models
from benchmarks.models import Model
from benchmarks.peers import r_call
from benchmarks.race import race
from benchmarks.registry import Settings, Suite
from benchmarks.results import Row, Timing
from benchmarks.rscript import time_r
from benchmarks.timing import Trial, time_here

suite = Suite("selection", "Best subsets and validation")

SAMPLED = 100
"""How many random subsets R fits. Its time is scaled up to all of them."""


def correlated(terms: int, seed: int) -> Model:
    """A logit on 2,000 rows of normals with correlation 0.5. Every third has a slope of 0.3 or -0.3."""
    random = np.random.default_rng(seed)
    x = (random.standard_normal((2000, terms)) + random.standard_normal((2000, 1))) / np.sqrt(2)
    slopes = np.where(np.arange(terms) % 3 == 0, random.choice([-0.3, 0.3], terms), 0)
    y = random.random(2000) < 1 / (1 + np.exp(-x @ slopes))
    return models.additive("y", pd.DataFrame(x).add_prefix("x").assign(y=y * 1.0), "binomial", "logit")


def proved(model: Model) -> Timing:
    """The first fit and the proof of the ten best."""
    timing = time_here(Trial(lambda: model.fit().best_subsets(), lambda found: found.optimal))
    assert timing.answer
    return replace(timing, answer=None)


def scaled_r(factor: float, code: str, model: Model, setup: str, *, cap: float | None) -> Timing:
    timing = time_r(code, model.data, setup=setup, cap=cap)
    return replace(timing, seconds=timing.seconds and timing.seconds * factor)


@suite.job("subsets-20")
def twenty(settings: Settings) -> Iterator[Row]:
    model = correlated(20, settings.seed)
    setup = (
        f"x <- model.matrix({model.formula}, d); family <- binomial(); set.seed(1); "
        f"keep <- cbind(TRUE, matrix(runif({SAMPLED} * 20) < 0.5, {SAMPLED}))"
    )
    code = f"for (k in 1:{SAMPLED}) glm.fit(x[, keep[k, ], drop = FALSE], d$y, family = family)"
    peers = {f"R glm.fit on all, from {SAMPLED}": partial(scaled_r, 2**20 / SAMPLED, code, model, setup)}
    yield race(settings, "best subsets, 20 terms", model.what, proved(model), peers, 1000)


@suite.job("subsets-30")
def thirty(settings: Settings) -> Iterator[Row]:
    model = correlated(30, settings.seed)
    yield Row("best subsets, 30 terms", model.what, proved(model).seconds, "s", at_most=60)


@suite.job("bootstrap-searches")
def bootstrap(settings: Settings) -> Iterator[Row]:
    model = models.small(settings)
    ours = time_here(Trial(partial(model.fit().step().validate, bootstrap=200, folds=0, split=0)))
    r_steps = partial(
        scaled_r, 15, "step(fit, direction = 'both', trace = 0)", model, f"fit <- {r_call(model)}"
    )
    yield race(settings, "200 bootstrap searches", model.what, ours, {"15 of R's step": r_steps}, 1)


@suite.job("noise")
def noise(settings: Settings) -> Iterator[Row]:
    """No regressor matters, so valid p-values fall below 0.05 one time in twenty."""
    random, runs = np.random.default_rng(settings.seed), 100 if settings.quick else 2000
    naive: list[bool] = []
    split: list[bool] = []
    for run in range(runs):
        data = pd.DataFrame(random.standard_normal((500, 20))).add_prefix("x")
        chosen = iwls.glm("y ~ .", data.assign(y=random.poisson(2, 500)), "poisson").step()
        held_out = chosen.validate(bootstrap=0, folds=0, seed=run).split
        assert held_out is not None
        naive += list(chosen.pvalues.iloc[1:] < 0.05)
        split += list(held_out.pvalues.iloc[1:] < 0.05)
    what = f"terms chosen by AIC in {runs:,} Poisson tables of 500 rows and 20 noise columns"
    yield Row("p < 0.05 on noise, naive", f"{len(naive):,} {what}", 100 * float(np.mean(naive)), "%")
    most = 5 + 300 * (0.05 * 0.95 / len(split)) ** 0.5
    share = 100 * float(np.mean(split))
    yield Row("p < 0.05 on noise, split", f"{len(split):,} {what}", share, "%", at_most=round(most, 1))

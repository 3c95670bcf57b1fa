"""One fit against every peer: the named jobs, other shapes, and shapes drawn from the seed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import models
from benchmarks.models import Model, simulated, with_terms
from benchmarks.peers import fit_peers
from benchmarks.race import close, compare, race
from benchmarks.registry import Settings, Suite
from benchmarks.results import Row
from benchmarks.timing import time_here

named = Suite("fit", "Fits")
shapes = Suite("shapes", "Other shapes")
drawn = Suite("random", "Random shapes")

FAMILIES = [
    ("gaussian", "identity"),
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("poisson", "log"),
    ("gamma", "log"),
    ("tweedie", "log"),
    ("negative_binomial", "log"),
]


def against_all(settings: Settings, name: str, model: Model, mark: float | None, more: str = "") -> Row:
    # The deviance is flat in the coefficients at their optimum, but not in theta.
    same = partial(close, rtol=1e-5) if model.family == "negative_binomial" else close
    return race(
        settings, name, model.what + more, time_here(model.trial()), fit_peers(model), mark, same=same
    )


def fit(settings: Settings, name: str, make: Callable[[Settings], Model], mark: float) -> Iterator[Row]:
    yield against_all(settings, name, make(settings), mark)


@named.job("small")
def small(settings: Settings) -> Iterator[Row]:
    model = models.small(settings)
    products = [f"gender:{name}" for name in ("amount", "first", "last", "freq")]
    spelled_out = with_terms(models.additive("child", model.data, "poisson", "log"), *products)
    row = race(settings, "small", model.what, time_here(model.trial()), fit_peers(spelled_out), None)
    yield row
    for peer, mark in (("statsmodels", 6), ("R glm", 1)):
        timings = [timing for timing in row.timings if timing.name == peer]
        yield compare(f"small, against {peer}", row.what, row.timings[0], timings, mark)


def mixed(
    rows: int, numbers: int, levels: Sequence[int], family: str, link: str, settings: Settings
) -> Model:
    return simulated(settings.rows(rows), numbers, levels, family, link)


def text(settings: Settings) -> Model:
    model = mixed(200_000, 3, [4, 12, 30], "binomial", "logit", settings)
    return replace(model, data=model.data.astype(dict.fromkeys(model.levels, "str")))


def splines(settings: Settings) -> Model:
    model = mixed(100_000, 4, [6], "poisson", "log", settings)
    return with_terms(model, "bs(x0, df=8)", "bs(x1, df=5)", without=["x0", "x1"])


def crossed(settings: Settings) -> Model:
    return with_terms(mixed(100_000, 2, [8, 12], "poisson", "log", settings), "f0:f1")


def slopes(settings: Settings) -> Model:
    return with_terms(mixed(100_000, 3, [20], "binomial", "logit", settings), "f0:x0", "f0:x1")


def random_shape(settings: Settings, number: int) -> Iterator[Row]:
    random = np.random.default_rng([settings.seed, number])
    rows = int(np.exp(random.uniform(np.log(20_000), np.log(300_000))))
    numbers = int(np.exp(random.uniform(0, np.log(40))))
    # A level keeps some hundreds of rows, so that few shapes are separated.
    levels = np.exp(random.uniform(np.log(2), np.log(min(rows / 600, 200)), random.integers(5))).astype(int)
    family, link = FAMILIES[random.integers(len(FAMILIES))]
    rare = family in ("binomial", "poisson") and random.random() < 0.5
    model = simulated(
        settings.rows(rows),
        numbers,
        levels.tolist(),
        family,
        link,
        seed=int(random.integers(2**32)),
        effect=random.uniform(0.1, 1),
        intercept=(-1.8 if link == "probit" else -3.2) if rare else 0,
    )
    more = ", rare events" if rare else ""
    if random.random() < 0.5:
        by = random.choice(model.data.columns)
        model, more = (
            replace(model, data=model.data.sort_values(by, ignore_index=True)),
            f"{more}, sorted by {by}",
        )
    yield against_all(settings, f"seed {settings.seed}, shape {number}", model, 2, more)


for _make in (models.motor, models.postcode, models.flights):
    named.job(_make.__name__, name=_make.__name__, make=_make, mark=8)(fit)
for _make in (models.tall, models.wide):
    named.job(_make.__name__, name=_make.__name__, make=_make, mark=3)(fit)

SHAPES: dict[str, Callable[[Settings], Model]] = {
    "gamma": partial(mixed, 100_000, 10, [5, 15], "gamma", "log"),
    "probit": partial(mixed, 100_000, 20, [], "binomial", "probit"),
    "gaussian": partial(mixed, 300_000, 20, [], "gaussian", "identity"),
    "tweedie": partial(mixed, 100_000, 5, [4, 10, 25], "tweedie", "log"),
    "theta": partial(mixed, 50_000, 8, [6], "negative_binomial", "log"),
    "few-rows": partial(mixed, 20_000, 5, [3, 8], "binomial", "logit"),
    "few-columns": partial(mixed, 20_000, 3, [], "gamma", "log"),
    "least-squares-few-columns": partial(mixed, 100_000, 3, [], "gaussian", "identity"),
    "text": text,
    "splines": splines,
    "factor-by-factor": crossed,
    "factor-by-number": slopes,
}
for _name, _shape in SHAPES.items():
    shapes.job(_name, name=_name, make=_shape, mark=2)(fit)
for _number in range(1, 5):
    drawn.job(f"random-{_number}", number=_number)(random_shape)

"""How a fit uses the machine: memory, growth with rows and levels, threads, and the hardware's limit."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import iwls
from benchmarks import models
from benchmarks.models import Model, simulated
from benchmarks.registry import Settings, Suite
from benchmarks.results import Row
from benchmarks.timing import best_of, extra_memory

suite = Suite("resources", "Memory, growth and threads")

Maker = Callable[[Settings], Model]


def memory(settings: Settings, make: Maker) -> Iterator[Row]:
    model = make(settings)
    used = float(model.data.memory_usage(index=False, deep=True).sum()) / 1e6
    what = f"extra peak memory; the columns take {used:.0f} MB"
    extra = extra_memory(model.fit_with_errors)
    yield Row(f"memory, {make.__name__}", what, extra, "MB", at_most=1.3 * used + 200)


def threads(settings: Settings, make: Maker) -> Iterator[Row]:
    model, seconds = make(settings), []
    try:
        for count in (1, 2):
            iwls.set_threads(count)
            seconds.append(best_of(model.fit_with_errors))
    finally:
        iwls.set_threads(None)
    what = f"one thread ({seconds[0]:.3g} s) against two"
    yield Row(f"threads, {make.__name__}", what, seconds[0] / seconds[1], "times", at_least=1.6)


def limit(settings: Settings, make: Maker) -> Iterator[Row]:
    """The least that a dense fit can cost: one X'WX, and one reading of X for each iteration."""
    model = make(settings)
    x = np.ascontiguousarray(model.data[model.terms])
    blocks, ones = np.array_split(x, max(len(x) // 4000, 2)), np.ones(x.shape[1])

    def least(product: Callable[[Any], Any]) -> float:
        """The quicker of BLAS's own threads, and threads over blocks."""
        whole = best_of(lambda: product(x))
        with threadpool_limits(1), ThreadPoolExecutor(iwls.get_threads()) as pool:
            return min(whole, best_of(lambda: list(pool.map(product, blocks))))

    ours, passes = best_of(model.fit_with_errors), model.fit().n_iter
    square, read = least(lambda rows: np.dot(rows.T, rows)), least(lambda rows: np.dot(rows, ones))
    what = f"our {ours:.3g} s over one X'WX ({square:.3g} s) and {passes} readings of X ({read:.3g} s each)"
    yield Row(f"limit, {make.__name__}", what, ours / (square + passes * read), "times")


@suite.job("rows-factors", numbers=4, levels=[5, 20, 100])
@suite.job("rows-numbers", numbers=20, levels=[])
def growth(settings: Settings, numbers: int, levels: list[int]) -> Iterator[Row]:
    large = simulated(settings.rows(2_000_000), numbers, levels, "poisson", "log")
    tenth = replace(large, data=large.data.head(len(large.data) // 10).copy())
    ratio = best_of(large.fit_with_errors) / best_of(tenth.fit_with_errors)
    name = f"ten times the rows, {'factors' if levels else 'numbers'}"
    yield Row(name, f"{large.what}, against a tenth", ratio, "times", at_most=12)


@suite.job("levels")
def many_levels(settings: Settings) -> Iterator[Row]:
    rows = settings.rows(500_000)
    model = simulated(rows, 5, [rows // 100, 8], "poisson", "log")
    yield Row(f"{rows // 100:,} levels", model.what, best_of(model.fit_with_errors), "s", at_most=5)


def factors(settings: Settings) -> Model:
    return simulated(settings.rows(3_000_000), 4, [5, 20, 100], "binomial", "logit")


_DENSE, _FACTORS = [models.tall, models.wide], [models.postcode, models.flights]
for _measure, _makers in (
    (memory, _DENSE + _FACTORS),
    (threads, [*_DENSE, factors, *_FACTORS]),
    (limit, _DENSE),
):
    for _make in _makers:
        suite.job(f"{_measure.__name__}-{_make.__name__}", make=_make)(_measure)


@suite.job("separation")
def separation(settings: Settings) -> Iterator[Row]:
    whole = models.every_postcode(settings)
    claims = whole.data.groupby("area", observed=True)["nclaims"].transform("sum")
    finite = replace(whole, data=whole.data[claims > 0].reset_index(drop=True))
    with warnings.catch_warnings(action="ignore", category=iwls.IwlsWarning):
        seconds, without = best_of(whole.fit_with_errors), best_of(finite.fit_with_errors)
    what = f"all postcodes ({seconds:.3g} s) over the fit without those that have no claim"
    yield Row("separation at scale", what, seconds / without, "times", at_most=2)

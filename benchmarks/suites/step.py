"""Stepwise searches against R's `step`, the first fit included. The paths must be the same."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks import models
from benchmarks.models import Model
from benchmarks.peers import r_call
from benchmarks.race import race
from benchmarks.registry import Settings, Suite
from benchmarks.results import Row
from benchmarks.rscript import time_r
from benchmarks.timing import Trial, time_here

suite = Suite("step", "Stepwise searches")


def same_path(ours: list[str], theirs: list[str]) -> bool:
    def moves(path: list[str]) -> list[tuple[str, set[str]]]:
        return [(move[0], set(move[2:].split(":"))) for move in path]

    return moves(ours) == moves(theirs)


def search(settings: Settings, name: str, model: Model, mark: float, upper: str | None = None) -> Row:
    trial = Trial(lambda: model.fit().step(upper=upper), lambda fit: list(fit.search.path["move"])[1:])
    scope = f", scope = list(upper = ~ {upper})" if upper else ""
    code = f"step({r_call(model)}{scope}, direction = 'both', trace = 0)"
    r_step = partial(time_r, code, model.data, answer="I(result$anova$Step[-1])")
    return race(
        settings, name, model.what, time_here(trial), {"R step": r_step}, mark, same=same_path, cap=None
    )


@suite.job("step-small")
def small(settings: Settings) -> Iterator[Row]:
    yield search(settings, "step, small", models.small(settings), 10)


@suite.job("step-pairs")
def pairs(settings: Settings) -> Iterator[Row]:
    data = models.book_club().iloc[:, : 6 if settings.quick else None]
    yield search(settings, "step, pairs", Model("choice ~ .^2", data, "binomial", "logit"), 100)


@suite.job("step-motor")
def motor(settings: Settings) -> Iterator[Row]:
    terms = ["coverage", "sex", "fuel", "use", "fleet", "ageph", "bm", "power", "agec"]
    data = models.policies(settings)[["nclaims", "log_expo", *terms]]
    model = Model("nclaims ~ 1", data, "poisson", "log", "log_expo")
    yield search(settings, "step, motor", model, 100, f"({' + '.join(terms)})^2")


@suite.job("step-mixed")
def mixed(settings: Settings) -> Iterator[Row]:
    levels = [2, 3, 3, 4, 5, 6, 8, 12]
    model = models.simulated(settings.rows(20_000), 17, levels, "binomial", "logit", active=0.4)
    if settings.quick:
        model = replace(model, formula=f"y ~ {' + '.join(model.terms[::3])}")
    yield search(settings, "step, 25 mixed terms", model, 100)

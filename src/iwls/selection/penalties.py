"""Elastic net paths: which penalties to try, and choosing among them by cross-validation."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.design.spec import Design
from iwls.errors import IwlsError
from iwls.progress import Task
from iwls.selection.resampling import Change, mean_over_folds
from iwls.solver.candidates import evaluate_many
from iwls.solver.elastic_net.steps import ElasticNet
from iwls.solver.problem import Problem
from iwls.solver.solve import solve

DEFAULT_COUNT = 100
_SATURATED = 0.999
"""The share of the null deviance explained, beyond which the default path stops."""


class Mix(NamedTuple):
    """What kind of penalty, on which design."""

    design: Design
    l1_ratio: float
    grouped: bool

    def solver(self, problem: Problem) -> ElasticNet:
        widths = [term.width for term in self.design.coded]
        owners = np.repeat(np.arange(len(widths)), widths) if self.grouped else np.arange(sum(widths))
        return ElasticNet(problem, self.design.formula.intercept, self.l1_ratio, owners)


class Trace(NamedTuple):
    """Solutions at falling penalties."""

    penalties: Floats
    coefs: Floats
    deviances: Floats
    null_deviance: float


def with_fixed_shape(problem: Problem) -> Problem:
    """Penalties are comparable only at one theta or power: the full model's, if the rows can bear it."""
    if not problem.family.needs_shape:
        return problem
    ample = problem.totals.nobs >= 10 * len(problem.matrix)
    shape = solve(problem if ample else problem.intercept_only()).family.shape
    assert shape is not None
    return problem.with_family(problem.family.with_shape(shape, estimated=False))


def trace(problem: Problem, mix: Mix, penalties: Floats | None, task: Task) -> Trace:
    """Solve at the given falling penalties, or else at glmnet's sequence."""
    net = mix.solver(problem)
    largest = net.entry / max(mix.l1_ratio, 1e-3)
    levels = _default_penalties(problem, largest) if penalties is None else penalties
    coefs, deviances, above = [], [], largest
    for level in levels.tolist():
        for stone in _stepping_stones(above, level) if len(problem.matrix) > 50 and mix.l1_ratio else ():
            net.solve(stone)
        coef, deviance = net.solve(level)
        coefs.append(coef)
        deviances.append(deviance)
        above = min(level, largest)
        task.advance()
        if penalties is None and len(coefs) >= 5 and deviance < (1 - _SATURATED) * net.null.deviance:
            break
    return Trace(levels[: len(coefs)], np.array(coefs), np.array(deviances), net.null.deviance)


def _default_penalties(problem: Problem, largest: float) -> Floats:
    if largest == 0:
        return np.zeros(1)
    smallest = 1e-2 if problem.totals.nobs < len(problem.matrix) - 1 else 1e-4
    return largest * np.geomspace(1, smallest, DEFAULT_COUNT)


def _stepping_stones(above: float, level: float) -> Iterator[float]:
    """Penalties on the way down a long drop, which would otherwise let in far too many columns at once."""
    for _ in range(10):
        above /= 2
        if above > 1.5 * level:
            yield above


def cross_validate(
    problem: Problem,
    mix: Mix,
    penalties: Floats,
    folds: Sequence[tuple[Change, Change]],
    task: Task,
) -> pd.DataFrame:
    """The held-out deviance for each unit of weight, with its standard error between folds."""
    totals, weights = [], []
    for training, held_out in folds:
        test = problem.amended(held_out)
        if 0 < test.totals.nobs < problem.totals.nobs:
            coefs = trace(problem.amended(training), mix, penalties, task).coefs
            totals.append(np.nan_to_num(evaluate_many(test, coefs)[0], nan=math.inf, posinf=math.inf))
            weights.append(test.totals.weight)
    if len(weights) < 2:
        raise IwlsError("Only one of the folds has rows of positive weight. Use more rows, or another seed.")
    mean, error = mean_over_folds(np.array(totals), np.array(weights))
    return pd.DataFrame({"penalty": penalties, "deviance": mean, "std_error": error})

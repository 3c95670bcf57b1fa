"""Predictions from a fitted model: a million rows against glum, one row against statsmodels."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.models import Model, simulated
from benchmarks.race import close, race
from benchmarks.registry import Settings, Suite
from benchmarks.results import Row
from benchmarks.timing import Trial, time_apart, time_here

suite = Suite("predict", "Predictions")


def with_iwls(model: Model, new: pd.DataFrame) -> Trial:
    return Trial(partial(model.fit().predict, new), np.mean)


def with_glum(model: Model, new: pd.DataFrame) -> Trial:
    estimator, frame, given = peers.glum_estimator(model)
    return Trial(partial(estimator.fit(frame, **given).predict, new), np.mean)


def with_statsmodels(model: Model, new: pd.DataFrame) -> Trial:
    return Trial(partial(peers.statsmodels_fit(model).predict, new), np.mean)


@suite.job("predict-one", rows=1, peer="statsmodels", prepare=with_statsmodels, mark=5)
@suite.job("predict-million", rows=1_000_000, peer="glum", prepare=with_glum, mark=3)
def predict(
    settings: Settings, rows: int, peer: str, prepare: Callable[..., Trial], mark: float
) -> Iterator[Row]:
    model = simulated(20_000, 6, [3, 5, 12, 30], "poisson", "log")
    new = model.data[model.terms].sample(settings.rows(rows), replace=True, random_state=0, ignore_index=True)
    ours, theirs = time_here(with_iwls(model, new)), {peer: partial(time_apart, prepare, model, new)}
    name = "predict, one row" if rows == 1 else f"predict, {len(new):,} rows"
    same = partial(close, rtol=1e-5)  # coefficients agree less closely than deviances
    yield race(settings, name, f"fitted to {model.what}", ours, theirs, mark, same=same)

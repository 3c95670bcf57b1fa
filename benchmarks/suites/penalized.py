"""Lasso paths against glmnet and glum, over the same penalties. Our objective must be no worse."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import iwls
from benchmarks import models
from benchmarks.models import Model
from benchmarks.race import race
from benchmarks.registry import Settings, Suite
from benchmarks.results import Row
from benchmarks.rscript import time_r
from benchmarks.timing import Trial, time_apart, time_here

suite = Suite("penalized", "Lasso paths")


def model_matrix(model: Model) -> pd.DataFrame:
    """Without the intercept, and in the order of the formula."""
    columns = (
        [pd.get_dummies(model.data[[term]], drop_first=True, dtype=float) for term in model.terms]
        if model.levels
        else [model.data[model.terms]]
    )
    return pd.concat(columns, axis=1).astype(float)


def objectives(model: Model, penalties: np.ndarray, coefs: Any) -> np.ndarray:
    """glmnet's objective at each row of coefficients, computed in the same way for every program."""
    x, y = model_matrix(model).to_numpy(), model.data[model.response].to_numpy(float)
    family, spreads = iwls.families.get_family(model.family, model.link), x.std(axis=0)
    offset = model.data[model.offset].to_numpy() if model.offset else 0
    coefs = np.asarray(coefs, float)
    with np.errstate(all="ignore"):
        means = (family.link.inverse(coef[0] + x @ coef[1:] + offset) for coef in coefs)
        deviances = np.array([family.unit_deviance(y, mean).mean() for mean in means])
    return deviances / 2 + penalties[: len(coefs)] * (np.abs(coefs[:, 1:]) @ spreads)


def glum(model: Model, penalties: np.ndarray) -> Trial:
    from glum import GeneralizedLinearRegressor

    frame = model.data[model.terms]
    estimator = GeneralizedLinearRegressor(
        family=model.family,
        l1_ratio=1,
        alpha=list(penalties),
        alpha_search=True,
        scale_predictors=True,
        drop_first=True,
    )
    run = partial(estimator.fit, frame, model.data[model.response], offset=model.data.get(model.offset))
    return Trial(run, lambda fit: np.column_stack([fit.intercept_path_, fit.coef_path_]).tolist())


def lasso(settings: Settings, name: str, model: Model, mark: float | None) -> Row:
    path = partial(iwls.elastic_net, model.formula, model.data, model.family, offset=model.offset)
    penalties = path().penalties
    ours = time_here(Trial(partial(path, penalties=penalties), lambda found: found.estimates.tolist()))
    # glmnet's matrix is built before the clock starts, and is sparse where there are factors.
    build = "Matrix::sparse.model.matrix" if model.levels else "model.matrix"
    offset = f"d${model.offset}" if model.offset else "NULL"
    glmnet = partial(
        time_r,
        f"glmnet(x, d${model.response}, '{model.family}', offset = {offset}, lambda = penalties)",
        model.data,
        setup=f"x <- {build}({model.formula}, d)[, -1]; penalties <- c({', '.join(map(str, penalties))})",
        answer="unname(t(as.matrix(coef(result))))",
        packages=["glmnet"],
    )

    def no_worse(own: Any, theirs: Any) -> bool:
        """And yet near enough to show that the peer solved the same problem."""
        excess = objectives(model, penalties, theirs) / objectives(model, penalties, own) - 1
        return bool(excess.min() > -1e-11 and excess.max() < 1e-2)

    peers = {"glmnet": glmnet, "glum": partial(time_apart, glum, model, penalties)}
    return race(settings, name, f"{model.what}, {len(penalties)} penalties", ours, peers, mark, same=no_worse)


@suite.job("lasso-motor")
def motor(settings: Settings) -> Iterator[Row]:
    yield lasso(settings, "lasso, motor", models.motor(settings), 2)


@suite.job("lasso-tall")
def tall(settings: Settings) -> Iterator[Row]:
    model = models.simulated(settings.rows(200_000), 50, [], "binomial", "logit", active=0.4)
    yield lasso(settings, "lasso, tall", model, 2)

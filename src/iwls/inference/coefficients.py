"""Tables with a row for each coefficient, and the error of an estimated theta or power."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from iwls.basics import Ints
from iwls.errors import IwlsError, choose, flag, suggestion
from iwls.inference import wald
from iwls.model import Model

RATIO_LINKS = ("log", "logit", "cloglog")
"""Those with which an exponentiated coefficient is a ratio."""


def covariance_table(model: Model) -> pd.DataFrame:
    known = np.isfinite(model.errors)
    matrix = np.where(known & known[:, None], model.covariance.full(), np.nan)
    return pd.DataFrame(matrix, model.index.view(), model.index.view())


def intervals(model: Model, alpha: float, method: str, terms: str | Iterable[str] | None) -> pd.DataFrame:
    columns = _chosen_columns(model, terms)
    if choose("method", method, ("wald", "profile")) == "profile":
        from iwls.inference.significance.profile import profile_intervals

        lower, upper = profile_intervals(model, alpha, columns)
    else:
        lower, upper = (ends[columns] for ends in wald.wald_intervals(model, alpha))
    return pd.DataFrame({"lower": lower, "upper": upper}, model.index[columns])


def _chosen_columns(model: Model, terms: str | Iterable[str] | None) -> Ints:
    names = model.design.names
    if terms is None:
        return np.arange(len(names))
    known = model.design.spans | {name: range(column, column + 1) for column, name in enumerate(names)}
    wanted = list(terms) if isinstance(terms, Iterable) and not isinstance(terms, str) else [terms]
    for name in wanted:
        if not isinstance(name, str) or name not in known:
            raise IwlsError(f"The model has no coefficient or term {name!r}. {suggestion(name, known)}")
    return np.array(list(dict.fromkeys(column for name in wanted for column in known[name])), np.intp)


def tidy(model: Model, exponentiate: bool = False, alpha: float = 0.05, method: str = "wald") -> pd.DataFrame:
    scale = np.exp if flag("exponentiate", exponentiate) else np.asarray
    lower, upper = intervals(model, alpha, method, None).to_numpy().T
    statistic = wald.statistics(model)
    with np.errstate(over="ignore"):
        columns = {
            "term": model.design.names,
            "estimate": scale(model.solution.estimates),
            "std_error": model.errors,
            "statistic": statistic,
            "p_value": wald.p_values(statistic, model.test_df),
            "conf_low": scale(lower),
            "conf_high": scale(upper),
        }
    return pd.DataFrame(columns)


def shape_error(model: Model, name: str, family: str) -> float:
    """`name` is theta or power, and `family` the one that would estimate it."""
    if model.family.shape_name != name or not model.family.shape_estimated:
        raise IwlsError(f'This fit did not estimate a {name}. For that, use family="{family}".')
    return math.nan if model.solution.shape_error is None else model.solution.shape_error

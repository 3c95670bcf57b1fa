"""Adjusted predictions: the mean over a grid of some regressors, with the others typical or averaged over."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.design.spec import Design
from iwls.engine.parts import add
from iwls.errors import IwlsError, flag, warn
from iwls.inference.effects.regressors import (
    Profile,
    Used,
    as_names,
    as_piece,
    labelled,
    profiles,
    regressor,
    settings,
    typical_values,
    usable,
    used_rows,
    with_dates,
)
from iwls.inference.effects.scenarios import Scenarios, State
from iwls.inference.predict import PREDICTION_COLUMNS, is_linear, predictions
from iwls.inference.wald import cutoff
from iwls.links import Identity
from iwls.model import Model

_POINTS = 50


def adjusted_predictions(model: Model, grid: Any, which: str, alpha: float, average: bool) -> pd.DataFrame:
    design, average = model.design, flag("average", average)
    if isinstance(grid, pd.DataFrame):
        raise IwlsError(
            "grid takes names, or a mapping of names to values. For a table's rows use predictions()."
        )
    given = dict(grid) if isinstance(grid, Mapping) else dict.fromkeys(as_names(grid, "grid"))
    unset = [name for name in given if given[regressor(name, design.predictors)] is None]
    others = [] if average else [name for name in design.predictors if name not in given]
    found = profiles(model, [*unset, *others])
    table = settings(design, given | {name: _span(model, name, found[name]) for name in unset}, "grid")
    shown = with_dates(model, table, unset)
    if average:
        return labelled(shown, _averaged(model, table, which, alpha))
    typical = typical_values(model, {name: found[name] for name in others})
    rows = labelled(table, pd.DataFrame(typical, table.index))
    return labelled(shown, predictions(model, rows, which, alpha, {}))


def warn_if_open(table: pd.DataFrame) -> pd.DataFrame:
    """The table, with a warning if some predictions are open."""
    if count := int(table["estimate"].isna().sum()):
        warn(
            f"{count:,} of the {len(table):,} adjusted predictions are NaN: the fit leaves them open, as "
            "with aliased coefficients or an empty cell of an interaction. Leave out the aliased terms."
        )
    return table


def _span(model: Model, name: str, profile: Profile) -> Any:
    """A discrete column's levels, or else evenly spaced values over its range."""
    if (levels := profile.levels) is not None:
        return levels
    values = np.linspace(profile.low, profile.high, _POINTS)
    if model.sample.request.source.holds_dates(name) and profile.low % 1 == profile.high % 1 == 0:
        values = values.round()
    return usable(model, name, np.unique(values))


def _averaged(model: Model, table: pd.DataFrame, which: str, alpha: float) -> pd.DataFrame:
    """The interval is found on the scale of the link, so that it respects the mean's range."""
    linear, reach = is_linear(which), cutoff(alpha, model.test_df)
    link = Identity() if linear else model.family.link
    scenarios = Scenarios.of(model, link, as_piece(table))
    means = used_rows(model).sum(partial(_sums, model.design, scenarios)) / model.nobs
    estimate, error = scenarios.averages(means, model.covariance, contrast=False)
    center = link.link(estimate)
    error = np.where(np.isfinite(center), error, np.nan)
    ends = center + np.outer([-reach, reach], error / np.abs(link.slope(center)))
    ends = np.sort(link.inverse(ends if linear else np.clip(ends, *model.family.eta_range)), axis=0)
    return pd.DataFrame(dict(zip(PREDICTION_COLUMNS, [estimate, error, *ends], strict=True)))


def _sums(design: Design, scenarios: Scenarios, used: Used) -> Floats:
    total: Any = None
    for part in used.batches(scenarios.terms.layout.block_rows):
        total = add(total, scenarios.sums(State.of(design, part.piece), part.counts))
    return total

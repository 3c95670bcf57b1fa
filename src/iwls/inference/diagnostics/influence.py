"""How much each row moves the fit: leverage, Cook's distance and standardized residuals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.design.block import Block
from iwls.families.rows import Rows
from iwls.inference.rowwise import deviance_residuals, pearson_residuals, per_observation, row_table
from iwls.model import Model
from iwls.solver.algebra import quadratic_form

INFLUENCE_COLUMNS = ("hat", "cooks", "rstandard", "rstudent")

_SELF_FITTED = 1 - 1e-9
"""Above this leverage, a residual is only rounding error."""


@dataclass(frozen=True, eq=False)
class Leverage:
    """A model's leverages, as passes may capture them."""

    at: Callable[[Block], Rows]
    form: Callable[[Block], Floats]

    @staticmethod
    def of(model: Model) -> "Leverage":
        return Leverage(model.at, quadratic_form(model.unit_covariance, model.problem.matrix.layout.columns))

    def hat(self, block: Block, rows: Rows) -> Floats:
        """Of one observation in each row; exactly 1 where it is fitted by a coefficient of its own."""
        hat = each_observation(rows, rows.expected) * self.form(block)
        return np.where(hat > _SELF_FITTED, 1.0, hat)


def where_free(rows: Rows, values: Floats) -> Floats:
    """The values, with zero in rows that say nothing: of zero weight, at a limit, or held on a boundary."""
    low, high = rows.family.eta_range
    free = (rows.eta > low) & (rows.eta < high)
    if rows.response.weights is not None:
        free &= rows.response.weights > 0
    return values if free.all() else np.where(free, values, 0.0)


def each_observation(rows: Rows, values: Floats) -> Floats:
    """One observation's share of a weighted quantity, in free rows."""
    return where_free(rows, per_observation(rows, values))


def influence_function(model: Model) -> Callable[[Block], Floats]:
    """A function for passes over the stored blocks: a row of values for each of `INFLUENCE_COLUMNS`."""
    deviance = None if model.family.fixed_dispersion else model.solution.deviance
    return partial(_measures, Leverage.of(model), model.scale, model.solution.rank, deviance, model.df_resid)


def influence(model: Model) -> pd.DataFrame:
    return row_table(model, INFLUENCE_COLUMNS, influence_function(model))


def _measures(
    leverage: Leverage, scale: float, rank: int, deviance: float | None, df_resid: float, block: Block
) -> Floats:
    rows = leverage.at(block)
    hat, residual = leverage.hat(block, rows), deviance_residuals(rows)
    rest = np.where(hat < 1, 1 - hat, np.nan)
    pull = hat * pearson_residuals(rows) ** 2 / rest
    studentized = np.sign(residual) * np.sqrt(residual**2 + pull)
    if deviance is not None:
        # The dispersion without the row, by the one-step approximation that R uses.
        without = (deviance - residual**2 / rest) / (df_resid - 1 if df_resid > 1 else np.nan)
        studentized /= np.sqrt(without)
    return np.array(
        [hat, pull / (rest * scale * max(rank, 1)), residual / np.sqrt(scale * rest), studentized]
    )

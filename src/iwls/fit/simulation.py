"""What needs the response's whole distribution."""

import math
from typing import Any

import pandas as pd

from iwls.engine.threads import computing
from iwls.errors import IwlsError
from iwls.fit.estimates import Estimates
from iwls.inference.rowwise import row_table
from iwls.progress import Task


class Simulation(Estimates):
    """What needs the response's whole distribution."""

    @property
    def theta_se(self) -> float:
        """The standard error of an estimated negative binomial theta; NaN if that is infinite."""
        return self._shape_error("theta", "negative_binomial")

    @property
    def power_se(self) -> float:
        """The standard error of an estimated Tweedie power; NaN if that is at the end of its range."""
        return self._shape_error("power", "tweedie")

    def _shape_error(self, name: str, family: str) -> float:
        model = self._model
        if model.family.shape_name != name or not model.family.shape_estimated:
            raise IwlsError(f'This fit did not estimate a {name}. For that, use family="{family}".')
        return math.nan if model.solution.shape_error is None else model.solution.shape_error

    @computing()
    def resid_quantile(self, seed: int = 0) -> "pd.Series[float]":
        """Quantile residuals of the used rows, which are standard normal if the model is right.

        Args:
            seed: For counts and exact zeros, which are spread at random over their range of levels.
        """
        from iwls.inference.simulate import quantile_residuals

        return row_table(self._model, ["resid_quantile"], quantile_residuals(self._model, seed))[
            "resid_quantile"
        ]

    @computing()
    def prediction_intervals(
        self,
        data: Any = None,
        alpha: float = 0.05,
        *,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
    ) -> pd.DataFrame:
        """For each row, the mean `estimate` and an interval, `pred_low` to `pred_high`, for a new response.

        It allows for the error of the estimates as well as the response's own spread.

        Args:
            data: Anything that `glm` takes; by default the fit's own data.
            alpha: The interval's level is 1 - `alpha`.
            weights: The new responses' precisions or trials: a column's name, an array or a number. By
                default they are read from the columns used in fitting.
            offset: As in `predict`.
            exposure: As in `predict`.
        """
        from iwls.inference.simulate import prediction_intervals

        with Task("Finding intervals"):
            return prediction_intervals(
                self._model, data, alpha, weights, {"offset": offset, "exposure": exposure}
            )

    @computing()
    def simulate(
        self,
        n: int = 1,
        data: Any = None,
        seed: int = 0,
        *,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
    ) -> pd.DataFrame:
        """Random responses at the estimates, in columns `sim_1` to `sim_n`; binomial ones are proportions.

        The same seed gives the same draws. The other arguments are those of `prediction_intervals`.
        """
        from iwls.inference.simulate import simulate

        with Task("Simulating"):
            return simulate(self._model, n, data, seed, weights, {"offset": offset, "exposure": exposure})

"""Robust errors, diagnostics and effects."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import pandas as pd

from iwls.engine.threads import computing
from iwls.fit.estimates import Estimates
from iwls.progress import Task


class Effects(Estimates):
    """Robust errors, diagnostics and effects."""

    @computing()
    def robust(self, kind: str | None = None, cluster: Any = None) -> Self:
        """The same fit with a sandwich covariance, which errors, intervals, predictions and effects then use.

        Args:
            kind: `HC0`, `HC1`, `HC2` or `HC3`, as in R's sandwich. The default is HC3, or with
                `cluster` HC0 times G/(G - 1) for G clusters.
            cluster: A column's name or, for data in memory, an array with a value for each row.
        """
        from iwls.inference.diagnostics.robust import robust

        with Task("Robust errors"):
            return type(self)(robust(self._model, kind, cluster), self._search)

    @computing()
    def influence(self) -> pd.DataFrame:
        """For each used row: `hat` (leverage), `cooks` (Cook's distance), `rstandard` and `rstudent`."""
        from iwls.inference.diagnostics.influence import influence

        with Task("Influence"):
            return influence(self._model)

    @computing()
    def vif(self) -> pd.DataFrame:
        """Variance inflation by term: `gvif`, `df`, and `adjusted`, which is gvif to the power 1/(2 df)."""
        from iwls.inference.diagnostics.collinearity import vif

        return vif(self._model)

    @computing()
    def margins(
        self,
        variables: str | Sequence[str] | None = None,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Average marginal effects on the mean: slopes of numbers, and contrasts of levels with the base.

        Args:
            variables: Data columns of the model; by default all. Each acts through every term that reads it.
            by: Columns within whose groups the averages are taken.
            at: Values to give to some regressors in every row. Each combination gets its own results.
            alpha: Intervals have level 1 - `alpha`.

        Returns:
            `variable contrast`, the columns of `by` and `at`, then
            `estimate std_error statistic p_value conf_low conf_high`.
        """
        from iwls.inference.effects.margins import margins

        with Task("Marginal effects"):
            return margins(self._model, variables, by, at, alpha)

    @computing()
    def adjusted_predictions(
        self,
        grid: str | Sequence[str] | Mapping[str, Any],
        which: str = "mean",
        alpha: float = 0.05,
        *,
        average: bool = False,
    ) -> pd.DataFrame:
        """Predictions over a grid, with other numbers at their mean and factors at their commonest level.

        Args:
            grid: Data columns, or a mapping of them to values. A column without values, or with None,
                gets its levels or 50 points over its range.
            which: `mean`, or `linear` for the linear predictor.
            alpha: Intervals have level 1 - `alpha`.
            average: Leave the other regressors as they are in each row, and average the predictions.

        Returns:
            The grid's columns, then `estimate std_error conf_low conf_high`.
        """
        from iwls.inference.effects.grid import adjusted_predictions, explained

        with Task("Adjusted predictions"):
            return explained(adjusted_predictions(self._model, grid, which, alpha, average))

    @computing()
    def threshold(
        self, variable: str, at: Mapping[str, Any] | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """The `mean` and `spread` of the personal thresholds that a probit or logit model implies.

        For probit the spread is their standard deviation. For logit it is the scale of their logistic
        distribution, whose standard deviation is π/√3 times as large.

        Args:
            variable: The stimulus. If it enters as `log(dose)`, say, the results are on that scale.
            at: One value each for other regressors. The default is the mean, or the commonest level.
            alpha: Intervals have level 1 - `alpha`.
        """
        from iwls.inference.effects.threshold import threshold

        return threshold(self._model, variable, at, alpha)

    @computing()
    def relativities(self, alpha: float = 0.05) -> pd.DataFrame:
        """Each factor's levels as ratios to its base level.

        Returns:
            `variable level relativity conf_low conf_high exposure nobs`.
        """
        from iwls.inference.effects.relativities import relativities

        return relativities(self._model, alpha)

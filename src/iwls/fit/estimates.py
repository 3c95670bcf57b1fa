"""A fit's coefficients, statistics, residuals and predictions."""

from typing import Any

import pandas as pd

from iwls.basics import Floats
from iwls.engine.threads import computing
from iwls.families import Family
from iwls.fitted import Fitted
from iwls.inference import coefficients, goodness, predict, rowwise, wald
from iwls.inference.findings import response_name
from iwls.progress import Task


class Estimates(Fitted):
    """The members of `Fit` that describe it, and that predict."""

    def _by_coefficient(self, values: Floats) -> "pd.Series[float]":
        return pd.Series(values, self._model.index.view(), copy=True)

    @property
    def params(self) -> "pd.Series[float]":
        """The coefficients: NaN where aliased, and infinite where the data are separated."""
        return self._by_coefficient(self._model.solution.estimates)

    @property
    def bse(self) -> "pd.Series[float]":
        """Their standard errors."""
        return self._by_coefficient(self._model.errors)

    @property
    def tvalues(self) -> "pd.Series[float]":
        """Their Wald statistics."""
        return self._by_coefficient(wald.statistics(self._model))

    @property
    def pvalues(self) -> "pd.Series[float]":
        """Their two-sided p-values: by t where the dispersion is estimated, else by the normal."""
        return self._by_coefficient(wald.p_values(wald.statistics(self._model), self._model.test_df))

    @computing()
    def cov_params(self) -> pd.DataFrame:
        """The coefficients' covariance matrix."""
        return coefficients.covariance_table(self._model)

    @property
    def theta_se(self) -> float:
        """The standard error of an estimated negative binomial theta; NaN if that is infinite."""
        return coefficients.shape_error(self._model, "theta", "negative_binomial")

    @property
    def power_se(self) -> float:
        """The standard error of an estimated Tweedie power; NaN if that is at the end of its range."""
        return coefficients.shape_error(self._model, "power", "tweedie")

    @property
    def formula(self) -> str:
        """The formula, with any `.` spelled out."""
        return self._model.design.formula.text

    @property
    def terms(self) -> list[str]:
        """The terms' labels, without the intercept."""
        return [term.label for term in self._model.design.formula.terms]

    @property
    def endog_names(self) -> str:
        """The response, as the formula writes it."""
        return response_name(self._model)

    @property
    def cov_type(self) -> str:
        """The kind of covariance behind the standard errors."""
        from iwls.inference.summary import covariance_label

        return covariance_label(self._model)

    @property
    def family(self) -> Family:
        """The family, with its `link` and any estimated `theta` or `power`."""
        return self._model.family.with_link(self._model.family.link)

    @property
    def deviance(self) -> float:
        """The residual deviance."""
        return self._model.solution.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and offset."""
        return self._model.null_deviance

    @property
    def pearson_chi2(self) -> float:
        """The sum of squared Pearson residuals."""
        return self._model.pearson

    @property
    def llf(self) -> float:
        """The log-likelihood; NaN for quasi families."""
        return self._model.llf

    @property
    def aic(self) -> float:
        """Akaike's criterion. An estimated dispersion, theta or power counts as a parameter."""
        return goodness.aic(self._model)

    @property
    def bic(self) -> float:
        """Schwarz's criterion, from the log-likelihood."""
        return goodness.bic(self._model)

    @property
    def scale(self) -> float:
        """The dispersion: 1, or else Pearson's statistic over its degrees of freedom."""
        return self._model.scale

    @property
    def nobs(self) -> int:
        """The number of observations: complete rows of positive weight, times their frequency weights."""
        return round(self._model.nobs)

    @property
    def df_resid(self) -> int:
        """The residual degrees of freedom."""
        return round(self._model.df_resid)

    @property
    def df_model(self) -> int:
        """The number of estimated coefficients, without the intercept."""
        return round(self._model.df_null - self._model.df_resid)

    @property
    def n_iter(self) -> int:
        """The number of Newton iterations."""
        return self._model.solution.iterations

    @property
    def converged(self) -> bool:
        """True, unless `max_iter` cut the fit short."""
        return self._model.solution.converged

    @property
    def separated(self) -> bool:
        """Whether some estimate is infinite."""
        return self._model.solution.limit is not None

    @property
    def boundary(self) -> bool:
        """Whether a mean is at the edge of its range, or theta is infinite."""
        return self._model.boundary

    def pseudo_rsquared(self, kind: str = "cs") -> float:
        """A pseudo R²: `cs` (Cox-Snell), `mcfadden`, `nagelkerke` or `deviance`."""
        return goodness.pseudo_rsquared(self._model, kind)

    @property
    def fittedvalues(self) -> "pd.Series[float]":
        """The fitted means of the used rows."""
        return rowwise.row_values(self._model, "fittedvalues")

    @property
    def linear_predictor(self) -> "pd.Series[float]":
        """Their linear predictor, offset included."""
        return rowwise.row_values(self._model, "linear_predictor")

    @property
    def resid_response(self) -> "pd.Series[float]":
        """The response minus the mean."""
        return rowwise.row_values(self._model, "resid_response")

    @property
    def resid_pearson(self) -> "pd.Series[float]":
        """Response residuals over their standard deviation at unit dispersion."""
        return rowwise.row_values(self._model, "resid_pearson")

    @property
    def resid_deviance(self) -> "pd.Series[float]":
        """Signed roots of each row's deviance."""
        return rowwise.row_values(self._model, "resid_deviance")

    @property
    def resid_working(self) -> "pd.Series[float]":
        """Response residuals on the scale of the linear predictor."""
        return rowwise.row_values(self._model, "resid_working")

    @computing()
    def resid_quantile(self, seed: int = 0) -> "pd.Series[float]":
        """Quantile residuals of the used rows, which are standard normal if the model is right.

        Args:
            seed: For counts and exact zeros, which are spread at random over their range of levels.
        """
        from iwls.inference.simulate import quantile_residual_values

        return quantile_residual_values(self._model, seed)

    @computing()
    def predict(
        self, data: Any = None, which: str = "mean", *, offset: Any = None, exposure: Any = None
    ) -> "pd.Series[float]":
        """A prediction for each row, in place; NaN where a row is incomplete or not estimable.

        Args:
            data: Anything that `glm` takes; by default the fit's own data.
            which: `mean`, or `linear` for the linear predictor.
            offset: A column's name, an array or a number, in place of the column used in fitting.
            exposure: Likewise. `exposure=1` gives rates.
        """
        return predict.predict(self._model, data, which, {"offset": offset, "exposure": exposure})

    @computing()
    def predictions(
        self,
        data: Any = None,
        which: str = "mean",
        alpha: float = 0.05,
        *,
        offset: Any = None,
        exposure: Any = None,
    ) -> pd.DataFrame:
        """As `predict`, with standard errors and confidence intervals at level 1 - `alpha`."""
        return predict.predictions(self._model, data, which, alpha, {"offset": offset, "exposure": exposure})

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

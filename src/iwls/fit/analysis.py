"""A fit's intervals, tests, diagnostics and effects."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import pandas as pd

from iwls.engine.threads import computing
from iwls.errors import IwlsError
from iwls.fitted import Fitted, model_of
from iwls.inference import coefficients
from iwls.inference.significance import deviance_tests
from iwls.progress import Task


class Analysis(Fitted):
    """The members of `Fit` that test and explain it."""

    @computing()
    def conf_int(
        self, alpha: float = 0.05, method: str = "wald", *, terms: str | Iterable[str] | None = None
    ) -> pd.DataFrame:
        """Confidence intervals for the coefficients, as `lower` and `upper`.

        Args:
            alpha: One minus the level.
            method: `wald`, by t wherever p-values are; or `profile`, from the likelihood with the normal
                cutoff. A profile interval is one-sided where an estimate is infinite, and penalized for
                a Firth fit.
            terms: The coefficients wanted, by their names or their terms' labels. By default, all.
        """
        return coefficients.intervals(self._model, alpha, method, terms)

    @computing()
    def tidy(self, exponentiate: bool = False, *, alpha: float = 0.05, method: str = "wald") -> pd.DataFrame:
        """The coefficient table: `term estimate std_error statistic p_value conf_low conf_high`.

        Args:
            exponentiate: Give estimates and intervals as odds, risk or rate ratios. Errors and tests
                stay on the scale of the link.
            alpha: One minus the intervals' level.
            method: The kind of interval, as in `conf_int`.
        """
        return coefficients.tidy(self._model, exponentiate, alpha, method)

    @computing()
    def anova(self, type: int = 1) -> pd.DataFrame:
        """The analysis of deviance, by term: `df deviance statistic p_value`.

        `deviance` is the term's reduction. The statistic is chi-square with a fixed dispersion, and else
        F over `scale`. An estimated theta or power is held at its estimate.

        Args:
            type: 1 tests each term after the earlier ones; 2, after all that do not contain it.
        """
        return deviance_tests.anova(self._model, type)

    @computing()
    def drop1(self) -> pd.DataFrame:
        """The fit without each term that no other contains: `df deviance statistic p_value aic`.

        The first row, `<none>`, is the fit itself. The statistic is chi-square with a fixed dispersion,
        and else F over the mean deviance. An estimated theta or power is estimated afresh for each row,
        and the statistic is then twice the difference in log-likelihood.
        """
        return deviance_tests.drop1(self._model)

    @computing()
    def add1(self, scope: str) -> pd.DataFrame:
        """As `drop1`, for the fit with each further term, on the rows that are complete for them all.

        Args:
            scope: A right-hand side in which `.` is the model, such as `. + age` or `.^2`. An interaction
                is tried only if the model has those of its margins that the scope names.
        """
        return deviance_tests.add1(self._model, scope)

    @computing()
    def wald_test(self, hypotheses: str | Sequence[str]) -> "pd.Series[float]":
        """Test linear hypotheses jointly, with the robust covariance if the fit has one.

        Args:
            hypotheses: Equations in the coefficients' names, such as `x1 = x2, 2 * gender[T.male] = 1`.
                One without `=` is set to zero, and a term's label stands for each of its coefficients.

        Returns:
            `statistic df df_resid p_value`. The statistic is chi-square with a fixed dispersion, where
            `df_resid` is infinite, and else F.
        """
        from iwls.inference.significance.hypotheses import wald_test

        return wald_test(self._model, hypotheses)

    @computing()
    def dispersion_test(self) -> "pd.Series[float]":
        """Test whether counts vary more than Poisson or binomial ones do.

        Returns:
            `dispersion` (Pearson's statistic over its degrees of freedom), `statistic` and a one-sided
            `p_value`. The test is Dean's score test; for a negative binomial fit it is the likelihood
            ratio test against the Poisson.
        """
        from iwls.inference.significance.dispersion import dispersion_test

        return dispersion_test(self._model)

    @computing()
    def zero_test(self) -> "pd.Series[float]":
        """Test for more zeros than a Poisson, negative binomial or grouped binomial fit expects.

        Returns:
            The `observed` and `expected` zeros, a normal `statistic` and a one-sided `p_value`.
        """
        from iwls.inference.significance.dispersion import zero_test

        return zero_test(self._model)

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
        from iwls.inference.effects.grid import adjusted_predictions, warn_if_open

        with Task("Adjusted predictions"):
            return warn_if_open(adjusted_predictions(self._model, grid, which, alpha, average))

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


@computing()
def anova(*fits: Fitted) -> pd.DataFrame:
    """Compare nested fits of the same rows, each with the one before it.

    Nesting is a matter of columns, not names: `x` lies within `poly(x, 2)`, and a factor within a finer one.

    Returns:
        A row for each fit: `df_resid resid_deviance df deviance statistic p_value`. The statistic is
        chi-square with a fixed dispersion, and else F over the largest fit's `scale`. With an estimated
        theta or power, it and `deviance` are twice the difference in log-likelihood.

    Raises:
        IwlsError: If the fits differ in rows, response, weights, family, link or method, or are not nested.
    """
    from iwls.inference.significance.comparison import compare

    if len(fits) < 2 or not all(isinstance(fit, Fitted) for fit in fits):
        raise IwlsError(
            "iwls.anova compares two or more fits, as in iwls.anova(small, large). For the terms of one fit, "
            "call fit.anova()."
        )
    with Task("Comparing fits"):
        return compare([model_of(fit) for fit in fits])

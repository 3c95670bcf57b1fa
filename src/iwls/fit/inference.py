"""A fit's tests and intervals."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from iwls.basics import Ints
from iwls.engine.threads import computing
from iwls.errors import IwlsError, choose, flag, suggestion
from iwls.fit.estimates import Estimates
from iwls.inference import wald
from iwls.inference.significance import deviance_tests
from iwls.model import Model
from iwls.progress import Task


class Inference(Estimates):
    """Tests and intervals."""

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
        model = self._model
        columns = _chosen_columns(model, terms)
        if choose("method", method, ("wald", "profile")) == "profile":
            from iwls.inference.significance.profile import profile_intervals

            lower, upper = profile_intervals(model, alpha, columns)
        else:
            lower, upper = (ends[columns] for ends in wald.wald_intervals(model, alpha))
        return pd.DataFrame({"lower": lower, "upper": upper}, model.index[columns])

    def tidy(self, exponentiate: bool = False, *, alpha: float = 0.05, method: str = "wald") -> pd.DataFrame:
        """The coefficient table: `term estimate std_error statistic p_value conf_low conf_high`.

        Args:
            exponentiate: Give estimates and intervals as odds, risk or rate ratios. Errors and tests
                stay on the scale of the link.
            alpha: One minus the intervals' level.
            method: The kind of interval, as in `conf_int`.
        """
        scale = np.exp if flag("exponentiate", exponentiate) else np.asarray
        ends = self.conf_int(alpha, method)
        with np.errstate(over="ignore"):
            columns = {
                "term": self._model.design.names,
                "estimate": scale(self.params.to_numpy()),
                "std_error": self.bse.to_numpy(),
                "statistic": self.tvalues.to_numpy(),
                "p_value": self.pvalues.to_numpy(),
                "conf_low": scale(ends["lower"].to_numpy()),
                "conf_high": scale(ends["upper"].to_numpy()),
            }
        return pd.DataFrame(columns)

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
def anova(*fits: Estimates) -> pd.DataFrame:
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

    if len(fits) < 2 or not all(isinstance(fit, Estimates) for fit in fits):
        raise IwlsError(
            "iwls.anova compares two or more fits, as in iwls.anova(small, large). For the terms of one fit, "
            "call fit.anova()."
        )
    with Task("Comparing fits"):
        return compare([fit._model for fit in fits])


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

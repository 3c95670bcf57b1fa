"""The result of `glm`: searching from it, showing it and keeping it. Its other members are inherited."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from iwls.engine.threads import computing
from iwls.errors import optional
from iwls.fit.analysis import Analysis
from iwls.fit.estimates import Estimates
from iwls.formula import update_formula
from iwls.inference.findings import announce
from iwls.model import Model, fit_model, prepare
from iwls.progress import Task
from iwls.selection.plan import ENTER, REMOVE, plan_step, plan_subsets
from iwls.selection.search import Search
from iwls.selection.step import step

if TYPE_CHECKING:
    from iwls.display.summary import Summary
    from iwls.selection.subsets import Subsets
    from iwls.selection.validate import Validation

_MAKETABLES_COLUMNS = {
    "estimate": "b",
    "std_error": "se",
    "statistic": "t",
    "p_value": "p",
    "conf_low": "ci95l",
    "conf_high": "ci95u",
}
_MAKETABLES_STATISTICS = {"N": "nobs", "ll": "llf", "se_type": "cov_type"} | {
    name: name for name in ("aic", "bic", "deviance", "null_deviance", "df_model", "df_resid")
}


class Fit(Estimates, Analysis):
    """A fitted generalized linear model. It never changes: methods return new fits and tables."""

    @computing()
    def update(self, formula: str) -> Self:
        """Refit with a changed formula, such as `. ~ . - first`, on all rows that are complete for it."""
        request = self._model.sample.request
        with Task("Fitting"):
            changed = update_formula(self._model.design.formula, formula, request.source.names)
            return self._derived(fit_model(*prepare(request, changed)))

    @computing()
    def step(
        self,
        direction: str = "both",
        criterion: str | float = "aic",
        lower: str | None = None,
        upper: str | None = None,
        *,
        enter: float = ENTER,
        remove: float = REMOVE,
    ) -> Self:
        """Search stepwise, as R's `step` does, and give the chosen fit. Its `search` has the record.

        Args:
            direction: `both`, `backward` or `forward`.
            criterion: `aic`, `aicc`, `bic`, `qaic`, a number as the penalty for each parameter, or
                `p` for likelihood-ratio or F tests.
            lower: The terms that must stay, as a right-hand side in which `.` is this model.
            upper: The terms that may be present; by default this model's.
            enter: With `p`, a term enters if its p-value is below this.
            remove: With `p`, a term leaves if its p-value is above this.
        """
        plan = plan_step(self._model, direction, criterion, lower, upper, enter, remove)
        return self._derived(*step(plan))

    @computing()
    def best_subsets(
        self,
        criterion: str | float = "aic",
        top: int = 10,
        lower: str | None = None,
        upper: str | None = None,
        time_limit: float | None = None,
    ) -> "Subsets[Self]":
        """Find the best of all subsets of terms that respect marginality, by branch and bound.

        Args:
            criterion: As for `step`, except `p`.
            top: How many models to list, and to average over.
            lower: The terms that must stay, as a right-hand side in which `.` is this model.
            upper: The terms to choose from; by default this model's.
            time_limit: After this many seconds give the best so far, with `optimal` false. A
                stepwise search comes first, and is always finished.
        """
        from iwls.selection.subsets import best_subsets

        return best_subsets(
            plan_subsets(self._model, criterion, lower, upper, time_limit), top, self._derived
        )

    @computing()
    def validate(
        self, bootstrap: int = 200, folds: int = 10, groups: Any = None, split: float = 0.5, seed: int = 0
    ) -> "Validation[Self]":
        """Repeat the whole search that chose this fit on resampled rows. Give 0 to skip a part.

        Args:
            bootstrap: How many bootstrap samples to search, for each term's rate of inclusion.
            folds: How many folds to cross-validate the search on, beside the starting model.
            groups: A column's name or an array. Rows with the same label stay together in all parts.
            split: The share of rows to search on. The others give a fit whose p-values are valid.
            seed: The same seed gives the same resamples.
        """
        from iwls.selection.validate import validate

        _ = self._model.sample  # a loaded model has no rows, and says so
        plan = self.search.plan
        assert plan is not None
        return validate(plan, bootstrap, folds, groups, split, seed, self._derived)

    def _derived(self, model: Model, search: Search | None = None) -> Self:
        """Another fit to these data, with this one's kind of covariance."""
        model, own = announce(model), self._model.robust
        if own is not None and own.options is not None:
            from iwls.inference.diagnostics.robust import robust

            model = robust(model, *own.options)
        return type(self)(model, search)

    @computing()
    def summary(self, alpha: float = 0.05) -> "Summary":
        """The model, its statistics, and its coefficients with Wald intervals at level 1 - `alpha`."""
        from iwls.inference.summary import summarize

        return summarize(self._model, self._search is not None, alpha)

    @computing()
    def report(self, path: str | os.PathLike[str], *, title: str | None = None) -> None:
        """Write one self-contained HTML file: findings, coefficients, tests, effects and diagnostics.

        It needs the extra `plot`. A loaded model gets the parts that need no rows.

        Args:
            path: The file to write. One that exists is replaced, once the new one is complete.
            title: The page's heading; by default it names the family and the response.
        """
        from iwls.report import write_report

        write_report(self, path, title)

    @computing()
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, without any row of data, as JSON that `iwls.load` reads."""
        from iwls.saved import save_fit

        save_fit(self._model, self._search, path)

    @computing()
    def to_sql(
        self, dialect: str | None = None, which: str = "mean", *, dates: str | Sequence[str] = ()
    ) -> str:
        """An SQL expression for `predict`: NULL where a row is incomplete, unseen or not estimable.

        Args:
            dialect: One of SQLGlot's, such as `duckdb`, `sqlite` or `postgres`. Default: standard SQL.
            which: `mean`, or `linear` for the linear predictor.
            dates: The columns that the database holds as dates or timestamps.
        """
        optional("sqlglot", "sql")
        from iwls.sql import to_sql

        return to_sql(self._model, dialect, which, dates)

    def __repr__(self) -> str:
        family = self._model.family
        return f"<Fit {self.formula}: {family.name}, {family.link.name} link, {self.nobs:,} observations>"

    @computing()
    def __reduce__(self) -> tuple[Any, ...]:
        """Data in memory travel with the fit. Those in files or on a cluster stay there."""
        from iwls.saved.pickling import portable

        return type(self), portable(self._model, self._search)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        return self.tidy().set_index("term").rename(columns=_MAKETABLES_COLUMNS).rename_axis("Coefficient")

    def __maketables_stat__(self, key: str) -> float | str | None:
        if key == "pseudo_r2":
            return self.pseudo_rsquared("mcfadden")
        return getattr(self, _MAKETABLES_STATISTICS[key]) if key in _MAKETABLES_STATISTICS else None

    @property
    def __maketables_depvar__(self) -> str:
        return self.endog_names

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return ["N", "deviance", "aic"] if self._model.family.has_likelihood else ["N", "deviance"]

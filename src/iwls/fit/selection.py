"""A fit's searches for other models."""

from typing import TYPE_CHECKING, Any, Self

from iwls.engine.threads import computing
from iwls.errors import IwlsError
from iwls.fit.estimates import Estimates
from iwls.formula import update_formula
from iwls.inference.findings import announce
from iwls.model import Model, fit_model, prepare
from iwls.progress import Task
from iwls.selection.plan import ENTER, REMOVE, plan_step, plan_subsets
from iwls.selection.search import Search
from iwls.selection.step import step

if TYPE_CHECKING:
    from iwls.selection.subsets import Subsets
    from iwls.selection.validate import Validation


class Selection(Estimates):
    """Changing the formula, by hand or by a search."""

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

    @property
    def search(self) -> Search:
        """How `step` or `best_subsets` chose this fit."""
        if self._search is None:
            raise IwlsError(
                "This fit was not chosen by a search. Use the result of step(), or best_subsets().best."
            )
        return self._search

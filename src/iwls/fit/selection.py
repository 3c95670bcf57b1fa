"""A fit's searches for other models."""

from typing import Self

from iwls.engine.threads import computing
from iwls.errors import IwlsError
from iwls.fit.estimates import Estimates
from iwls.formula import update_formula
from iwls.inference.findings import announce
from iwls.model import fit_model, prepare
from iwls.progress import Task
from iwls.selection.search import Search
from iwls.selection.step import step


class Selection(Estimates):
    """Changing the formula, by hand or by a search."""

    @computing()
    def update(self, formula: str) -> Self:
        """Refit with a changed formula, such as `. ~ . - first`, on all rows that are complete for it."""
        request = self._model.sample.request
        with Task("Fitting"):
            changed = update_formula(self._model.design.formula, formula, request.source.names)
            return type(self)(announce(fit_model(*prepare(request, changed))))

    @computing()
    def step(
        self,
        direction: str = "both",
        criterion: str = "aic",
        lower: str | None = None,
        upper: str | None = None,
    ) -> Self:
        """Search stepwise, as R's `step` does, and give the chosen fit."""
        model, search = step(self._model, direction, criterion, lower, upper)
        return type(self)(announce(model), search)

    @property
    def search(self) -> Search:
        """How `step` chose this fit."""
        if self._search is None:
            raise IwlsError(
                "This fit was not chosen by a search. Call step() and use the fit that it returns."
            )
        return self._search

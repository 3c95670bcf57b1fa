"""What a `Fit` holds, so that plots and the report can take one and yet lie below it."""

from iwls.errors import IwlsError
from iwls.model import Model
from iwls.selection.search import Search


class Fitted:
    """The base of `Fit`: a model, and the search that chose it if there was one."""

    _model: Model
    _search: Search | None

    def __init__(self, model: Model, search: Search | None = None) -> None:
        vars(self).update(_model=model, _search=search)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A fit cannot be changed. Use update() or iwls.glm() for another one.")

    @property
    def search(self) -> Search:
        """How `step` or `best_subsets` chose this fit."""
        if self._search is None:
            raise IwlsError(
                "This fit was not chosen by a search. Use the result of step(), or best_subsets().best."
            )
        return self._search


def model_of(fit: Fitted) -> Model:
    if not isinstance(fit, Fitted):
        raise IwlsError(f"This plot takes a fit from iwls.glm; got {type(fit).__name__}.")
    return fit._model


def search_of(fit: Fitted) -> Search | None:
    return fit._search

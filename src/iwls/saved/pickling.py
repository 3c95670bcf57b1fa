"""What a pickle of a fit holds."""

from dataclasses import replace
from typing import Any

from iwls.data.table import Table
from iwls.engine.threads import computing
from iwls.model import Model, Request, encode
from iwls.saved.model import without_plan, without_rows
from iwls.selection.search import Search


def portable(model: Model, search: Search | None) -> tuple[Any, Search | None]:
    """Objects that come out of a pickle as this model and search, with their data if those are in memory."""
    if model.held is None or not isinstance(model.held.request.source, Table):
        return without_rows(model), without_plan(search)
    if search is not None and search.plan is not None:
        start: Any = _WithData(search.plan.model)
        search = replace(search, plan=search.plan._replace(model=start))
    return _WithData(model), search


class _WithData:
    """The table travels once, and its blocks are encoded again on arrival."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (replace(self.model, held=None), self.model.sample.request, self.model.sample.size)


@computing()
def _restore(model: Model, request: Request, size: int) -> Model:
    design = model.design
    return replace(
        model, held=encode(request, request.source.pieces(design.columns), size, design, design.coded)
    )

"""Ways to keep and ship a fit."""

import os
from collections.abc import Sequence
from typing import Any, Self

from iwls.engine.threads import computing
from iwls.errors import optional
from iwls.fit.estimates import Estimates


class Export(Estimates):
    """Ways to keep and ship a fit."""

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

    @computing()
    def __reduce__(self) -> tuple[Any, ...]:
        """Data in memory travel with the fit. Those in files or on a cluster stay there."""
        from iwls.saved.pickling import portable

        return type(self), portable(self._model, self._search)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

"""A snapshot of a table in memory, delivered in pieces."""

import copy
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from iwls.basics import Ints
from iwls.data.columns import Column, Factor, Piece, Source
from iwls.data.frames import frame_names, frame_values, is_date_type, is_instance, position_of, to_column
from iwls.engine.parts import InMemory
from iwls.errors import IwlsError

_ALWAYS_COPIES_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3
_ROWS_FOR_THREADS = 50_000


class Table(Source):
    """A pandas, polars or Arrow table, or a mapping of arrays, as it was when given."""

    size: int
    """The number of rows."""

    def __init__(self, data: Any) -> None:
        self._frame: Any = None
        self._index: pd.Index[Any] | None = None
        self._arrays: dict[str, Any] = {}
        self._factors: dict[str, Factor] = {}
        if isinstance(data, Mapping):
            self._keep_mapping(data)
        else:
            self._frame = _snapshot(data)
            self._index = self._frame.index if isinstance(data, pd.DataFrame) else None
            self.names, self.size = frame_names(data), len(data)
        self._positions = {name: position for position, name in enumerate(self.names)}

    def _keep_mapping(self, data: Mapping[Any, Any]) -> None:
        """Single values are repeated, so that `{"age": 40, "sex": "male"}` is a row."""
        self.names = tuple(map(str, data))
        arrays = [values for values in data.values() if not _is_single(values)]
        self._index = next((values.index for values in arrays if isinstance(values, pd.Series)), None)
        sizes = (len(values) for values in arrays if hasattr(values, "__len__"))
        self.size = next(sizes, 1 if data else 0)
        for name, values in zip(self.names, data.values(), strict=True):
            if _is_single(values):
                values = [values[()] if isinstance(values, np.ndarray) else values] * self.size
            self._arrays[name] = self._fitted(name, values)

    def with_column(self, name: str, values: Any) -> "Table":
        values = np.full(self.size, float(values)) if isinstance(values, Real) else values
        table = copy.copy(self)
        table._arrays = self._arrays | {name: self._fitted(name, values)}
        table._factors = {other: factor for other, factor in self._factors.items() if other != name}
        return table

    def _fitted(self, name: str, values: Any) -> Any:
        """A snapshot of the values, one for each row and in the rows' order."""
        if _is_single(values) or isinstance(values, Mapping | Set) or not hasattr(values, "__len__"):
            raise IwlsError(
                f"{name} must be an array or list with a value for each row; got {type(values).__name__}."
            )
        if len(values) != self.size:
            raise IwlsError(
                f"{name} has {len(values):,} values, but the data have {self.size:,} rows. "
                "Give one value for each row."
            )
        if isinstance(values, pd.Series) and self._index is not None and not values.index.equals(self._index):
            values = _aligned(name, values, self._index)
        return np.array(values) if isinstance(values, pd.DataFrame) else _snapshot(values)

    def holds_dates(self, name: str) -> bool:
        values = self._values(name)
        dtype = getattr(values, "dtype", getattr(values, "type", "object"))
        return is_date_type(pd.api.types.infer_dtype(values) if str(dtype) == "object" else dtype)

    def labels(self, positions: Ints) -> "pd.Index[int]":
        if self._index is None:
            return super().labels(positions)
        every = len(positions) == self.size and (positions[:-1] < positions[1:]).all()
        return self._index.copy() if every else self._index.take(positions)

    def pieces(self, names: Sequence[str]) -> InMemory[Piece]:
        columns = self._columns(names)
        count = _piece_count(self.size, len(columns))
        if count == 1:
            return InMemory([Piece(columns, self.size)])
        edges = [self.size * piece // count for piece in range(count + 1)]
        return InMemory(
            [
                Piece({name: column[start:stop] for name, column in columns.items()}, stop - start, start)
                for start, stop in pairwise(edges)
            ]
        )

    def _columns(self, names: Sequence[str]) -> dict[str, Column]:
        if self.size < _ROWS_FOR_THREADS:
            return {name: self._column(name) for name in names}
        slow = [name for name in dict.fromkeys(names) if not self._is_ready(name)]
        done = dict(zip(slow, InMemory(slow).each(self._column), strict=True)) if len(slow) > 1 else {}
        return {name: done[name] if name in done else self._column(name) for name in names}

    def _is_ready(self, name: str) -> bool:
        values = self._values(name)
        return name in self._factors or (isinstance(values, np.ndarray) and values.dtype == np.float64)

    def _column(self, name: str) -> Column:
        if name in self._factors:
            return self._factors[name]
        column = to_column(name, self._values(name))
        if isinstance(column, Factor):
            self._factors[name] = column
        return column

    def _values(self, name: str) -> Any:
        if name in self._arrays and name not in self._positions:
            return self._arrays[name]
        is_plain = name in self._positions and len(self._positions) == len(self.names)
        position = self._positions[name] if is_plain else position_of(name, self.names)
        return self._arrays[name] if name in self._arrays else frame_values(self._frame, position)


def _piece_count(rows: int, columns: int) -> int:
    """Even, so that two threads share the work; set by the data alone, so that sums never vary."""
    if rows < 40_000 and rows * columns < 320_000:
        return 1
    return max(2 * -(-rows // 200_000), 4 if rows >= 60_000 else 2)


def _is_single(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        return values.ndim == 0
    return isinstance(values, str | bytes) or not isinstance(values, Iterable)


def _snapshot(values: Any) -> Any:
    """The frame or array, safe from later changes, and copied only if its library needs that."""
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.copy(deep=not (_ALWAYS_COPIES_ON_WRITE or pd.get_option("mode.copy_on_write") is True))
    if isinstance(values, np.ndarray | pd.api.extensions.ExtensionArray | pd.Index):
        return values.copy()
    if isinstance(values, pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray):
        return values
    if is_instance(values, "polars", "DataFrame") or is_instance(values, "polars", "Series"):
        return values.clone()
    return np.asarray(values).copy() if hasattr(values, "__array__") else list(values)


def _aligned(name: str, values: "pd.Series[Any]", index: "pd.Index[Any]") -> "pd.Series[Any]":
    if values.index.is_unique and index.is_unique and values.index.nlevels == index.nlevels:
        positions = values.index.get_indexer(index)
        if (positions >= 0).all():
            return values.take(positions)
    raise IwlsError(
        f"{name} is a Series whose index does not match the data's, so its rows cannot be paired with them. "
        "Give it the data's index, or pass .to_numpy() to pair the rows by position."
    )

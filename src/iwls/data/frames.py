"""Columns of pandas, polars, Arrow and NumPy, converted to our two kinds by each library's fastest route."""

import datetime
import numbers
import sys
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from iwls.basics import Floats, Ints
from iwls.data.columns import Column, Factor, Kind, Label
from iwls.errors import IwlsError, suggestion

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "D")
_LOGICAL = (False, True)


def is_instance(value: object, module: str, name: str) -> bool:
    """Whether the value is of a library's class, without importing that library."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def frame_names(frame: Any) -> tuple[str, ...]:
    """The column names of a pandas, polars or Arrow table, as text."""
    if isinstance(frame, pd.DataFrame):
        return tuple(map(str, frame.columns.tolist()))
    return tuple(frame.schema.names if isinstance(frame, pa.Table | pa.RecordBatch) else frame.columns)


def frame_values(frame: Any, position: int) -> Any:
    """One column of a pandas, polars or Arrow table, uncopied, ready for `to_column`."""
    if isinstance(frame, pd.DataFrame):
        # The public routes build a Series, which costs more than all else we do with a small column.
        return frame._get_column_array(position)  # type: ignore[operator]
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return frame.column(position)
    return frame.to_series(position)


def position_of(name: str, names: Sequence[str]) -> int:
    """Where the only column of this name is."""
    if name not in names:
        raise IwlsError(f"The data have no column {name!r}. {suggestion(name, names)}")
    if names.count(name) > 1:
        raise IwlsError(f"The data have {names.count(name)} columns named {name!r}. Rename all but one.")
    return names.index(name)


def text_column(values: Any) -> Factor:
    """Arrow text, which may have been encoded as a dictionary whose order means nothing."""
    return _from_dictionary(values.dictionary_encode(), "text")


def to_column(name: str, values: Any) -> Column:
    """Convert an array, series or list of any library. The result may share the values' memory."""
    if isinstance(values, np.ndarray):
        return _from_numpy(name, values)
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return _from_pandas(name, values)
    if isinstance(values, pd.Series | pd.Index):
        return _from_pandas(name, values.array)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _from_arrow(name, values)
    if is_instance(values, "polars", "Series"):
        return _from_polars(name, values)
    return _from_objects(name, np.fromiter(values, object, len(values)))


def is_date_type(dtype: Any) -> bool:
    """Whether a NumPy, pandas, polars or Arrow type is one of dates, with or without times."""
    return str(dtype).lower().startswith(("date", "timestamp", "period"))


def to_dates(days: Any) -> "pd.DatetimeIndex":
    """The moments that became these numbers, to the second."""
    return pd.DatetimeIndex(np.round(np.asarray(days, float) * 86_400).astype("M8[s]"))


def _from_numpy(name: str, values: Any) -> Column:
    if values.ndim != 1:
        if values.shape[1:] != (1,):
            raise _unusable(name, f"an array of shape {values.shape}")
        values = np.asarray(values)[:, 0] if isinstance(values, np.matrix) else values[:, 0]
    if type(values) is not np.ndarray and isinstance(values, np.ma.MaskedArray):
        positions = np.where(values.mask, -1, np.arange(len(values)))
        return _take(_from_numpy(name, values.data), positions)
    kind = values.dtype.kind
    if kind in "fiu":
        return np.asarray(values, dtype=np.float64)
    if kind == "b":
        return Factor(values.astype(np.int8), _LOGICAL, "logical")
    if kind in "Mm":
        return _days(values)
    if kind in "OUST":
        return _from_objects(name, values.astype(object, copy=False))
    raise _unusable(name, f"values of type {values.dtype}")


def _days(values: Any) -> Floats:
    if np.datetime_data(values.dtype)[0] in ("Y", "M", "generic"):
        values = values.astype(f"{values.dtype.kind}8[D]")
    return np.asarray((values - _EPOCH if values.dtype.kind == "M" else values) / _DAY)


def _from_pandas(name: str, values: Any) -> Column:
    dtype = values.dtype
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        return _from_arrow(name, values.__arrow_array__())
    if isinstance(dtype, pd.CategoricalDtype):
        categories = dtype.categories
        shown = categories.astype(str) if categories.dtype.kind in "Mm" else categories
        return _factor(values.codes, shown.tolist(), "declared")
    if isinstance(dtype, pd.BooleanDtype):
        return Factor(values.to_numpy(np.int8, na_value=-1), _LOGICAL, "logical")
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _days(np.asarray(values.tz_convert(None)))
    if isinstance(dtype, pd.PeriodDtype):
        return _days(np.asarray(values.to_timestamp()))
    if isinstance(values, pd.arrays.IntegerArray | pd.arrays.FloatingArray):
        return values.to_numpy(np.float64, na_value=np.nan)
    return _from_numpy(name, np.asarray(values))


def _from_polars(name: str, values: Any) -> Column:
    polars, dtype = sys.modules["polars"], values.dtype
    if dtype.is_numeric():
        return np.asarray(values.cast(polars.Float64).to_numpy())
    if dtype == polars.Enum:
        codes = values.to_physical().cast(polars.Int32).fill_null(-1).to_numpy()
        return _factor(codes, dtype.categories.to_list(), "declared")
    if dtype == polars.Object:
        return to_column(name, values.to_list())
    column = _from_arrow(name, values.to_arrow())
    # A polars Categorical lists its labels as they were first met, which is no order of the user's.
    if isinstance(column, Factor) and column.kind == "declared":
        return replace(column, kind="text")
    return column


def _from_arrow(name: str, values: Any) -> Column:
    kind, types = values.type, pa.types
    if types.is_large_string(kind) or types.is_string(kind):
        return text_column(values)
    if types.is_floating(kind) or types.is_integer(kind) or types.is_null(kind):
        widened = values if kind == pa.float64() else values.cast(pa.float64(), safe=False)
        return np.asarray(widened.to_numpy(zero_copy_only=False))
    if types.is_dictionary(kind):
        return _from_dictionary(values, "declared")
    if types.is_boolean(kind):
        return Factor(_arrow_codes(values.cast(pa.int8())), _LOGICAL, "logical")
    if types.is_decimal(kind):
        # Arrow's direct cast is not correctly rounded: 0.3 would differ from the number 0.3.
        return _from_arrow(name, values.cast(pa.string()).cast(pa.float64()))
    if types.is_string_view(kind):
        return _from_arrow(name, values.cast(pa.large_string()))
    if types.is_nested(kind):
        raise _unusable(name, f"values of type {kind}")
    return _from_numpy(name, values.to_numpy(zero_copy_only=False))


def _from_dictionary(values: Any, kind: Kind) -> Factor:
    if isinstance(values, pa.ChunkedArray):
        if not values.num_chunks:  # which older versions of Arrow cannot combine
            return Factor(np.empty(0, np.int8), (), kind)
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    codes, labels = _arrow_codes(values.indices), values.dictionary.to_pylist()
    if kind == "text":
        return Factor(_narrow(codes, len(labels)), tuple(labels), kind)
    return _factor(codes, labels, kind)


def _arrow_codes(codes: Any) -> Ints:
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(-1)
    return np.asarray(codes.to_numpy(zero_copy_only=False))


def _from_objects(name: str, values: Any) -> Column:
    """Decide by what the distinct values are. A mixture is text."""
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise _unusable(name, "lists or other nested values") from None
    types = set(map(type, distinct))

    def all_are(*wanted: type) -> bool:
        return all(issubclass(found, wanted) for found in types)

    if types == {str}:
        return Factor(_narrow(codes, len(distinct)), tuple(distinct), "text")
    if types and all_are(bool, np.bool_):
        return _take(_from_numpy(name, distinct.astype(bool)), codes)
    if types and all_are(datetime.timedelta, np.timedelta64, datetime.time):
        spans = [
            str(item.replace(tzinfo=None)) if isinstance(item, datetime.time) else item for item in distinct
        ]
        return _take(_days(pd.to_timedelta(spans).to_numpy()), codes)
    if all_are(numbers.Real, Decimal, np.bool_):
        return _take(distinct.astype(np.float64), codes)
    if all_are(datetime.date, np.datetime64):
        return _take(_days(np.array([_in_utc(item) for item in distinct], "M8[us]")), codes)
    for found in types:
        if issubclass(found, tuple | frozenset | complex):
            raise _unusable(name, f"values of type {found.__name__}")
    return _factor(codes, [str(_label(item)) for item in distinct], "text")


def _in_utc(moment: Any) -> Any:
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if getattr(moment, "tzinfo", None) else moment


def _label(value: Any) -> Label:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if type(value) in (str, bool, int, float) else str(value)


def _label_or_none(value: Any) -> Label | None:
    return None if value is None or value != value else _label(value)


def _factor(codes: Ints, values: Sequence[Any], kind: Kind) -> Factor:
    """A factor whose levels are plain and distinct, from values that may repeat or be missing."""
    labels = (value if type(value) is str else _label_or_none(value) for value in values)
    places: dict[Label, int] = {}
    moved = [-1 if label is None else places.setdefault(label, len(places)) for label in labels]
    if len(places) < len(moved):
        codes = np.array([*moved, -1])[codes]
    return Factor(_narrow(codes, len(places)), tuple(places), kind)


def _narrow(codes: Ints, levels: int) -> Ints:
    """In the smallest signed type that also holds each code plus one."""
    return codes.astype(np.min_scalar_type(-levels - 2), copy=False)


def _take(column: Column, positions: Ints) -> Column:
    """The rows at these positions, where -1 gives a missing value."""
    if isinstance(column, Factor):
        return replace(column, codes=np.append(column.codes, np.int8(-1))[positions])
    return np.append(column, np.nan)[positions]


def _unusable(name: str, what: str) -> IwlsError:
    return IwlsError(
        f"Column {name!r} holds {what}. A model needs one number, label or date in each row: "
        "convert the column, or leave it out."
    )

"""Whatever a user passes as data, opened as a source."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from iwls.data.columns import Source
from iwls.data.frames import is_instance
from iwls.data.table import Table
from iwls.errors import IwlsError


def open_source(data: Any, hints: Sequence[str] = ()) -> Source:
    """Open a table, mapping or path. `hints` are column names, by which a file's header is found."""
    if isinstance(data, pd.DataFrame | pa.Table | pa.RecordBatch | Mapping):
        return Table(data)
    if isinstance(data, Source):
        return data
    if is_instance(data, "polars", "DataFrame"):
        return Table(data)
    if is_instance(data, "polars", "LazyFrame"):
        from iwls.data.queries import Query

        return Query(data)
    if is_instance(data, "dask.dataframe", "DataFrame"):
        from iwls.data.partitions import Partitions

        return Partitions(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return Table({name: data[name] for name in data.dtype.names})
    if isinstance(data, str | os.PathLike):
        from iwls.data.files.large import open_file
        from iwls.data.files.options import Options

        return open_file(data, Options(hints=hints))
    kind = type(data)
    library = kind.__module__.split(".")[0]
    given = kind.__name__ if library == "builtins" else f"{library}.{kind.__name__}"
    raise IwlsError(
        "The data must be a pandas, polars, Arrow or Dask table, a mapping of column names to arrays, "
        f"or a file's path; got {given}. Convert it first, as with pandas.DataFrame(data)."
    )

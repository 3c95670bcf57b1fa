"""Formats whose columns carry their own types: Feather, R, Stata, SPSS and SAS."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from iwls.data.files.header import matches, pick_table
from iwls.data.files.options import Options
from iwls.errors import listing, optional, warn

STATISTICAL = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_feather(path: Path, options: Options) -> pd.DataFrame:
    """A Feather or Arrow file."""
    with pa.OSFile(str(path)) as file:
        return from_arrow(plain_dictionaries(pa.ipc.open_file(file).read_all()))


def plain_dictionaries(table: pa.Table) -> pa.Table:
    """The table with the categories that polars wrote in a form that Arrow can work with."""
    for at, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            # polars writes string views, and its Categorical has no order of its own.
            is_text = any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
            if is_text or pa.types.is_string_view(field.type.value_type):
                column = table.column(at).cast(pa.dictionary(pa.int32(), pa.large_string()))
                table = table.set_column(
                    at, field.name, column.cast(pa.large_string()) if is_text else column
                )
    return table


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """A typed file's table in pandas."""
    frame: pd.DataFrame = table.to_pandas(date_as_object=False)
    return frame


def read_r(path: Path, options: Options) -> pd.DataFrame:
    """A data frame in an .rda or .rds file."""
    import rdata

    classes: Any = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: _moments(days, "D"),
        "POSIXct": lambda seconds, _: _moments(seconds, "s"),
    }
    with warnings.catch_warnings(action="ignore"):
        content = rdata.read_rda(path, constructor_dict=classes, default_encoding=options.encoding or "utf-8")
    objects = content if isinstance(content, dict) else {path.stem: content}
    frames = {str(name): found for name, found in objects.items() if isinstance(found, pd.DataFrame)}
    headers = {name: list(map(str, frame.columns)) for name, frame in frames.items()}
    name = pick_table(headers, options.sheet, options.names, "data frame")
    frame = frames[name].set_axis(headers[name], axis="columns")
    return frame.reset_index(drop=True) if frame.index.equals(pd.RangeIndex(1, len(frame) + 1)) else frame


def _moments(counts: Any, unit: Any) -> Any:
    return pd.to_datetime(np.ma.filled(counts.astype(float), np.nan), unit=unit).to_numpy()


def read_statistical(path: Path, options: Options) -> pd.DataFrame:
    """A Stata, SPSS or SAS file. A column whose values all have labels is a factor in the codes' order."""
    reader = getattr(optional("pyreadstat", "files"), STATISTICAL[path.suffix.lower()])
    with warnings.catch_warnings(action="ignore"):
        frame, about = reader(str(path), **({"encoding": options.encoding} if options.encoding else {}))
    for name, kind in about.readstat_variable_types.items():
        if kind == "string":
            frame[name] = frame[name].mask(frame[name] == "")
    for name, labels in about.variable_value_labels.items():
        frame[name] = _with_labels(name, frame[name], labels, options)
    return pd.DataFrame(frame)


def _with_labels(name: str, codes: "pd.Series[Any]", labels: dict[Any, str], options: Options) -> Any:
    def is_declared_missing(code: Any) -> bool:
        return bool({labels.get(code), str(code).removesuffix(".0")} & set(options.declared))

    codes = codes.mask(codes.isin(list(filter(is_declared_missing, labels))))
    used = sorted(codes.dropna().unique())
    labelled = [code for code in used if code in labels]
    if len(labelled) == len(used):
        return pd.Categorical(codes.map(labels), list(dict.fromkeys(labels[code] for code in used)))
    if labelled and (not options.names or matches([name], options.names)):
        warn(
            f"Column {name!r} has labels for only some values "
            f"({listing((f'{code} = {labels[code]}' for code in labelled), 3)}), so it keeps its codes. "
            "Declare any that mean missing with na= (--na)."
        )
    return codes

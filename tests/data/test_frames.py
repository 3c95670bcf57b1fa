import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from iwls.data.frames import to_column
from iwls.errors import IwlsError

NAN = np.nan


def labels(factor):
    return [None if code < 0 else factor.levels[code] for code in factor.codes]


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 3],
        np.array([1, NAN, 3], np.float32),
        np.array([[1], [NAN], [3]]),
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        [Decimal(1), pd.NA, 3.0],
        pd.Series([1, None, 3], dtype="UInt8"),
        pd.Series([1, None, 3], dtype="Float32"),
        pd.Series([1, None, 3], dtype="int64[pyarrow]"),
        pd.Series([1, NAN, 3], dtype="Sparse[float]"),
        pl.Series([1, None, 3], dtype=pl.Int128),
        pl.Series([1, None, 3], dtype=pl.Decimal(5, 2)),
        pa.chunked_array([[1], [None, 3]]),
        pa.array([Decimal(1), None, Decimal(3)]),
        [dt.date(1970, 1, 2), None, dt.datetime(1970, 1, 4)],
        [dt.timedelta(1), pd.NaT, dt.timedelta(3)],
        np.array([1, "NaT", 3], "M8[D]"),
        pd.to_datetime(["1970-01-02 01:00+01:00", None, "1970-01-04 01:00+01:00"]),
        pd.PeriodIndex(["1970-01-02", None, "1970-01-04"], freq="D"),
        pd.to_timedelta(["24h", None, "72h"]),
        pl.Series([dt.date(1970, 1, 2), None, dt.date(1970, 1, 4)]),
        pa.array([86400, None, 3 * 86400], pa.timestamp("s", "Asia/Tokyo")),
    ],
)
def test_numbers_and_dates_widen_to_floats(values):
    column = to_column("x", values)
    assert column.dtype == np.float64
    np.testing.assert_array_equal(column, [1, NAN, 3])


def test_decimals_round_as_literals_do_and_floats_are_not_copied():
    texts = [f"{i / 100:.2f}" for i in range(500)]
    assert to_column("x", pa.array(map(Decimal, texts))).tolist() == list(map(float, texts))
    values = np.arange(3.0)
    assert np.shares_memory(to_column("x", values), values)


CELLS = ["b", None, "a", "b"]


@pytest.mark.parametrize(
    "values",
    [
        CELLS,
        pd.Series(CELLS),
        pd.Series(CELLS, dtype="string[python]"),
        pl.Series(CELLS),
        pl.Series(CELLS, dtype=pl.Categorical),
        pa.chunked_array([CELLS[:2], CELLS[2:]]),
        [b"b", NAN, b"a", b"b"],
    ],
)
def test_text(values):
    column = to_column("x", values)
    assert (column.kind, labels(column)) == ("text", CELLS)


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(CELLS, ["z", "b", "a"]),
        pl.Series(CELLS, dtype=pl.Enum(["z", "b", "a"])),
        pa.array(pd.Categorical(CELLS, ["z", "b", "a"])),
        pa.chunked_array([pd.Categorical(CELLS[:2], ["z", "b"]), pd.Categorical(CELLS[2:], ["a", "b"])]),
        pa.DictionaryArray.from_arrays(pa.array([1, 2, 3, 4], pa.uint8()), ["z", "b", None, "a", "b"]),
    ],
)
def test_declared_levels_keep_their_order(values):
    column = to_column("x", values)
    assert (column.kind, column.levels, labels(column)) == ("declared", ("z", "b", "a"), CELLS)


@pytest.mark.parametrize("make", [list, pa.array, pl.Series, lambda v: pd.array(v, "boolean")])
def test_booleans(make):
    column = to_column("x", make([True, None, False]))
    assert (column.kind, column.levels, column.codes.tolist()) == ("logical", (False, True), [1, -1, 0])


def test_levels_are_plain_values_and_mixtures_are_text():
    assert to_column("x", pd.cut([1, 3], [0, 2, 4])).levels == ("(0, 2]", "(2, 4]")
    assert [type(level) for level in to_column("x", pd.Categorical([1, 2])).levels] == [int, int]
    assert labels(to_column("x", [1, "1", "oops"])) == ["1", "1", "oops"]


@pytest.mark.parametrize("count", [126, 127, 128, 300, 40_000])
def test_codes_hold_any_number_of_levels(count):
    cells = [f"level {i}" for i in range(count)]
    assert labels(to_column("x", pa.array(cells))) == labels(to_column("x", cells)) == cells


@pytest.mark.parametrize(
    "values", [[[1], [2]], [(1, 2)], pa.array([{"a": 1}]), pl.Series([[1]]), np.ones((2, 2))]
)
def test_nested_values_are_refused(values):
    with pytest.raises(IwlsError, match="Column 'x' holds"):
        to_column("x", values)

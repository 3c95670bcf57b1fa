import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from iwls.data.sources import open_source
from iwls.errors import IwlsError


def column(source, name):
    return source.pieces([name]).items[0].columns[name]


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch])
def test_every_kind_of_table_opens_and_pickles(make):
    source = pickle.loads(pickle.dumps(open_source(make({"x": [1, 2], "g": ["a", "b"]}))))
    assert (source.names, source.size) == (("x", "g"), 2)
    assert column(source, "x").tolist() == [1, 2]
    assert column(source, "g").levels == ("a", "b")
    assert open_source(source) is source


def test_structured_arrays_and_single_values():
    assert column(open_source(np.array([(1, "a")], [("x", "i4"), ("g", "U1")])), "g").levels == ("a",)
    assert open_source({"x": 1, "g": "abc"}).size == 1
    assert column(open_source({"x": 7, "z": range(2)}), "x").tolist() == [7, 7]


def test_later_changes_do_not_reach_a_snapshot():
    frame = pd.DataFrame({"x": [1.0, 2.0], "g": pd.Categorical(["a", "b"])})
    arrays, polars, weights = {"x": np.array([1.0, 2.0])}, pl.DataFrame({"x": [1.0, 2.0]}), np.ones(2)
    sources = [open_source(data).with_column("w", weights) for data in (frame, arrays, polars)]
    frame.loc[0, "x"], frame.loc[0, "g"] = 9.0, "b"
    arrays["x"][0] = polars[0, "x"] = weights[0] = 9.0
    for source in sources:
        assert (column(source, "x")[0], column(source, "w")[0]) == (1, 1)
    assert column(sources[0], "g").codes.tolist() == [0, 1]


def test_added_series_are_aligned_and_hidden():
    table = open_source(pd.DataFrame({"x": [1, 2]}, index=["a", "b"]))
    weighted = table.with_column("w", pd.Series({"b": 20, "a": 10}))
    assert (weighted.names, column(weighted, "w").tolist()) == (("x",), [10, 20])
    assert weighted.labels(np.array([1])).tolist() == ["b"]
    with pytest.raises(IwlsError, match="index does not match"):
        table.with_column("w", pd.Series([1, 2]))
    with pytest.raises(IwlsError, match="3 values, but the data have 2 rows"):
        table.with_column("w", [1, 2, 3])


def test_bad_columns_matter_only_when_used():
    table = open_source(pd.DataFrame([[1, 2, 3, [4]]], columns=[0, "a", "a", "nested"]))
    assert column(table, "0").tolist() == [1]
    for name, message in [
        ("a", "2 columns named 'a'"),
        ("nested", "nested values"),
        ("nestd", "mean 'nested'"),
    ]:
        with pytest.raises(IwlsError, match=message):
            column(table, name)


@pytest.mark.parametrize("data", [None, [1, 2], np.ones((2, 2)), pd.Series([1])])
def test_other_data_are_refused(data):
    with pytest.raises(IwlsError, match="must be a pandas"):
        open_source(data)


@pytest.mark.parametrize(("rows", "count"), [(0, 1), (39_999, 1), (40_001, 2), (60_000, 4), (400_001, 6)])
def test_pieces_cover_the_rows_evenly(rows, count):
    table = open_source({"x": np.arange(rows), "flag": np.arange(rows) % 2 == 0})
    pieces = table.pieces(["x", "flag"]).items
    sizes = [piece.size for piece in pieces]
    assert len(pieces) == count and sum(sizes) == rows and max(sizes) - min(sizes) <= 1
    for piece in pieces:
        np.testing.assert_array_equal(piece.columns["x"], piece.start + np.arange(piece.size))
        np.testing.assert_array_equal(piece.columns["flag"].codes, piece.columns["x"] % 2 == 0)

import datetime as dt
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import iwls
from iwls.data.files import read
from iwls.data.frames import to_column
from iwls.errors import IwlsError, IwlsWarning

pytestmark = pytest.mark.filterwarnings("error::iwls.errors.IwlsWarning")
HERE = Path(__file__).parent
FRAME = pd.DataFrame({"x": [0.0, 1.234, 2.5], "g": pd.Categorical(["low", "high", "low"], ["low", "high"])})
WRITERS = {
    "PARQUET": FRAME.to_parquet,
    "feather": FRAME.to_feather,
    "dta": lambda path: FRAME.to_stata(path, write_index=False),
    "sav": lambda path: pyreadstat.write_sav(
        FRAME.assign(g=[1, 2, 1]), str(path), variable_value_labels={"g": {1: "low", 2: "high"}}
    ),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_values_and_level_order_survive_and_truncation_is_named(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    WRITERS[suffix](path)
    pd.testing.assert_frame_equal(read(path), FRAME)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(IwlsError, match=f"data.{suffix}: it is damaged"):
        read(path)


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(FRAME[["x"]], str(tmp_path / "a.xpt"))
    assert read(tmp_path / "a.xpt")["x"].tolist() == [0, 1.234, 2.5]


def test_partly_labelled_numbers_stay_numbers(tmp_path):
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(
        pd.DataFrame({"age": [30, 99]}), str(path), variable_value_labels={"age": {99: "refused"}}
    )
    with pytest.warns(IwlsWarning, match="refused"):
        assert read(path)["age"].tolist() == [30, 99]
    assert read(path, na=99)["age"].isna().tolist() == [False, True]


@pytest.mark.parametrize(("suffix", "write"), [("parquet", "write_parquet"), ("arrow", "write_ipc")])
def test_files_from_polars(tmp_path, suffix, write):
    schema = {"c": pl.Categorical, "e": pl.Enum(["z", "a"]), "s": pl.String}
    getattr(pl.DataFrame(dict.fromkeys(schema, ("z", "a", None)), schema), write)(tmp_path / f"a.{suffix}")
    frame = read(tmp_path / f"a.{suffix}")
    assert [to_column(name, frame[name]).kind for name in schema] == ["text", "declared", "text"]


def test_folders(tmp_path):
    with pytest.raises(IwlsError, match="no Parquet files"):
        read(tmp_path)
    FRAME.assign(year=[1, 2, 2]).to_parquet(tmp_path, partition_cols=["year"])
    assert read(tmp_path)[["x", "year"]].to_numpy().tolist() == [[0, 1], [1.234, 2], [2.5, 2]]
    FRAME[["x"]].to_parquet(tmp_path / "year=2" / "late.parquet")
    with pytest.raises(IwlsError, match="differ in the columns g"):
        read(tmp_path)


def test_r_files():
    for frame in read(HERE / "visits.rds"), read(HERE / "tables.rda", hints=["dose"]):
        assert frame["dose"].cat.categories.tolist() == ["low", "high"]
        assert to_column("day", frame["day"])[:2].tolist() == [1, 2]
        assert to_column("time", frame["time"])[:2].tolist() == [0.5, 1.5]
        assert frame["town"][0] == "Zürich"
        assert frame.iloc[2].isna().all()
    assert read(HERE / "tables.rda", sheet="prices")["price"].tolist() == [1.5, 2.5]
    with pytest.raises(IwlsError, match="several data frames: 'visits', 'prices'"):
        read(HERE / "tables.rda")


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["About this study"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Results"],
        [],
        ["group", "x", "n", "day"],
        ["a", 1.234, 1, dt.date(2024, 1, 2)],
        [None, 950, " 2 ", dt.datetime(2024, 1, 3, 12)],
        [],
        ["b", "n/a", 4, None],
    ]:
        sheet.append([None, *row])
    sheet.merge_cells("B4:B5")
    book.save(path)
    frame = read(path).fillna({"x": -1})
    assert frame.iloc[:, :3].to_dict("list") == {
        "group": ["a", "a", "b"],
        "x": [1.234, 950, -1],
        "n": [1, 2, 4],
    }
    assert frame["day"][1] == pd.Timestamp(2024, 1, 3, 12)

    book.create_sheet("Other").append(["u", "v"])
    book.save(path)
    assert len(read(path, hints=["x"])) == len(read(path, sheet="data")) == len(read(path, sheet=2)) == 3
    with pytest.raises(IwlsError, match="several sheets: 'Data', 'Other'"):
        read(path)


def test_a_missing_file_gets_a_suggestion(tmp_path):
    (tmp_path / "claims.csv").touch()
    with pytest.raises(IwlsError, match=r"no such file\. Did you mean 'claims\.csv'"):
        read(tmp_path / "claim.csv")


def test_error_cells_are_stray_words(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in [["y", "ratio", "found"], [1, "#DIV/0!", "#N/A"], *([n % 3, n / 8, n / 8] for n in range(20))]:
        book.active.append(row)
    book.save(path)
    with pytest.raises(IwlsError, match=r"'ratio'.*#DIV/0!"):
        iwls.glm("y ~ ratio", path)
    assert iwls.glm("y ~ found", path).nobs == 20
    assert read(path, na="#DIV/0!")["ratio"].isna().tolist() == [True] + [False] * 20

"""Files read in pieces give what loading them gives: the same values, warnings and errors."""

import gzip
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import iwls
from iwls.data.columns import Factor
from iwls.data.files import chunks, text
from iwls.data.files.large import open_file, scoring_pieces
from iwls.data.files.options import Options
from iwls.data.sources import open_source
from iwls.data.table import Table

ROWS = 600


@pytest.fixture(autouse=True)
def everything_is_large(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(chunks, "HEAD_BYTES", 1000)
    iwls.set_memory_budget(0)
    yield
    iwls.set_memory_budget(None)


def values(source, names=None):
    """Each column as a list, with None for missing."""

    def listed(column):
        if isinstance(column, Factor):
            return [(*column.levels, None)[code] for code in column.codes]
        return [None if x != x else x for x in column.tolist()]

    pieces = list(source.pieces(names or source.names).each(lambda piece: piece))
    assert [piece.start for piece in pieces] == np.cumsum([0] + [piece.size for piece in pieces])[
        :-1
    ].tolist()
    return {name: [x for piece in pieces for x in listed(piece.columns[name])] for name in pieces[0].columns}


def outcome(opening, names=None):
    with warnings.catch_warnings(record=True, action="always") as cautions:
        try:
            found = values(opening(), names)
        except iwls.IwlsError as error:
            found = str(error)
    return found, [str(caution.message) for caution in cautions]


def assert_same(path, names=None, **options):
    assert open_file(path, Options(**options)).lazy
    whole = outcome(lambda: Table(iwls.read(path, **options)), names)
    assert outcome(lambda: open_file(path, Options(**options)), names) == whole
    return whole


def lines(cell=lambda row: row % 7, sep=","):
    return [sep.join(["id", "v", "g"])] + [
        sep.join([f"p{k}", str(cell(k)), "ab"[k % 2]]) for k in range(ROWS)
    ]


def written(tmp_path, rows, end="\n", encoding="utf-8"):
    path = tmp_path / "data.csv"
    path.write_bytes((end.join(rows) + end).encode(encoding))
    return path


USUAL = {
    "whole": lambda k: k % 9,
    "codes": lambda k: f"{k % 9:03}",
    "fractions": lambda k: k / 8,
    "either way": lambda k: f"1.{k + 100}",
    "commas": lambda k: f"1,{k + 100}",
    "blank": lambda k: "",
    "dashes": lambda k: "-",
    "logical": lambda k: k % 3 == 0,
    "dates": lambda k: f"{k % 12 + 1:02}/03/2020",
    "iso": lambda k: f"2020-03-{k % 28 + 1:02}",
    "labels": lambda k: " aé"[: k % 3 + 1],
}
ODD = [
    "7",
    "113.4",
    "0,5",
    "1.234,5",
    "NA",
    "n/a",
    "x",
    "TRUE",
    "25/03/2020",
    "03/25/2020",
    "2020-02-30",
    "5000",
]


@pytest.mark.parametrize("usual", USUAL)
def test_one_late_or_early_cell_decides_a_column_as_it_does_in_memory(tmp_path, usual):
    for place, odd in zip([ROWS - 90, ROWS - 40, 3] * 4, ODD, strict=True):
        cells = [odd if k == place else USUAL[usual](k) for k in range(ROWS)]
        assert_same(written(tmp_path, lines(cells.__getitem__, "\t")))


@pytest.mark.parametrize(
    ("end", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\n", "utf-16"), ("\r\n", "cp1252")]
)
def test_line_ends_and_encodings(tmp_path, end, encoding):
    found, _ = assert_same(written(tmp_path, lines(lambda k: "é" if k > 550 else "e"), end, encoding))
    assert found["v"][-1] == "é"


def test_options_titles_blanks_repeated_headers_and_notes(tmp_path):
    rows = lines(lambda k: "-99,0" if k % 50 == 49 else f"{k},5", ";")
    rows = ["Claims", "", *rows[:300], ";;", "", rows[0], *rows[300:], "Source: ledger;;"]
    found, _ = assert_same(written(tmp_path, rows), na=-99, decimal=",", hints=["V"])
    assert found["V"][48:50] == [48.5, None] and len(found["V"]) == ROWS


def test_quoted_cells_may_span_lines_and_chunks(tmp_path):
    found, _ = assert_same(written(tmp_path, lines(lambda k: '"one\ntwo ""2""\nthree"' if k % 3 else "a")))
    assert len(found["v"]) == ROWS
    assert_same(written(tmp_path, lines(lambda k: '5" nail' if k == 100 else "screw")))


@pytest.mark.parametrize("broken", ["p1,2", "p1,2,a,b", 'p1,"2,a'])
def test_a_broken_line_is_cited_by_its_number_in_the_file(tmp_path, broken):
    rows = lines()
    message, _ = assert_same(written(tmp_path, [*rows[:450], broken, *rows[450:]]))
    assert "data.csv: line 451 " in message


@pytest.mark.parametrize("label", ["Total", ""])
def test_a_totals_row_is_left_out_though_its_label_is_in_an_unused_column(tmp_path, label):
    total = sum(k % 7 for k in range(ROWS))
    found, cautions = assert_same(written(tmp_path, [*lines(), f"{label},{total},"]), ["v"])
    assert len(found["v"]) == ROWS and "data row 601" in cautions[0]


def test_subtotals_are_left_out(tmp_path):
    rows = lines(lambda k: 2)
    found, _ = assert_same(written(tmp_path, [*rows[:301], "Subtotal,600,", *rows[301:], "Subtotal,600,"]))
    assert found["v"] == [2] * ROWS


def test_a_compressed_file_and_one_cut_short(tmp_path):
    path = tmp_path / "data.csv.gz"
    path.write_bytes(gzip.compress("\n".join(lines()).encode()))
    assert_same(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(iwls.IwlsError, match=r"data\.csv\.gz: it is damaged"):
        iwls.glm("v ~ g", path)


def test_predictions_that_need_no_column(tmp_path):
    path = written(tmp_path, lines())
    for data in (path, pl.scan_csv(path)):
        assert iwls.glm("v ~ 1", {"v": [1, 3]}).predict(data).compute().tolist() == pytest.approx([2] * ROWS)


def test_text_is_parsed_once(tmp_path, monkeypatch):
    path, parsed, parse = written(tmp_path, lines(lambda k: k % 7 if k < 590 else 0.5)), [], text.parse
    source = open_source(path)
    monkeypatch.setattr(
        text, "parse", lambda content, layout: parsed.append(content) or parse(content, layout)
    )
    iwls.glm("v ~ g", source).predict(source).compute()
    assert sum(map(len, parsed)) == path.stat().st_size


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    sizes = pd.Categorical(random.choice(["small", "medium", "large"], ROWS), ["small", "medium", "large"])
    numbers = {"x": random.normal(size=ROWS), "y": random.poisson(2, ROWS)}
    return pd.DataFrame(numbers | {"size": sizes, "kind": random.choice(["z", "b", "m"], ROWS)})


def folder_of(tmp_path, tables):
    (tmp_path / "parts").mkdir()
    for at, part in enumerate(tables):
        part.to_parquet(tmp_path / "parts" / f"part-{at}.parquet")
    return tmp_path / "parts"


def assert_same_fit(data, table, formula="y ~ x + size + kind"):
    fit, want = iwls.glm(formula, data, "poisson"), iwls.glm(formula, table, "poisson")
    pd.testing.assert_series_equal(fit.params, want.params, rtol=1e-9)
    return fit, want


def test_sorted_files_with_empty_ones_keep_the_order_of_levels_and_rows(tmp_path, table):
    table = table.sort_values("size", ascending=False, ignore_index=True)
    folder = folder_of(tmp_path, [table[:0], *(table[k : k + 50] for k in range(0, ROWS, 50)), table[:0]])
    (folder / "_SUCCESS").touch()
    fit, want = assert_same_fit(folder, table)
    np.testing.assert_allclose(fit.fittedvalues, want.fittedvalues, rtol=1e-9)
    assert_same(folder)


def test_folders_named_for_values_are_columns(tmp_path, table):
    table = table.assign(
        year=2020 + table.index % 3, kind=table["kind"].replace({"z": "NA", "m": "a/b", "b": None})
    )
    pq.write_to_dataset(pa.Table.from_pandas(table), tmp_path / "hive", ["year", "kind"])
    assert_same_fit(tmp_path / "hive", table, "y ~ x + year + kind")
    assert_same_fit(tmp_path / "hive", table.assign(y=table["year"]), "year ~ kind")
    assert_same(tmp_path / "hive")


def test_what_polars_writes_and_queries(tmp_path, table):
    order = pl.Enum(["small", "medium", "large"])
    frame = (
        pl.from_pandas(table.astype({"size": str})).cast({"size": order, "kind": pl.Categorical}).sort("y")
    )
    frame.write_parquet(tmp_path / "data.parquet", row_group_size=40)
    frame.write_parquet(tmp_path / "hive", partition_by="y")
    for data in (tmp_path / "data.parquet", tmp_path / "hive", frame.lazy()):
        assert_same_fit(data, table)


def test_only_used_columns_are_read(tmp_path, table):
    query = pl.from_pandas(table).lazy().with_columns(bad=pl.col("kind").cast(pl.Int8))
    assert_same_fit(query, table, "y ~ x")
    with pytest.raises(iwls.IwlsError, match="polars query failed"):
        iwls.glm("y ~ bad", query)


def test_widths_may_differ_between_files(tmp_path, table):
    table.loc[300:, "y"] = table.loc[300:, "y"].where(table["x"] > -1).astype(float).fillna(0)
    parts = [table[:300].astype({"y": "int8"}), table[300:].astype({"y": float})]
    folder = folder_of(tmp_path, parts)
    assert_same_fit(folder, table)
    assert_same(folder)
    assert len({written.schema.field("y").type for _, written in scoring_pieces(folder, Options())}) == 1


@pytest.mark.parametrize("budget", [0, None])
@pytest.mark.parametrize("fault", ["cut", "garbled", "column", "type"])
def test_a_faulty_file_is_named(tmp_path, table, fault, budget):
    iwls.set_memory_budget(budget)
    changed = {"column": table.drop(columns="kind"), "type": table.astype({"x": str})}
    folder = folder_of(tmp_path, [table, changed.get(fault, table), table])
    path = folder / "part-1.parquet"
    if fault in ("cut", "garbled"):
        content = path.read_bytes()
        path.write_bytes(content[:-500] if fault == "cut" else content[:4] + bytes(500) + content[504:])
    with pytest.raises(iwls.IwlsError, match=r"part-1\.parquet"):
        iwls.glm("y ~ x", folder)


@pytest.mark.parametrize("name", ["data.parquet", "data.csv"])
def test_a_file_that_changes_is_named(tmp_path, table, name):
    write = pd.DataFrame.to_csv if name.endswith("csv") else pd.DataFrame.to_parquet
    write(table, tmp_path / name)
    fit = iwls.glm("y ~ x", tmp_path / name)
    write(table[:-1], tmp_path / name)
    with pytest.raises(iwls.IwlsError, match=f"{name}: it has changed"):
        fit.update(". ~ . + kind")


def test_a_file_without_rows(tmp_path, table):
    iwls.set_memory_budget(0)
    folder = folder_of(tmp_path, [table[:0]])
    with pytest.raises(iwls.IwlsError, match="no rows"):
        iwls.glm("y ~ x", folder)
    assert [len(written) for _, written in scoring_pieces(folder, Options())] == [0]


@pytest.mark.parametrize("name", ["data.parquet", "data.csv"])
def test_scoring_keeps_every_row_in_place(tmp_path, table, name):
    fit = iwls.glm("y ~ x + kind", table, "poisson")
    table.loc[[5, 599], "x"] = np.nan
    (table.to_csv if name.endswith("csv") else table.to_parquet)(tmp_path / name, index=False)
    pieces = list(scoring_pieces(tmp_path / name, Options(hints=["x", "kind"])))
    np.testing.assert_allclose(
        np.concatenate([fit.predict(piece) for piece, _ in pieces]), fit.predict(table)
    )
    assert pa.concat_tables(rows for _, rows in pieces)["size"].to_pylist() == table["size"].tolist()


def test_lazy_rows(tmp_path, table):
    table.loc[:99, "x"] = np.nan
    folder = folder_of(tmp_path, [table[k : k + 100] for k in range(0, ROWS, 100)])
    fit, want = assert_same_fit(folder, table)
    residuals, predictions = fit.resid_pearson, fit.predictions(folder)
    assert [len(piece) for piece in residuals] == [100] * 5
    pd.testing.assert_series_equal(residuals.head(150), want.resid_pearson.head(150))
    pd.testing.assert_series_equal(predictions["conf_low"].compute(), want.predictions(table)["conf_low"])
    residuals.to_parquet(tmp_path / "out.parquet")
    predictions.to_csv(tmp_path / "out.csv")
    for saved, expected in [
        (pd.read_parquet(tmp_path / "out.parquet"), want.resid_pearson.to_frame()),
        (pd.read_csv(tmp_path / "out.csv"), want.predictions(table)),
    ]:
        pd.testing.assert_frame_equal(saved.set_index("row").rename_axis(None), expected)
    with pytest.raises(iwls.IwlsError, match="compute"):
        residuals[3]


def test_a_failed_write_keeps_the_old_file(tmp_path, table):
    folder = folder_of(tmp_path, [table, table.assign(kind="new")])
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(iwls.IwlsError, match="'new'"):
        iwls.glm("y ~ kind", table).predict(folder).to_csv(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_small_data_give_pandas_results(tmp_path, table):
    iwls.set_memory_budget(None)
    for data in (
        folder_of(tmp_path, [table]),
        written(tmp_path, ["x,y", "1,2", "2,3", "4,3"]),
        pl.from_pandas(table).lazy(),
    ):
        assert isinstance(iwls.glm("y ~ x", data).fittedvalues, pd.Series)

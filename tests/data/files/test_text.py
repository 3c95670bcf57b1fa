import gzip

import numpy as np
import pandas as pd
import pytest

from iwls.data.files import read, read_every_row
from iwls.data.files.options import Options
from iwls.errors import IwlsError, IwlsWarning

pytestmark = pytest.mark.filterwarnings("error")
CLEAN = "town,count,rate\nZürich,3,1.5\nKöln,1200,0.25\nBern,7,-2\nGenève,5,4.125\n"
WANTED = {
    "town": ["Zürich", "Köln", "Bern", "Genève"],
    "count": [3, 1200, 7, 5],
    "rate": [1.5, 0.25, -2, 4.125],
}


@pytest.fixture
def load(tmp_path):
    def load(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        frame = read(tmp_path / name, **options)
        return {name: [None if pd.isna(cell) else cell for cell in frame[name]] for name in frame}

    return load


def each_line(change):
    return "".join(change(number, line) + "\n" for number, line in enumerate(CLEAN.splitlines()))


REWRITINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "stray spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": each_line(lambda _, line: ", ".join(f'"{cell}"' for cell in line.split(","))),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "titles": "Sales report\nExported by,Accounts\n\n" + CLEAN,
    "padded title": "Sales report,,\n,,\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "notes": "# made by hand, in a hurry\n" + CLEAN + "\nSource: a survey\nNote: rounded,,\n",
    "repeated header": CLEAN.replace("Bern", "town,count,rate\nBern"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": each_line(lambda at, line: line + "," * bool(at)),
    "write.csv": each_line(lambda at, line: f'"{at or ""}",{line}'),
    "write.table": each_line(lambda at, line: (f'"{at}" ' if at else "") + line.replace(",", " ")),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "true minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("hints", [(), ("count", "rate")])
@pytest.mark.parametrize("name", REWRITINGS)
def test_rewritings_give_the_clean_table(load, name, hints):
    assert load(REWRITINGS[name], hints=hints) == WANTED


def test_names_compression_and_encoding(load):
    assert load(gzip.compress(CLEAN.encode()), "d[1].CSV.GZ") == WANTED
    assert load(CLEAN.replace("rate", "RATE"), hints=["rate"]) == WANTED
    assert load("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250")["a"] == ["Łódź"]


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x\n1\n\n2\n", {"x": [1, 2]}),
        ("town\nNew York\nSan Jose\nLos Angeles\n", {"town": ["New York", "San Jose", "Los Angeles"]}),
        ('"x"\n"1" 5\n"2" 6\n', {"x": [5, 6]}),
        ("ill,old\nill,old\nwell,old\n", {"ill": ["ill", "well"], "old": ["old", "old"]}),
        ("# of visits,y\n1,2\n3,4\n", {"# of visits": [1, 3], "y": [2, 4]}),
        ("# one, two\n# three, four\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x,y\n", {"x": [], "y": []}),
        ('x,y\n1,"two\nlines"\n2,#b\n', {"x": [1, 2], "y": ["two\nlines", "#b"]}),
        ("g,h\na,b\nc,d\n", {"g": ["a", "c"], "h": ["b", "d"]}),
        ("x,y\nTRUE,1\nNA,2\nfalse,3\n", {"x": [True, None, False], "y": [1, 2, 3]}),
    ],
)
def test_small_shapes(load, content, wanted):
    assert load(content) == wanted


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ","), ("\t", ",")])
def test_floats_round_trip(tmp_path, sep, decimal):
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"x": random.normal(size=900) * 10.0 ** random.integers(-200, 200, 900), "n": 1})
    frame.to_csv(tmp_path / "x.csv", sep=sep, decimal=decimal, index=False)
    pd.testing.assert_frame_equal(read(tmp_path / "x.csv"), frame, check_exact=True)


def test_a_late_decimal_is_kept(load):
    assert load("x,y\n" + "1,2\n" * 5000 + "113.4,2\n")["x"][-1] == 113.4


@pytest.mark.parametrize("word", ["", "NA", "n/a", "#N/A", "NaN", "NULL", "None", ".", "?", "-"])
def test_spellings_of_missing_among_numbers(load, word):
    assert load(f"x,y\n1.5,a\n{word},b\n")["x"] == [1.5, None]


def test_missing_among_labels(load):
    content = "g,x\nNone,1.5\nNA,-99.0\nunknown,2\n"
    assert load(content)["g"] == ["None", None, "unknown"]
    assert load(content, na="")["g"][1] == "NA"
    assert load(content, na=["unknown", -99]) == {"g": ["None", None, None], "x": [1.5, None, 2]}


@pytest.mark.parametrize(
    ("content", "decimal", "wanted"),
    [
        ('x,g\n"1,200",a\n950,b\n', ".", [1200, 950]),
        ("x;g\n1.200;a\n45.000;b\n", ",", [1200, 45000]),
        ("x,g\n1.200,a\n950,b\n", ".", [1.2, 950]),
    ],
)
def test_doubtful_marks_stay_text_until_settled(load, content, decimal, wanted):
    assert isinstance(load(content)["x"][0], str)
    assert load(content, decimal=decimal)["x"] == wanted


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        (["2024-02-01", "2024-02-13"], None),
        (["2024/2/1", "2024/2/13"], None),
        (["01/02/2024", "13/02/2024"], None),
        (["2/1/2024 12:00 AM", "2/13/2024 12:00 AM"], None),
        (["1.2.2024", "13.2.2024"], None),
        (["1 Feb 2024", "Tuesday, February 13th, 2024"], None),
        (["2024-02-01T01:00:00+01:00", "2024-02-13T00:00:00Z"], None),
        (["01-Feb-24", "13-Feb-24"], "dmy"),
        (["24/02/01", "24/02/13"], "ymd"),
    ],
)
def test_dates(load, cells, order):
    content = "d,x\n" + "".join(f'"{cell}",1\n' for cell in [*cells, "NA"])
    assert load(content, dates=order)["d"] == [pd.Timestamp(2024, 2, 1), pd.Timestamp(2024, 2, 13), None]


def test_doubtful_dates_stay_text_until_settled(load):
    content = "d,x\n01/02/2024,1\n03/04/2024,2\n"
    assert load(content)["d"][0] == "01/02/2024"
    assert load(content, dates="mdy")["d"][0] == pd.Timestamp(2024, 1, 2)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN + "Total,1215,3.875\n",
        CLEAN + "TOTAL:,9999,\n",
        CLEAN + ",1215,\n",
        CLEAN + "All towns,1215,3.875\n",
        CLEAN + "Total,1215,3.875\nAverage,303.75,0.97\n",
        CLEAN + "Average,303.75,0.97\n",
        CLEAN.replace("Zürich", "Total,1215,3.875\nZürich"),
        CLEAN.replace("Bern", "North total,1203,1.75\nBern") + "South total,12,2.125\nTotal,1215,3.875\n",
    ],
)
def test_totals_are_left_out(load, content):
    with pytest.warns(IwlsWarning, match="totals row"):
        assert load(content) == WANTED


def test_a_brand_called_total_is_kept_and_reported(load):
    with pytest.warns(IwlsWarning, match="were kept"):
        assert load("brand,price\nEsso,9\nShell,5\nTotal,6\n")["price"] == [9, 5, 6]


def test_a_totals_label_among_numbers(load):
    with pytest.warns(IwlsWarning, match="'Total'"):
        assert load("year,n\n2020,1\n2021,2\nTotal,3\n") == {"year": [2020, 2021], "n": [1, 2]}


@pytest.mark.parametrize("labels", ["Partial Partial Total", "Good Poor Average", "a b Total_knee"])
def test_ordinary_rows_are_not_totals(load, labels):
    assert len(load("g,n\n{},1\n{},5\n{},9\n".format(*labels.split()))["n"]) == 3


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "empty"),
        ("\n \n", {}, "empty"),
        (bytes(range(256)) * 9, {}, "encoding"),
        (CLEAN + "Basel,4", {}, "line 6 has 2 fields"),
        (CLEAN.replace("1200", "1,200"), {}, "line 3 has 4 fields"),
        (CLEAN.replace("0.25", '"0.25'), {}, "line 3 opens a quotation"),
        (CLEAN, {"encoding": "ascii"}, "encoding"),
        (CLEAN, {"encoding": "klingon"}, "Unknown encoding"),
        (CLEAN, {"sep": "::"}, "one character"),
    ],
)
def test_refusals(load, content, options, message):
    with pytest.raises(IwlsError, match=message):
        load(content, **options)


def test_scoring_keeps_every_row_as_written(tmp_path):
    (tmp_path / "new.csv").write_text("id,x\n007,1.50\n,\nNA,2\nTotal,3.5\n")
    values, written = read_every_row(tmp_path / "new.csv", Options())
    np.testing.assert_array_equal(values["x"], [1.5, np.nan, 2, 3.5])
    assert written.to_pydict() == {"id": ["007", "", "NA", "Total"], "x": ["1.50", "", "2", "3.5"]}

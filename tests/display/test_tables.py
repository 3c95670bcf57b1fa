import numpy as np
import pandas as pd
import pytest

from iwls.display import html_table, latex_table, markdown_table, text_table


def cells(values, name="x"):
    return text_table(pd.DataFrame({name: values})).split()[1:]


def test_numbers_of_any_size_keep_three_digits():
    rng = np.random.default_rng(0)
    for _ in range(200):
        values = rng.normal(size=4) * 10.0 ** rng.integers(-14, 15, 4)
        np.testing.assert_allclose(np.array(cells(values), float), values, rtol=5e-3)


def test_special_values():
    assert cells([np.nan, np.inf, -np.inf, -0.0, 3]) == ["NA", "inf", "-inf", "0", "3"]
    assert cells([0, 1.234e-9, 0.05, np.nan], "p_value") == ["<1e-300", "1.23e-09", "0.0500", "NA"]


def test_alignment_formats_and_index():
    frame = pd.DataFrame({"a": ["日本", "x"], "b": [1.5, 10]}, index=pd.Index(["p", "q"], name="i"))
    assert text_table(frame, {"b": ".1f"}, index=True) == "i  a        b\np  日本   1.5\nq  x     10.0"
    assert markdown_table(frame).startswith("| i ")
    assert markdown_table(frame.reset_index(drop=True)).startswith("| a ")


@pytest.mark.parametrize(
    ("render", "text", "shown"),
    [
        (text_table, "a\x1b[2J\nb", r"a\x1b[2J\nb"),
        (html_table, "<script>&", "&lt;script&gt;&amp;"),
        (markdown_table, "[a](b)|*c* <i> $x$", r"\[a\](b)\|\*c\* &lt;i&gt; \$x\$"),
        (latex_table, r"\input{a}_50%&", r"\textbackslash{}input\{a\}\_50\%\&"),
    ],
)
def test_labels_stay_text(render, text, shown):
    assert render(pd.DataFrame({text: [text]})).count(shown) == 2


@pytest.mark.parametrize("render", [text_table, html_table, markdown_table, latex_table])
def test_no_rows(render):
    assert "name" in render(pd.DataFrame({"name": []}))


def test_the_row_that_others_are_compared_with_has_blanks():
    table = pd.DataFrame({"term": ["<none>", "x"], "df": [np.nan, 0], "p_value": np.nan})
    assert [line.split() for line in text_table(table).splitlines()[1:]] == [["<none>"], ["x", "0", "NA"]]

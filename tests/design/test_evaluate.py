"""Expressions against R's values, which r_values.R wrote, and what R does not settle."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iwls.data.columns import Factor, Piece
from iwls.design.evaluate import evaluate, missing, numbers
from iwls.design.learn import learn
from iwls.design.levels import label_text, tally
from iwls.design.values import Basis
from iwls.engine.parts import InMemory
from iwls.engine.threads import computing
from iwls.errors import IwlsError
from iwls.formula import parse_expression

R = json.loads(Path(__file__).with_name("r_values.json").read_text())


@pytest.fixture(autouse=True)
def quiet_numpy():
    with computing():
        yield


def column(values):
    kind = type(next((value for value in values if value is not None), 0.0))
    if kind is bool:
        return Factor(np.array([-1 if v is None else v for v in values], np.int8), (False, True), "logical")
    if kind is str:
        codes, levels = pd.factorize(np.array(values, object))
        return Factor(codes, tuple(levels), "text")
    return np.array(values, float)


def piece_of(data):
    return Piece({name: column(values) for name, values in data.items()}, len(next(iter(data.values()))))


def split(piece, size):
    starts = range(0, piece.size, size)
    parts = [{name: values[i : i + size] for name, values in piece.columns.items()} for i in starts]
    return InMemory([Piece(part, len(next(iter(part.values())))) for part in parts])


def value_of(text, **data):
    piece, expr = piece_of(data), parse_expression(text, tuple(data))
    return evaluate(expr, piece, learn([expr], InMemory([piece])))


def matrix(value):
    return value.matrix if isinstance(value, Basis) else value[None]


def labels(factor):
    return [None if code < 0 else factor.levels[code] for code in factor.codes]


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["text"])
def test_values_are_rs(case):
    piece, expr = piece_of(R["data"]), parse_expression(case["text"], tuple(R["data"]))
    learned = json.loads(json.dumps(learn([expr], split(piece, 5)), allow_nan=False))
    value = evaluate(expr, piece, learned)
    if "numbers" in case:
        expected = np.array(case["numbers"], float)
        absent = np.isnan(expected[0])
        np.testing.assert_allclose(matrix(value), expected, rtol=1e-9, atol=1e-11)
    else:
        absent = np.array([label is None for label in case["labels"]])
        assert [x if x is None or isinstance(x, bool) else label_text(x) for x in labels(value)] == case[
            "labels"
        ]
        if value.kind != "logical":
            assert list(map(label_text, tally(value, None).levels("x"))) == case["levels"]
    found = missing(expr, piece, learned)
    assert found.tolist() == absent.tolist() if absent.any() else found is None
    if "new" in case:
        later = evaluate(expr, piece_of(R["new"]), learned)
        np.testing.assert_allclose(matrix(later), np.array(case["new"], float), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["text"])
def test_any_piece_gives_its_own_rows_of_the_whole(case):
    """Even a piece with no rows, or with one row that is missing."""
    piece, expr = piece_of(R["data"]), parse_expression(case["text"], tuple(R["data"]))
    learned = learn([expr], InMemory([piece]))
    whole = evaluate(expr, piece, learned)
    empty = Piece({name: values[:0] for name, values in piece.columns.items()}, 0)
    parts = [evaluate(expr, part, learned) for part in [empty, *split(piece, 1).items]]
    if isinstance(whole, Factor):
        assert [label for part in parts for label in labels(part)] == labels(whole)
        assert {part.kind for part in parts} == {whole.kind}
    else:
        np.testing.assert_allclose(np.hstack([matrix(part) for part in parts]), matrix(whole), atol=1e-13)


def test_a_column_is_not_copied():
    piece = piece_of({"x": [1.0, 2.0]})
    assert evaluate(parse_expression("x", ("x",)), piece, {}) is piece.columns["x"]


def test_constants_fill_the_rows():
    assert value_of("log(1)", x=[1, 2]).tolist() == [0, 0]
    assert labels(value_of("1 < 2", x=[1, 2])) == [True, True]
    assert labels(value_of("ifelse(TRUE, 'a', 'b')", x=[1, 2])) == ["a", "a"]


def test_dates_compare_with_iso_text():
    assert labels(value_of("day >= '1970-01-03'", day=[1, 2, None])) == [False, True, None]


def test_two_text_columns_compare_by_label():
    assert labels(value_of("a == b", a=["u", "v", "w", None], b=["v", "v", "u", "u"])) == [
        False,
        True,
        False,
        None,
    ]


def test_treatment_names_a_value_not_a_place():
    assert tally(value_of("C(k, Treatment(2))", k=[0, 1, 2]), None).levels("k") == (2, 0, 1)
    assert tally(value_of("relevel(factor(k), 8)", k=[4, 6, 8]), None).levels("k") == (8, 4, 6)


def test_as_numeric_keeps_the_fitted_places_however_new_data_is_typed():
    expr = parse_expression("as.numeric(k)", ("k",))
    learned = learn([expr], InMemory([Piece({"k": Factor(np.array([0, 2]), (30, 20, 10), "declared")}, 2)]))
    for new in ([10, 30], ["10", "30"]):
        assert numbers(expr, piece_of({"k": new}), learned).tolist() == [3, 1]


def test_infinities_pass_through_plain_functions():
    assert value_of("log(x)", x=[0, 1]).tolist() == [-np.inf, 0]
    assert labels(value_of("cut(x, c(0, Inf))", x=[np.inf])) == ["(0,Inf]"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g + 1", "g holds labels such as 'u'"),
        ("log(g)", "g holds labels"),
        ("bs(g)", "g holds labels"),
        ("g > 'u'", "only be equal or not"),
        ("x == 'u'", "compares numbers with the text 'u'"),
        ("as.numeric(g)", "not a number"),
        ("poly(x, 2) * 2", "several columns"),
        ("cbind(x, x)", "whole response"),
        ("poly(x, 3)", "at least 4 distinct values, but x has 3"),
        ("scale(x * 0 + 0.1)", "is always 0.1"),
        ("ns(x * 0)", "is always 0"),
        ("bs(x, knots=7)", "knot at 7"),
        ("ns(pmax(x, 1), 2)", "Most values of pmax.* are 1"),
        ("ns(x * NA, 2)", "no values"),
        ("scale(log(x))", r"log\(x\) has an infinite value"),
        ("poly(1 / x, 1)", "infinite"),
        ("ns(1 / x, 2)", "infinite"),
        ("cut(1 / x, 2)", "infinite"),
        ("factor(1 / x)", "infinite"),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(IwlsError, match=message):
        value_of(text, x=[0, 1, 2], g=["u", "v", "u"])


def test_the_longest_expression_evaluates_and_pickles():
    expr = pickle.loads(
        pickle.dumps(parse_expression("abs(" * 60 + " + ".join("x" * 140) + ")" * 60, ("x",)))
    )
    assert numbers(expr, piece_of({"x": [1.0]}), {}).tolist() == [140]

import pickle
from functools import reduce
from operator import add

import numpy as np
import pytest

import iwls
from iwls.data.columns import Factor
from iwls.design.levels import as_factor, label_text, recode, tally
from iwls.errors import IwlsError


def factor(levels, codes=None, kind="text", first=None):
    return Factor(
        np.array(range(len(levels)) if codes is None else codes, np.int8), tuple(levels), kind, first
    )


def total(*factors):
    return reduce(add, [pickle.loads(pickle.dumps(tally(each, None))) for each in factors])


def test_only_kept_rows_count():
    counted = tally(factor("cab", [0, 0, 1, 2, -1]), np.array([True, True, True, False, True]))
    assert counted.counts == {"c": 2, "a": 1}
    assert counted.levels("g") == ("a", "c")


def test_the_largest_small_code_does_not_overflow():
    assert tally(factor(range(128), [127], "number"), None).counts == {127: 1}


def test_text_sorts_by_code_point_and_numbers_by_value():
    assert total(factor(["b", "é"]), factor(["B", "a"])).levels("g") == ("B", "a", "b", "é")
    assert total(factor([10, 2.5], kind="number"), factor([9], kind="number")).levels("g") == (2.5, 9, 10)


@pytest.mark.parametrize(
    ("orders", "merged"),
    [
        (["lh", "lmh"], "lmh"),
        (["mh", "lm"], "lmh"),
        (["zy", "x"], "zyx"),
        (["bc", "a"], "abc"),
        (["", "ba"], "ba"),
    ],
)
def test_declared_orders_merge(orders, merged):
    assert total(*(factor(order, kind="declared") for order in orders)).levels("g") == tuple(merged)


def test_a_piece_with_no_labels_does_not_decide_the_kind():
    empty, logical = factor([], [-1]), factor([False, True], kind="logical")
    assert total(empty, logical).kind == total(logical, empty).kind == "logical"


def test_any_split_gives_the_same_counts():
    rng = np.random.default_rng(1)
    values = rng.integers(0, 300, 2000).astype(float)
    pieces = np.split(values, np.sort(rng.integers(0, 2000, 80)))
    distinct, counts = np.unique(values, return_counts=True)
    assert total(*map(as_factor, pieces)).counts == dict(zip(distinct, counts, strict=True))


def test_the_reference_comes_first_and_must_be_used():
    assert total(factor("abc", first="c")).levels("g") == ("c", "a", "b")
    with pytest.raises(IwlsError, match=r"'c' of g is in none.*a, b"):
        total(factor("abc", [0, 1], first="c")).levels("g")


def test_recode_shares_codes_when_it_can():
    same = factor("ab")
    assert recode(same, ("a", "b"), "g") is same.codes
    assert recode(factor("baz", [0, 1, -1]), ("a", "b"), "g").tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("new", "fitted"),
    [
        (["2", "1.0"], (1, 2)),
        ([2.0, 1], ("1", "2")),
        (["TRUE", "False"], (False, True)),
        ([True, False], ("FALSE", "TRUE")),
        ([1, 0], (False, True)),
        ([2.5, 1], ("01", "2.50")),
        ([1, "01"], ("01", "1")),
    ],
)
def test_recode_tolerates_other_types(new, fitted):
    assert recode(factor(new), fitted, "g").tolist() == [1, 0]


def test_an_unseen_level_is_an_error_only_in_kept_rows():
    with pytest.raises(IwlsError, match="ward has the level '01'"):
        recode(factor(["1", "01"]), ("1", "2"), "ward")
    assert recode(factor("az"), ("a", "b"), "ward", keep=np.array([True, False])).tolist() == [0, -1]


@pytest.mark.parametrize(
    ("values", "levels", "codes"),
    [
        ([3, -1, np.nan, 3], (-1, 3), [1, 0, -1, 1]),
        ([1e9, 0.5, -0.0], (0, 0.5, 10**9), [2, 1, 0]),
        ([0.1 + 0.2, 0.3], (0.3,), [0, 0]),
        ([2.0**53, 2.0**53 - 1], (2**53 - 1, 2**53), [1, 0]),
        ([np.nan], (), [-1]),
        ([], (), []),
    ],
)
def test_as_factor(values, levels, codes):
    made = as_factor(np.array(values, float))
    assert (repr(made.levels), made.codes.tolist(), made.kind) == (repr(levels), codes, "number")


def test_label_text():
    assert [label_text(label) for label in (3.0, 2.5, True, "a", 7)] == ["3", "2.5", "True", "a", "7"]


def test_identifiers_that_would_merge_as_floats_are_refused():
    data = {"id": np.array([2**60, 2**60 + 1, 5, 5]), "y": [1.0, 2, 3, 4]}
    with pytest.raises(iwls.IwlsError, match=r"id .* too large"):
        iwls.glm("y ~ factor(id)", data)

import pandas as pd
import pytest

import iwls
from iwls import datasets

TABLES = [datasets.book_club, datasets.clinic, datasets.motor_policies]


@pytest.mark.parametrize("table", TABLES)
def test_the_seed_decides_the_table(table):
    pd.testing.assert_frame_equal(table(), table())
    assert not table().equals(table(seed=1))
    assert table().notna().all(axis=None)


@pytest.mark.parametrize("table", TABLES)
def test_a_bad_seed_is_refused(table):
    with pytest.raises(iwls.IwlsError, match=r"seed.*-1"):
        table(seed=-1)


@pytest.mark.parametrize("rows", [0, 2.5, "many"])
def test_a_bad_row_count_is_refused(rows):
    with pytest.raises(iwls.IwlsError, match="rows must be a whole number"):
        datasets.motor_policies(rows)


def test_book_club_has_the_shape_of_the_real_table(shared):
    real, simulated = pd.read_csv(shared / "data" / "BBBClub.csv"), datasets.book_club()
    assert simulated.shape == real.shape
    pd.testing.assert_series_equal(simulated.dtypes, real.dtypes)


def test_book_club_search_keeps_what_matters():
    full = iwls.glm("child ~ gender * (amount + first + last + freq)", datasets.book_club(), "poisson")
    assert set(full.step().terms) == {"gender", "amount", "last", "gender:amount"}


def test_policies_cost_money_only_with_a_claim():
    policies = datasets.motor_policies(5000)
    assert len(policies) == 5000
    assert (policies["amount"] > 0).equals(policies["claims"] > 0)
    assert policies["exposure"].between(0, 1, inclusive="right").all()


@pytest.mark.parametrize("seed", range(3))
def test_only_ward_c_has_nothing_but_events(seed):
    risk = datasets.clinic(seed=seed).groupby("ward")["infected"].mean()
    assert risk["C"] == 1
    assert risk[["A", "B"]].between(0.1, 0.6).all()

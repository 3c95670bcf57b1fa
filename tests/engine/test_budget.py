import pytest

import iwls
from iwls.engine.budget import fits_in_memory, get_memory_budget


@pytest.fixture(autouse=True)
def default_budget():
    yield
    iwls.set_memory_budget(None)


@pytest.mark.parametrize(
    ("given", "size"),
    [("500MB", 5e8), ("1.5 gb", 1.5e9), ("2GiB", 2**31), ("64k", 64e3), ("12", 12), (1e6, 1e6)],
)
def test_budgets_are_read_as_people_write_them(given, size):
    iwls.set_memory_budget(given)
    assert get_memory_budget() == size


@pytest.mark.parametrize("given", ["lots", "-5MB", -1, float("nan"), True, "5 MX"])
def test_bad_budgets_are_refused(given):
    with pytest.raises(iwls.IwlsError, match="memory budget"):
        iwls.set_memory_budget(given)


def test_loading_leaves_room_for_its_own_copies():
    iwls.set_memory_budget("100MB")
    assert fits_in_memory(10_000_000)
    assert not fits_in_memory(50_000_000)

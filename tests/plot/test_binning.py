import numpy as np
import pytest

from iwls.data.columns import Factor
from iwls.engine.parts import InMemory
from iwls.plot.binning import Points, binned


def split(points, parts):
    """With an empty part first."""
    rows = np.arange(len(points.weights))
    return InMemory([points.take(some) for some in [rows[:0], *np.array_split(rows, parts)]])


@pytest.mark.parametrize("seed", range(5))
def test_bins_hold_exact_sums_however_the_rows_are_split(seed):
    random, rows = np.random.default_rng(seed), 20_000
    key, weights, y = random.standard_cauchy(rows), random.exponential(size=rows), random.normal(size=rows)
    points = Points((key,), weights, y[None], np.arange(rows))
    whole, parted = (binned(split(points, parts), [10], ["x"]) for parts in (1, 7))
    assert whole.groups[0].labels == parted.groups[0].labels
    inside = (key >= parted.groups[0].low[:, None]) & (key <= parted.groups[0].high[:, None])
    assert (inside.sum(axis=0) == 1).all()
    np.testing.assert_allclose(parted.means[0], inside @ (weights * y) / (inside @ weights))
    np.testing.assert_allclose(parted.weights / weights.sum(), 0.1, atol=0.02)


def test_a_heavy_tie_leaves_the_other_bins_to_the_rest():
    key = np.concatenate([np.zeros(900), np.arange(1.0, 101)])
    found = binned(split(Points((key,), np.ones(1000), key[None], np.arange(1000)), 2), [5], ["x"])
    assert found.weights.tolist() == [900, 25, 25, 25, 25]


def test_rare_levels_share_a_group_though_parts_code_them_differently():
    def part(codes, levels):
        size = len(codes)
        return Points(
            (Factor(np.array(codes), levels, "text"),), np.ones(size), np.ones((1, size)), np.arange(size)
        )

    parts = InMemory([part([0, 0, 1], ("d", "a")), part([0, 1, 1, 1, 2], ("c", "b", "d"))])
    found = binned(parts, [3], ["x"])
    assert dict(zip(found.groups[0].labels, found.weights, strict=True)) == {"b": 3, "d": 3, "(others)": 2}


def test_labels_tell_close_bins_apart():
    key = 0.5 + np.arange(100) * 1e-7
    labels = (
        binned(split(Points((key,), np.ones(100), key[None], np.arange(100)), 1), [4], ["x"]).groups[0].labels
    )
    assert len(set(labels)) == 4

"""A block's three products against the same matrix written out in full."""

import numpy as np
import pytest

from iwls.design.block import Block, Streams
from iwls.families.rows import Response


def make_block(random, rows, width, streams, compiled=True):
    dense = np.vstack([np.ones(rows), random.normal(size=(width - 1, rows))])
    levels = {code: cells for code, _, cells in streams}
    codes = np.array([random.integers(0, cells, rows) for cells in levels.values()], np.uint32)
    codes = codes.reshape(len(levels), rows)
    block = Block(dense, codes, Streams(streams, compiled), Response(np.zeros(rows)), None, range(rows))
    slots = [(codes[code] == np.arange(cells)[:, None]) * dense[number] for code, number, cells in streams]
    return block, np.vstack([*slots, dense])


@pytest.mark.parametrize("width", [1, 2, 5, 13, 128, 131, 262])
@pytest.mark.parametrize("rows", [0, 7, 1100])
@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("lowest_weight", [0, -1])
def test_dense_products_at_any_width(width, rows, compiled, lowest_weight, monkeypatch):
    monkeypatch.setattr("iwls.design.block._has_avx512", lambda: True)
    random = np.random.default_rng(width)
    block, full = make_block(random, rows, width, [], compiled)
    weights = random.uniform(lowest_weight, 2, rows)
    np.testing.assert_allclose(block.gram(weights).dense, (full * weights) @ full.T, atol=1e-10)


@pytest.mark.parametrize("vectors", [1, 3, 9])
@pytest.mark.parametrize("rows", [0, 50, 3000])
def test_coded_products_with_and_without_lanes(vectors, rows):
    random = np.random.default_rng(vectors)
    block, full = make_block(random, rows, 6, [(0, 0, 4), (0, 2, 4), (1, 0, 30)])
    coef, values = random.normal(size=(vectors, len(full))), random.normal(size=(vectors, rows))
    np.testing.assert_allclose(block.dot(coef), coef @ full, atol=1e-10)
    np.testing.assert_allclose(block.tdot(values), values @ full.T, atol=1e-10)
    gram, expected = block.gram(values[0]), (full * values[0]) @ full.T
    np.testing.assert_allclose(gram.cross, expected[:38, 38:], atol=1e-10)
    np.testing.assert_allclose(gram.pairs, expected[:8, 8:38].ravel(), atol=1e-10)

"""Each link's functions against one another. The far tails are checked with the families' rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from iwls.links import LINKS, Link

MEANS = np.linspace(0.03, 0.97, 12)

pytestmark = pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)


def test_the_inverse_undoes_the_link(link):
    assert_allclose(link.inverse(link.link(MEANS)), MEANS, rtol=1e-13)


def test_derivatives_match_differences(link):
    eta = link.link(MEANS)
    step = 1e-5 * np.abs(eta)
    assert_allclose(link.slope(eta), (link.inverse(eta + step) - link.inverse(eta - step)) / (2 * step), 1e-7)
    assert_allclose(link.bend(eta), Link.bend(link, eta), rtol=1e-6, atol=1e-9)


def test_tails_describe_the_same_mean(link):
    eta = link.link(MEANS)
    slope = link.slope(eta)
    wanted = np.log(MEANS), np.log(1 - MEANS), slope / MEANS, slope / (1 - MEANS)
    assert_allclose(link.tails(eta), wanted, rtol=1e-11)

"""The structured inverse against NumPy's dense one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from iwls.design.columns import Information
from iwls.solver.algebra import Secants, invert


def columns(levels, width):
    """A factor's dummies, and then numbers in very different units."""
    random = np.random.default_rng(width)
    dummies = np.arange(400)[:, None] % (levels + 1) == np.arange(levels)
    return np.hstack([dummies, random.normal(size=(400, width)) * 10.0 ** random.integers(-3, 4, width)])


def information(x, levels):
    gram = x.T @ x
    return Information(gram.diagonal()[:levels], gram[:levels, levels:], gram[levels:, levels:])


@pytest.mark.parametrize("levels", [0, 20])
@pytest.mark.parametrize("width", [3, 110])
def test_every_form_of_the_covariance_is_the_inverse(levels, width):
    x = columns(levels, width)
    covariance, weak = invert(information(x, levels))
    wanted, units = np.linalg.inv(x.T @ x), np.eye(levels + width)
    errors = np.sqrt(wanted.diagonal())
    assert not weak.any()
    assert_allclose(covariance.variances, errors**2, rtol=1e-8)
    for found in (covariance.full(), covariance.dot(units), covariance.colour(covariance.whiten(units))):
        assert_allclose((found - wanted) / np.outer(errors, errors), 0, atol=1e-8)


@pytest.mark.parametrize("levels", [0, 20])
def test_columns_that_earlier_ones_explain_are_passed_over(levels):
    x = columns(levels, 70)
    x[:, 30], x[:, 60] = 0, 2 * x[:, 0] - x[:, 25]
    covariance, weak = invert(information(x, levels))
    assert np.flatnonzero(weak).tolist() == [30, 60]
    assert not covariance.variances[weak].any()
    strong = x[:, ~weak]
    assert_allclose(covariance.variances[~weak], np.linalg.inv(strong.T @ strong).diagonal(), rtol=1e-8)


def test_secants_reproduce_the_last_step_and_ignore_negative_curvature():
    x, secants = columns(0, 5), Secants()
    for step in np.random.default_rng(0).normal(size=(3, 5)):
        secants.add(step, x.T @ x @ step)
    secants.add(step, -step)
    assert_allclose(secants.direction(x.T @ x @ step, lambda score: 1e-6 * score), step, rtol=1e-7)

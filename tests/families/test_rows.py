"""Row arithmetic against high-precision derivatives, far into the tails."""

import mpmath as mp
import numpy as np
import pytest

from iwls.families import NegativeBinomial, Tweedie, get_family
from iwls.families.rows import Response

MEANS = {
    "identity": lambda eta: eta,
    "log": mp.exp,
    "logit": lambda eta: 1 / (1 + mp.exp(-eta)),
    "probit": mp.ncdf,
    "cloglog": lambda eta: 1 - mp.exp(-mp.exp(eta)),
    "cauchit": lambda eta: 0.5 + mp.atan(eta) / mp.pi,
    "inverse": lambda eta: 1 / eta,
    "inverse_squared": lambda eta: eta**-0.5,
    "sqrt": lambda eta: eta**2,
}


def check(family, link, kernel, y, eta):
    """`kernel(y, mean)` is the log-likelihood, less terms free of the mean."""
    rows = get_family(family, link).at(
        Response(np.array([y], float), np.array([3.0])), np.array([eta], float)
    )
    with mp.workdps(500), np.errstate(all="ignore"):
        y, eta = mp.mpf(y), mp.mpf(eta)
        _, first, second = mp.diffs(lambda t: 3 * kernel(y, MEANS[link](t)), eta, 2)
        mean = MEANS[link](eta)
        expected = -mp.diff(lambda t: 3 * kernel(mean, MEANS[link](t)), eta, 2)
        want = [6 * (kernel(y, y) - kernel(y, mean)), first, -second, expected]
        got = [rows.deviance, rows.score[0], rows.observed[0], rows.expected[0]]
    np.testing.assert_allclose(got, np.array(want, float), rtol=1e-9, atol=1e-13 * abs(float(first)) + 1e-300)


def y_log(y, x):
    return y * mp.log(x) if y else 0


@pytest.mark.parametrize("y", [0, 0.3, 1])
@pytest.mark.parametrize(
    ("link", "etas"),
    [
        ("logit", [-800, -40, 0.4, 40, 800]),
        ("probit", [-40, -9, 0.4, 9, 40]),
        ("cloglog", [-300, -1, 0.4, 4, 6]),
        ("cauchit", [-1e8, 0.4, 1e8]),
        ("log", [-50, -1, -1e-9]),
        ("identity", [1e-9, 0.6]),
    ],
)
def test_binomial(link, etas, y):
    for eta in etas:
        check("binomial", link, lambda y, m: y_log(y, m) + y_log(1 - y, 1 - m), y, eta)


@pytest.mark.parametrize("link", ["identity", "log", "inverse", "inverse_squared", "sqrt"])
@pytest.mark.parametrize(
    ("family", "kernel", "responses"),
    [
        ("gaussian", lambda y, m: -((y - m) ** 2) / 2, [-1, 3]),
        ("poisson", lambda y, m: y_log(y, m) - m, [0, 3, 1e13]),
        ("gamma", lambda y, m: -y / m - mp.log(m), [1e-20, 3]),
        ("inverse_gaussian", lambda y, m: -y / (2 * m**2) + 1 / m, [0.1, 3]),
        (NegativeBinomial(2), lambda y, m: y_log(y, m) - (y + 2) * mp.log(m + 2), [0, 3]),
        (Tweedie(1.25), lambda y, m: (-4 * y * m**-0.25 if y else 0) - m**0.75 / 0.75, [0, 3]),
    ],
)
def test_other_families(family, kernel, responses, link):
    for y in responses:
        for eta in (0.2, 1.7):
            check(family, link, kernel, y, eta)


def test_a_deviance_that_is_tiny_beside_its_counts():
    rows = get_family("poisson").at(Response(np.array([1e13 + 3e6])), np.log([1e13]))
    assert rows.deviance == pytest.approx(0.9, rel=1e-6)

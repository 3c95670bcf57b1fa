"""Seeded tables and models for the searches' tests."""

import warnings

import numpy as np
import pandas as pd
import pytest

import iwls


def _table(seed, rows=120):
    random = np.random.default_rng(seed)
    x, z, w = random.normal(size=(3, rows)) + 0.7 * random.normal(size=rows)
    a, b = random.integers(3, size=rows), random.integers(2, size=rows)
    eta = np.array([x, z, w, a == 1, b, x * b]).T @ random.normal(0, 0.2, 6)
    mean, chance = np.exp(eta), 1 / (1 + np.exp(-2 * eta))
    events, count = random.binomial(5, chance), random.poisson(mean)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "w": w,
            "total": x + z,
            "a": np.array(["p", "q", "r"])[a],
            "b": np.array(["u", "v"])[b],
            "zeros": (count == 0) & (np.arange(rows) < 20),
            "weight": random.integers(1, 4, rows),
            "some": random.integers(0, 5, rows) / 2,
            "years": random.uniform(0.5, 2, rows),
            "site": np.arange(rows) % 12,
            "level": eta + random.normal(size=rows),
            "size": random.gamma(3, mean / 3),
            "count": count,
            "spread": random.poisson(3 * mean * random.gamma(2, 0.5, rows)),
            "event": random.random(rows) < chance,
            "hits": events,
            "misses": 5 - events,
        }
    )


@pytest.fixture
def table():
    """A function from a seed to a table with each family's response, and aliased and separating columns."""
    return _table


@pytest.fixture
def quiet():
    """For tests whose models are separated or on a boundary on purpose."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", iwls.IwlsWarning)
        yield


MODELS = {
    "gaussian": ("level ~ b * x + z + a", {}),
    "aliased": ("level ~ x + z + total + w + a", {"weights": "some"}),
    "gamma": ("size ~ b * x + z + w", {"family": "gamma", "link": "log", "weights": "weight"}),
    "inverse gaussian": ("size ~ x + z + a", {"family": "inverse_gaussian", "link": "log"}),
    "exposure": ("count ~ a * b + x + z", {"family": "poisson", "exposure": "years"}),
    "frequencies": ("count ~ b * x + z + w", {"family": "poisson", "freq_weights": "weight"}),
    "separated": ("count ~ zeros + x + z + total + a", {"family": "poisson"}),
    "boundary": ("count ~ zeros + x + b", {"family": "poisson", "link": "identity"}),
    "theta": ("spread ~ x + z + a", {"family": "negative_binomial"}),
    "logit": ("event ~ (x + z + b)^2", {"family": "binomial"}),
    "probit": ("cbind(hits, misses) ~ b * x + z + a", {"family": "binomial", "link": "probit"}),
    "firth": ("event ~ x + z + a", {"family": "binomial", "method": "firth"}),
    "no intercept": ("count ~ a + b + x + x:b - 1", {"family": "poisson"}),
    "nested": ("count ~ a + a:b + a:x + z", {"family": "poisson"}),
    "recoded": ("level ~ w + x:z + x:a + x:b", {}),
    "recoded without intercept": ("level ~ b + x:z + x:a - 1", {}),
}


@pytest.fixture(params=MODELS)
def case(request, quiet):
    """A function from a seed to a fit, and a function that fits some of its terms from scratch."""
    formula, options = MODELS[request.param]

    def make(seed):
        data, (response, right) = _table(seed), formula.split(" ~ ")

        def refit(terms):
            constant = "0" if right.endswith("- 1") else "1"
            return iwls.glm(f"{response} ~ {' + '.join([constant, *terms])}", data, **options)

        return iwls.glm(formula, data, **options), refit

    return make

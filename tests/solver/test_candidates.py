"""Candidates solved together must equal the same models solved one by one."""

import os

import numpy as np
import pandas as pd
import pytest

import iwls
from iwls.engine.threads import computing
from iwls.solver.candidates import Neighbourhood
from iwls.solver.solve import solve

pytestmark = pytest.mark.filterwarnings("ignore::iwls.IwlsWarning")
FAMILIES = [
    ("binomial", "logit"),
    ("poisson", "log"),
    ("gaussian", "identity"),
    ("gamma", "log"),
    ("binomial", "probit"),
]
TROUBLES = ["none", "aliased", "separated", "timestamp", "strong", "empty cell", "near copy"]


def table(random, family, trouble):
    n = int(random.choice([40, 150, 2000]))
    data = pd.DataFrame(random.normal(size=(n, 4)) + random.normal(size=(n, 1)), columns=list("abcd"))
    data = data.assign(g=np.resize(list("pqrs"), n), h=random.permutation(np.resize(list("uv"), n)))
    eta = (1.5 if trouble == "strong" else 0.3) * (data.a - 0.5 * data.b + (data.g == "q"))
    y = {
        "binomial": random.random(n) < 1 / (1 + np.exp(-2 * eta)),
        "poisson": random.poisson(np.exp(eta)),
    }.get(family, random.gamma(2, np.exp(eta)))
    changes = {
        "aliased": {"d": data.a + data.b},
        "separated": {"y": y * (data.g != "r")} if family != "gamma" else {},
        "timestamp": {"c": 1.7e9 + 10 ** random.integers(2, 7) * data.c},
        "empty cell": {"h": data.h.where(data.g != "s", "u")},
        "near copy": {"d": data.a + 10.0 ** -random.integers(3, 8) * data.d},
    }
    return data.assign(y=y * 1.0).assign(**changes.get(trouble, {}))


@pytest.mark.parametrize("seed", range(int(os.environ.get("IWLS_TEST_SEEDS", "35"))))
@computing()
def test_together_equals_alone(seed):
    random = np.random.default_rng(seed)
    family, link = FAMILIES[seed % 5]
    data = table(random, family, TROUBLES[seed % 7])
    problem = iwls.glm("y ~ a + b + c + d + g * h + a:g", data, family, link=link)._model.problem
    width = len(problem.matrix)
    base = random.random(width) < random.choice([0.5, 0.9])
    members = base ^ (random.random((20, width)) < 0.12)
    base[0] = members[:, 0] = True

    def alone(columns):
        return solve(problem.with_columns(np.flatnonzero(columns)))

    together, expected = Neighbourhood(problem, alone(base), base).solve(members), list(map(alone, members))
    assert [found.rank for found in together] == [found.rank for found in expected]
    deviances = [found.deviance for found in expected]
    np.testing.assert_allclose([found.deviance for found in together], deviances, rtol=1e-9, atol=1e-6)

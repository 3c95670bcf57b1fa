"""Elastic net paths: against glmnet, and by their optimality conditions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import iwls
from iwls.families import NegativeBinomial, Tweedie

R = json.loads(Path(__file__).with_name("r_glmnet.json").read_text())
DATA = pd.DataFrame(R["data"])


@pytest.mark.parametrize("case", R["cases"], ids=lambda c: f"{c['family']}-{c['l1_ratio']}-{c['intercept']}")
def test_glmnets_path_and_cross_validation(case):
    formula = f"{case['family']} ~ a + b {'+ g' if case['intercept'] else '- 1'}"
    options = {"l1_ratio": case["l1_ratio"], "weights": "w", "offset": "o"}
    path = iwls.elastic_net(formula, DATA, case["family"], **options)
    np.testing.assert_allclose(path.penalties[case["rows"]], case["penalties"], rtol=1e-6)
    np.testing.assert_allclose(path.coefs.iloc[case["rows"]], case["coefs"], rtol=1e-4, atol=2e-6)
    path = iwls.elastic_net(
        formula, DATA, case["family"], penalties=case["penalties"], folds=4, groups="fold", **options
    )
    np.testing.assert_allclose(path.cv[["deviance", "std_error"]].T, [case["cv"], case["error"]], rtol=1e-4)
    assert (path.penalty_min, path.penalty_1se) == pytest.approx((case["min"], case["se"]))


def sample(kind, rows=150, numbers=5, levels=4, seed=0):
    """Data, with its model matrix for `y ~ g + x0 + ...` and each column's term."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, numbers)) + random.normal(size=(rows, 1))
    g = random.permutation(np.arange(rows) % levels)
    mean = np.exp(0.3 * x[:, 0] - 0.3 * x[:, 1] + 0.4 * (g % 2))
    y = {
        "real": random.normal(3 * mean),
        "binary": 1.0 * (random.random(rows) < mean / (1.5 + mean)),
        "count": random.poisson(mean * random.gamma(3, 1 / 3, rows)),
        "positive": random.gamma(4, mean),
        "claims": random.gamma(random.poisson(mean), 2),
    }[kind]
    x *= 10 ** random.uniform(-2, 2, numbers)
    others = {"g": pd.Categorical(g), "y": y, "w": random.integers(0, 4, rows) * 1.0}
    data = pd.concat([pd.DataFrame(others), pd.DataFrame(x).add_prefix("x")], axis=1)
    matrix = np.column_stack([np.ones(rows), g[:, None] == np.arange(1, levels), x])
    return data, matrix, np.r_[0, np.ones(levels - 1, int), 2 + np.arange(numbers)]


def scaled_terms(path, data, matrix):
    """The spreads that the penalty uses, and the divisor of its ridge part."""

    def spread(values):
        return np.sqrt(np.average((values - np.average(values, 0, data.w)) ** 2, 0, data.w))

    return np.r_[1, spread(matrix[:, 1:])], spread(data.y) if path.family.linear else 1


@np.errstate(all="ignore")
def assert_optimal(path, data, matrix, owners):
    family, weights = path.family, data.w.to_numpy() / data.w.sum()
    spreads, divisor = scaled_terms(path, data, matrix)
    owners = owners if path.grouped else np.arange(len(owners))
    used, y = weights > 0, data.y.to_numpy()
    for penalty, coef, deviance in zip(path.penalties, path.estimates, path.deviances, strict=True):
        eta = matrix[used] @ coef
        mean = family.link.inverse(eta)
        pulls = (y[used] - mean) * family.link.slope(eta) / (family.variance(mean) + (y[used] == mean))
        score = (weights[used] * pulls) @ matrix[used]
        scaled = coef * spreads
        pull = score / np.where(spreads > 0, spreads, 1) - penalty * (1 - path.l1_ratio) / divisor * scaled
        norms = np.sqrt(np.bincount(owners, scaled**2))
        limits = penalty * path.l1_ratio * np.sqrt(np.bincount(owners))
        excess = np.sqrt(
            np.bincount(owners, (pull - (limits / (norms + (norms == 0)))[owners] * scaled) ** 2)
        )
        assert abs(score[0]) < 1e-6
        assert (excess - limits * (norms == 0))[1:].max() < 1e-5
        assert deviance == pytest.approx(data.w[used] @ family.unit_deviance(y[used], mean), rel=1e-6)


@pytest.mark.parametrize(
    ("l1_ratio", "grouped"), [(1, False), (0.4, False), (0, False), (1, True), (0.4, True)]
)
@pytest.mark.parametrize(
    ("family", "link", "kind"),
    [
        ("gaussian", None, "real"),
        ("gaussian", "log", "real"),
        ("binomial", None, "binary"),
        ("binomial", "cauchit", "binary"),
        ("quasibinomial", "cloglog", "binary"),
        ("poisson", None, "count"),
        ("quasipoisson", None, "count"),
        (NegativeBinomial(2), None, "count"),
        ("negative_binomial", None, "count"),
        ("gamma", None, "positive"),
        ("gamma", "identity", "positive"),
        ("inverse_gaussian", None, "positive"),
        (Tweedie(1.6), None, "claims"),
        ("tweedie", None, "claims"),
    ],
)
def test_optimality(family, link, kind, l1_ratio, grouped):
    data, matrix, owners = sample(kind)
    options = {"link": link, "weights": "w", "l1_ratio": l1_ratio, "grouped": grouped}
    path = iwls.elastic_net("y ~ .", data, family, penalties=[3, 0.1, 0.09, 0.08, 0.01, 1e-4, 0], **options)
    assert_optimal(path, data, matrix, owners)


@pytest.mark.parametrize(("l1_ratio", "grouped"), [(1, False), (0.2, True), (0, False)])
@pytest.mark.parametrize(("family", "kind"), [("gaussian", "real"), ("binomial", "binary")])
@pytest.mark.parametrize("shape", [(40, 600, 4), (400, 500, 8), (1500, 3, 150)], ids=str)
def test_optimality_when_wide(shape, family, kind, l1_ratio, grouped):
    data, matrix, owners = sample(kind, *shape)
    penalties = np.geomspace(0.3, 0.01, 12)
    path = iwls.elastic_net(
        "y ~ .", data, family, weights="w", l1_ratio=l1_ratio, grouped=grouped, penalties=penalties
    )
    assert_optimal(path, data, matrix, owners)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("family", "link", "kind", "side"),
    [("poisson", "identity", "count", 1), ("poisson", "sqrt", "count", 1), ("binomial", "log", "binary", -1)],
)
def test_optimality_on_the_boundary(family, link, kind, side, seed):
    data, matrix, _ = sample(kind, 50, seed=seed)
    data = data.assign(w=1.0, y=np.where(data.x0 < data.x0.quantile(0.4), 0, data.y))
    path = iwls.elastic_net("y ~ .", data, family, link=link, weights="w", penalties=[0.1, 0.03, 0.01, 0.001])
    spreads, inner, touched = scaled_terms(path, data, matrix)[0], path.family.link, 0
    for penalty, coef in zip(path.penalties, path.estimates, strict=True):
        room = side * matrix @ coef
        assert room.min() > -1e-9
        eta, edge = side * np.maximum(room, 1e-10), room < 1e-8
        mean = inner.inverse(eta)
        score = (
            ((data.y - mean) * inner.slope(eta) / path.family.variance(mean)) @ matrix / len(data) / spreads
        )
        # The score must be a subgradient of the penalty, less a push from the rows on the edge.
        low, high = (penalty * np.r_[0, np.where(coef == 0, end, np.sign(coef))[1:]] for end in (-1, 1))
        system = np.hstack([np.eye(len(coef)), -side * (matrix[edge] / spreads).T])
        bounds = np.r_[low, np.zeros(edge.sum())], np.r_[high + 1e-12, np.full(edge.sum(), np.inf)]
        assert np.abs(optimize.lsq_linear(system, score, bounds, "bvls").fun).max() < 1e-5
        touched += edge.sum()
    assert touched


def test_no_penalty_is_the_plain_fit():
    data = DATA.assign(time=1.7e9 + 60 * DATA.b, years=np.exp(DATA.o), f=3 - DATA.binomial)
    for formula, family, options in [
        ("poisson ~ g * a + time", "poisson", {"exposure": "years"}),
        ("cbind(poisson, f) ~ 0 + g + a", "binomial", {}),
        ("gaussian ~ poly(a, 3) + g:b", "gaussian", {}),
        ("poisson ~ 1", "poisson", {}),
        ("poisson ~ 0 + a + I(0 * b + 2)", "poisson", {}),
    ]:
        path = iwls.elastic_net(formula, data, family, penalties=0, **options)
        fit = iwls.glm(formula, data, family, **options)
        pd.testing.assert_series_equal(path.params(), fit.params, rtol=1e-5)
        pd.testing.assert_series_equal(path.predict(data), fit.predict(data), rtol=1e-5)


def test_frequency_weights_shifts_and_useless_columns():
    data = DATA.assign(n=DATA.fold - 1, far=DATA.b + 1e12, same=0.1, nothing=0.0)
    counted = iwls.elastic_net("poisson ~ a + far + g + same + nothing", data, "poisson", freq_weights="n")
    repeated = iwls.elastic_net("poisson ~ a + b + g", data.loc[data.index.repeat(data.n)], "poisson")
    np.testing.assert_allclose(
        counted.estimates[:, 1:], np.pad(repeated.estimates[:, 1:], ((0, 0), (0, 2))), atol=1e-6
    )


def test_more_columns_than_a_plain_fit_allows():
    data, matrix, owners = sample("binary", 30, 10_500)
    path = iwls.elastic_net("y ~ .", data, "binomial", weights="w", penalties=0.1)
    assert_optimal(path, data, matrix, owners)


def test_optimality_on_tall_data_at_one_pass_a_penalty():
    data, matrix, owners = sample("count", 30_000)
    assert_optimal(iwls.elastic_net("y ~ .", data, "poisson", weights="w"), data, matrix, owners)


def test_copies_and_separation_are_harmless():
    data, matrix, owners = sample("binary", 60)
    data = data.assign(y=1.0 * (data.x0 > 0), z=data.x1)
    path = iwls.elastic_net("y ~ .", data, "binomial", weights="w")
    assert_optimal(path, data, np.column_stack([matrix, data.z]), np.r_[owners, owners[-1] + 1])


def test_choosing_predicting_and_refitting():
    data, matrix, _ = sample("count", 300)
    data.loc[0, "x4"] = np.nan
    path = iwls.elastic_net("y ~ . - w", data, "poisson", folds=5, grouped=True)
    assert path.penalty_1se >= path.penalty_min and "1se" in str(path)
    assert set(path.coefs.filter(like="g[").astype(bool).sum(axis=1)) == {0, 3}
    np.testing.assert_allclose(path.predict(data)[1:], np.exp(matrix @ path.coefs.loc[path.penalty_1se])[1:])
    np.testing.assert_allclose(path.params(path.penalties[9:11].mean()), path.estimates[9:11].mean(axis=0))
    same = iwls.glm(f"y ~ {' + '.join(path.terms())}", data.dropna(), "poisson")
    pd.testing.assert_series_equal(path.refit().params, same.params)
    assert path.refit(1e6).terms == []


def test_penalties_keep_their_order():
    path = iwls.elastic_net("gaussian ~ a + b", DATA, penalties=[0.1, 2, 0.1, 1], folds=3)
    falling = iwls.elastic_net("gaussian ~ a + b", DATA, penalties=[2, 1, 0.1], folds=3)
    pd.testing.assert_frame_equal(path.table, falling.table.iloc[[2, 0, 2, 1]].reset_index(drop=True))


def test_a_stream_gives_the_same_path(tmp_path):
    DATA.to_parquet(tmp_path / "rows.parquet", row_group_size=17)
    options = {"penalties": [0.3, 0.02], "folds": 3, "weights": "w"}
    iwls.set_memory_budget(0)
    try:
        streamed = iwls.elastic_net("poisson ~ a + b + g", tmp_path / "rows.parquet", "poisson", **options)
    finally:
        iwls.set_memory_budget(None)
    pd.testing.assert_frame_equal(
        streamed.table, iwls.elastic_net("poisson ~ a + b + g", DATA, "poisson", **options).table
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"l1_ratio": 2}, "l1_ratio"),
        ({"alpha": 0.5}, "Did you mean 'l1_ratio'"),
        ({"penalties": [1, -1]}, "not -1"),
        ({"penalties": []}, "one or more"),
        ({"folds": 1}, "folds"),
        ({"groups": "g", "folds": 4}, "groups of g"),
        ({"weights": 1.0 * (DATA.poisson == 0)}, "intercept is infinite"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(iwls.IwlsError, match=words):
        iwls.elastic_net("poisson ~ a", DATA, "poisson", **options)


def test_bad_penalties():
    path = iwls.elastic_net("poisson ~ a", DATA, "poisson", penalties=[0.2, 0.1])
    for penalty, words in [
        (None, "folds=10"),
        ("best", "min, 1se"),
        (0.01, "0.1 to 0.2"),
        (0.3, "0.1 to 0.2"),
    ]:
        with pytest.raises(iwls.IwlsError, match=words):
            path.predict(DATA, penalty)

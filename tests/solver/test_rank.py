"""Aliasing and conditioning, against exact arithmetic and against centred copies of the same data."""

from fractions import Fraction
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import iwls


def counts(rows=400, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"t": random.integers(-30, 30, rows).astype(float), "z": random.normal(size=rows)})
    data["g"] = random.choice(list("abc"), rows)
    return data.assign(y=random.poisson(np.exp(0.5 + 0.02 * data.t + 0.3 * data.z)))


@pytest.mark.parametrize(
    ("terms", "origin"),
    [
        ("t + z", 1.7e9), ("t + z", 1.7e12), ("t * g", 1.7e9), ("t * z", 1e6), ("0 + g + t", 1.7e12),
        ("t + I(t^2) + I(t^3)", 2000), ("t + I(t^2) + I(t^3) + I(t^4)", 2000), ("g * (t + I(t^2))", 2000),
    ],
)  # fmt: skip
@pytest.mark.parametrize("family", ["poisson", "gaussian"])
@pytest.mark.parametrize("rows", [400, 70_000])
def test_the_origin_changes_nothing(terms, origin, family, rows):
    data = counts(rows)
    moved = data.assign(t=data.t + origin)
    plain, fit = iwls.glm(f"y ~ {terms}", data, family), iwls.glm(f"y ~ {terms}", moved, family)
    assert fit.df_resid == plain.df_resid
    assert fit.deviance == pytest.approx(plain.deviance, rel=1e-8)
    assert fit.params.iloc[-1] == pytest.approx(plain.params.iloc[-1], abs=1e-6 * plain.bse.iloc[-1])
    assert fit.bse.iloc[-1] == pytest.approx(plain.bse.iloc[-1], rel=1e-6)
    # An intercept near 1e11 is itself rounded to 1e-5.
    np.testing.assert_allclose(
        fit.predictions(moved.head()), plain.predictions(data.head()), rtol=1e-5, atol=1e-16 * origin / 4
    )


@pytest.mark.parametrize("order", list(permutations(["start", "duration", "end"])))
def test_the_last_of_three_related_timestamps_is_aliased(order):
    random = np.random.default_rng(1)
    data = counts().assign(start=1.7e9 + random.random(400) * 1e5, duration=random.random(400) * 600)
    data["end"] = data.start + data.duration
    fit = iwls.glm(f"y ~ {' + '.join(order)} + z", data, "poisson")
    assert fit.params.index[fit.params.isna()].tolist() == [order[-1]]
    assert fit.deviance == pytest.approx(
        iwls.glm("y ~ start + duration + z", data, "poisson").deviance, rel=1e-9
    )
    assert fit.predict(data).notna().all()
    assert fit.predict(data.assign(end=data.end + 60)).isna().all()


def exact_aliased(matrix):
    """The columns that earlier ones span, by elimination on the Gram matrix in fractions."""
    gram, aliased = [[Fraction(int(v)) for v in row] for row in matrix.T @ matrix], []
    for j, pivot_row in enumerate(gram):
        if pivot_row[j] == 0:
            aliased.append(j)
            continue
        for i in range(j + 1, len(gram)):
            if ratio := gram[i][j] / pivot_row[j]:
                gram[i] = [a - ratio * b for a, b in zip(gram[i], pivot_row, strict=True)]
    return aliased


@pytest.mark.parametrize(
    "terms", ["region + town", "town + region", "size + town + a", "a * b * region", "0 + town + size"]
)
def test_earlier_columns_are_kept_even_beside_a_large_factor(terms):
    random = np.random.default_rng(2)
    town = random.permutation(np.arange(330) % 110)
    data = pd.DataFrame(
        {
            "town": town,
            "region": town // 30,
            "a": random.integers(0, 3, 330),
            "b": town % 11 // 2 * (town < 50),
        }
    )
    data = data.astype("category").assign(size=town % 7, y=random.normal(size=330))
    fit = iwls.glm(f"y ~ {terms}", data)
    columns = []
    for name in fit.params.index:
        column = np.ones(330, int)
        for part in name.split(":") if name != "Intercept" else []:
            variable, _, level = part.removesuffix("]").replace("[T.", "[").partition("[")
            column = column * (data[variable] == int(level) if level else data[variable]).to_numpy()
        columns.append(column)
    matrix = np.column_stack(columns)
    aliased = exact_aliased(matrix)
    assert aliased and np.flatnonzero(fit.params.isna()).tolist() == aliased
    kept = np.delete(matrix, aliased, axis=1)
    np.testing.assert_allclose(fit.params.dropna(), np.linalg.lstsq(kept, data.y)[0], atol=1e-9)
    np.testing.assert_allclose(
        fit.bse.dropna() ** 2, fit.scale * np.linalg.inv(kept.T @ kept).diagonal(), rtol=1e-9
    )


def test_an_aliased_column_is_named_with_what_it_duplicates():
    data = counts().assign(total=lambda d: d.t + d.z, one=5.0)
    (finding,) = iwls.glm("y ~ t + z + total + one", data, "poisson")._model.findings
    assert "total is a combination of t, z" in finding.message and "one is constant" in finding.message


def test_a_column_of_zeros_cannot_predict_even_tiny_values():
    fit = iwls.glm("y ~ z + none", counts().assign(none=0.0), "poisson")
    assert fit.predict({"z": [0, 0], "none": [0, 1e-12]}).isna().tolist() == [False, True]

"""Learning in passes: exact quantiles, frequency weights, and the invariants of the bases."""

import pickle

import numpy as np
import pytest
from scipy.interpolate import BSpline

from iwls.data.columns import Piece
from iwls.design.evaluate import evaluate
from iwls.design.learn import learn
from iwls.engine.parts import InMemory
from iwls.formula import Name, parse_expression


class Counted(InMemory):
    """Pieces that count the passes and measure the largest result."""

    passes = largest = 0

    def __init__(self, size, **data):
        parts = [{name: x[i : i + size] for name, x in data.items()} for i in range(0, len(data["x"]), size)]
        super().__init__([Piece(part, len(part["x"])) for part in parts])

    def sum(self, function):
        total = super().sum(function)
        self.passes += 1
        self.largest = max(self.largest, len(pickle.dumps(total)))
        return total


def basis(text, x):
    expr, piece = parse_expression(text, ("x",)), Piece({"x": x}, len(x))
    learned = learn([expr], InMemory([piece]))
    return evaluate(expr, piece, learned), learned[expr.key]


SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "sorted": lambda rng, n: np.sort(rng.normal(size=n)),
    "ties": lambda rng, n: rng.integers(-3, 9, n).astype(float),
    "timestamps": lambda rng, n: 1.7e9 + rng.random(n),
    "outlier": lambda rng, n: np.append(rng.random(n - 1), 1e300),
    "every size": lambda rng, n: 10 ** rng.uniform(-300, 300, n) * rng.choice([-1, 1], n),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weighted", [False, True])
def test_knots_are_exact_quantiles_from_small_results(shape, weighted):
    rng = np.random.default_rng(1)
    x, w = SHAPES[shape](rng, 200_003), rng.integers(0, 4, 200_003)
    pieces = Counted(50_000, x=x, w=w.astype(float))
    (state,) = learn([parse_expression("ns(x, 4)", ("x",))], pieces, Name("w") if weighted else None).values()
    rows = np.repeat(x, w) if weighted else x
    np.testing.assert_allclose(state["knots"], np.quantile(rows, [0.25, 0.5, 0.75]), rtol=1e-15)
    assert state["boundary"] == [rows.min(), rows.max()]
    assert pieces.passes <= 5
    assert pieces.largest < x.nbytes / 4


@pytest.mark.parametrize("text", ["scale(x)", "poly(x, 3)", "bs(x, 6)", "ns(scale(x), 3)"])
def test_counts_equal_repeated_rows(text):
    rng = np.random.default_rng(2)
    x, w = np.append(rng.normal(size=50), 99), np.append(rng.integers(0, 5, 50), 0)
    expr, piece = parse_expression(text, ("x",)), Piece({"x": x}, len(x))
    weighted = evaluate(expr, piece, learn([expr], Counted(7, x=x, w=w.astype(float)), Name("w")))
    repeated = evaluate(expr, piece, learn([expr], Counted(999, x=np.repeat(x, w))))
    np.testing.assert_allclose(
        getattr(weighted, "matrix", weighted), getattr(repeated, "matrix", repeated), 1e-9
    )


def test_calls_share_passes_and_need_none_when_known():
    pieces = Counted(30, x=np.arange(100.0))
    exprs = [parse_expression(text, ("x",)) for text in ("bs(x, 5)", "ns(x, 3)", "scale(x)", "cut(x, 3)")]
    learned = learn(exprs, pieces)
    assert pieces.passes == 2
    plain = [parse_expression(text, ("x",)) for text in ("x", "log(x)", "cut(x, 1:3)", "poly(x, 2, raw=T)")]
    assert learn(exprs + plain, pieces, known=learned) == learned
    assert pieces.passes == 2


@pytest.mark.parametrize(("origin", "unit"), [(1.7e9, 1), (0, 1e-150), (-1e15, 1), (0, 1e150)])
def test_poly_is_orthonormal_in_any_units(origin, unit):
    x = np.random.default_rng(3).integers(0, 1000, 500).astype(float)
    moved = basis("poly(x, 6)", origin + unit * x)[0].matrix
    np.testing.assert_allclose(moved @ moved.T, np.eye(6), atol=1e-12)
    np.testing.assert_allclose(moved, basis("poly(x, 6)", x)[0].matrix, atol=1e-12)


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_long_splines_agree_with_scipy_and_keep_exact_zeros(degree):
    x = np.random.default_rng(degree).gamma(2, size=20_000)
    value, state = basis(f"bs(x, df=12, degree={degree}, intercept=TRUE)", x)
    knots = np.sort(state["knots"] + state["boundary"] * (degree + 1))
    expected = BSpline.design_matrix(x, knots, degree).toarray().T
    np.testing.assert_allclose(value.matrix, expected, atol=1e-13)
    assert not value.matrix[expected == 0].any()
    assert value.matrix.flags.c_contiguous
    assert value.suffixes[:2] == ("[0]", "[1]")

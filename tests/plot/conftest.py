import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure


@pytest.fixture
def new():
    """Makes axes that pyplot knows nothing of."""
    return lambda: Figure(layout="constrained").subplots()


@pytest.fixture(scope="session")
def table():
    random, rows = np.random.default_rng(1), 400
    x, group = random.integers(0, 12, rows) / 4, random.choice(["a", "b", "c"], rows)
    years, eta = random.uniform(0.2, 2, rows), 0.4 * x - 0.5 * (group == "b")
    return pd.DataFrame(
        {
            "x": x,
            "group": group,
            "other": random.normal(size=rows),
            "years": years,
            "count": random.poisson(years * np.exp(eta)),
            "event": (random.logistic(size=rows) < eta - 0.4) * 1,
            "size": random.gamma(3, np.exp(eta) / 3),
            "times": random.integers(0, 4, rows),
        }
    )


@pytest.fixture(scope="session")
def drawn():
    """Gives every number that some axes show, apart from dots."""

    def numbers(ax):
        lines = [line.get_xydata().ravel() for line in ax.lines if line.get_marker() != "."]
        bars = [bar.get_bbox().bounds for bar in ax.patches]
        bands = [path.vertices.ravel() for shapes in ax.collections for path in shapes.get_paths()]
        return np.concatenate([*lines, *bars, *bands])

    return numbers

"""Plots of data, fits and searches. They need the extra `plot`.

Each takes `ax`, the Matplotlib axes to draw on, and returns them; without it, it opens a new figure.
Rows are binned in passes, so they never have to fit in memory.
"""

from iwls.plot.coefficients import forest
from iwls.plot.data import histogram, spine
from iwls.plot.diagnostics import leverage, residuals, spread
from iwls.plot.distribution import quantiles, rootogram
from iwls.plot.effects import effect
from iwls.plot.performance import actual_expected, calibration, lift, lorenz, roc
from iwls.plot.searches import inclusion, penalty_cv, penalty_path, search_path, top_models

__all__ = [
    "actual_expected",
    "calibration",
    "effect",
    "forest",
    "histogram",
    "inclusion",
    "leverage",
    "lift",
    "lorenz",
    "penalty_cv",
    "penalty_path",
    "quantiles",
    "residuals",
    "roc",
    "rootogram",
    "search_path",
    "spine",
    "spread",
    "top_models",
]

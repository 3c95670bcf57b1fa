"""Plots that compare the responses with the distribution that the model gives them."""

import math
from functools import partial
from statistics import NormalDist

import numpy as np

from iwls.basics import Floats
from iwls.design.block import Block
from iwls.engine.threads import computing
from iwls.errors import IwlsError, whole
from iwls.fitted import Fitted, model_of
from iwls.inference import simulate
from iwls.inference.findings import response_name
from iwls.inference.rowwise import observations
from iwls.inference.wald import cutoff
from iwls.plot import canvas
from iwls.plot.binning import Points, binned
from iwls.plot.canvas import Axes
from iwls.plot.diagnostics import residual_points
from iwls.plot.rows import fit_points

_STEPS = np.concatenate([-np.geomspace(1e4, 6.1, 60), np.linspace(-6, 6, 1201), np.geomspace(6.1, 1e4, 60)])
"""Bins of residuals that are finer than a marker."""


@computing()
def quantiles(fit: Fitted, *, kind: str | None = None, ax: "Axes | None" = None) -> Axes:
    """Draw the residuals' quantiles against the normal's, with a pointwise 95% band.

    `kind` is as in `residuals`. Only quantile residuals are normal for every family.
    """
    points, name = residual_points(model_of(fit), kind)
    found = binned(points.map(_by_residual), [_STEPS], ["the residual"])
    count = found.weights.sum()
    shares = (np.cumsum(found.weights) - found.weights / 2) / count
    normal = np.array([NormalDist().inv_cdf(share) for share in np.clip(shares, 1e-15, 1 - 1e-15)])
    reach = cutoff(0.05) * np.sqrt(2 * np.pi * shares * (1 - shares) / count) * np.exp(normal**2 / 2)
    ax = canvas.open_axes(ax, "Normal quantile", name)
    band = ax.fill_between(normal, normal - reach, normal + reach, color=canvas.PALE, linewidth=0)
    (line,) = ax.plot(normal[[0, -1]], normal[[0, -1]], **canvas.REFERENCE)
    (dots,) = ax.plot(normal, found.centers, ".", color=canvas.BLUE, markersize=5, mew=0)
    canvas.legend(ax, [(dots, "Residuals"), ((band, line), "Normal, 95% band")])
    return ax


def _by_residual(points: Points) -> Points:
    return points._replace(keys=(points.values[0],))


def _counts(proportion: bool, block: Block) -> Points:
    response = block.response
    counts = np.rint(response.y * response.prior) if proportion else response.y
    return Points((counts,), observations(block), np.empty((0, len(block))), block.positions)


@computing()
def rootogram(fit: Fitted, *, bins: int = 20, ax: "Axes | None" = None) -> Axes:
    """Draw a hanging rootogram of counts, or of a binomial's events.

    Observed frequencies hang from the expected ones on a square-root scale. A bar that passes zero
    is a count seen more often than expected. Large counts are grouped, and the last bar holds the tail.
    """
    model = model_of(fit)
    family, bins = model.family, max(whole("bins", bins), 2)
    if not family.discrete:
        raise IwlsError(
            f"A rootogram needs a likelihood for counts, which {family.name} lacks. Use residuals."
        )
    seen = binned(fit_points(model, partial(_counts, family.proportion)), [400], ["the response"])
    groups, reached = seen.groups[0], np.cumsum(seen.weights) / seen.weights.sum()
    # A few huge counts must not squeeze all the others into one bar.
    high = min(groups.high[-1], max(groups.high[np.searchsorted(reached, 0.98)], bins - 1))
    low = math.floor(groups.low[0]) if groups.low[0] > high / 4 else 0
    width = max(math.ceil((high - low + 1) / bins), 1)
    starts = np.arange(low, max(high, low + width) + 1, width, dtype=float)
    observed, expected = model.problem.matrix.source.sum(simulate.expected_frequencies(model, starts[1:] - 1))
    ax = canvas.open_axes(
        ax, "Events" if family.proportion else response_name(model), "Square root of frequency"
    )
    ax.use_sticky_edges = False
    places, tops = np.arange(len(starts)), np.sqrt(expected)
    bars = ax.bar(
        places, -np.sqrt(observed), bottom=tops, color=canvas.PALE, edgecolor=canvas.BLUE, linewidth=0.8
    )
    (line,) = ax.plot(places, tops, "s-", color=canvas.ORANGE, markersize=4)
    ax.axhline(0, color=canvas.INK, linewidth=0.8)
    canvas.label_columns(ax, places, _range_labels(starts, width))
    canvas.legend(ax, [(bars, "Observed"), (line, "Expected")])
    return ax


def _range_labels(starts: Floats, width: int) -> list[str]:
    labels = [
        f"{start:.0f}" if width == 1 else f"{start:.0f}\N{EN DASH}{start + width - 1:.0f}" for start in starts
    ]
    first = f"≤{starts[1] - 1:.0f}" if starts[0] else labels[0]
    return [first, *labels[1:-1], f"{starts[-1]:.0f}+"]

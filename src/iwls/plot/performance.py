"""How well fitted values match and rank the responses: calibration, ROC, lift and Gini."""

from typing import Any, NamedTuple

import numpy as np

from iwls.basics import Floats
from iwls.engine.threads import computing
from iwls.errors import IwlsError, whole
from iwls.fitted import Fitted, model_of
from iwls.inference.wald import cutoff
from iwls.model import Model
from iwls.plot import canvas
from iwls.plot.binning import SAMPLE, Binned, binned
from iwls.plot.canvas import Axes
from iwls.plot.rows import (
    Outcomes,
    column_name,
    fit_points,
    has_exposure,
    holds_dates,
    outcome_name,
)


class Curve(NamedTuple):
    """Cumulative shares from 0 to 1."""

    x: Floats
    y: Floats

    @staticmethod
    def of(x: Floats, y: Floats) -> "Curve":
        return Curve(*(np.append(0, np.cumsum(steps)) / steps.sum() for steps in (x, y)))

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.y, self.x))


def _outcomes(model: Model, bins: int, by: str | None = None) -> Binned:
    points = fit_points(model, Outcomes(model.at, has_exposure(model)), [by] if by else [])
    return binned(points, [whole("bins", bins)], [by or "the fitted mean"])


def _lorenz(model: Model) -> Curve | None:
    """None where shares of the total response have no meaning."""
    totals = model.problem.totals
    if not 0 < totals.weighted_y >= totals.weighted_size * (1 - 1e-12):
        return None
    found = _outcomes(model, SAMPLE)
    return Curve.of(found.weights, found.weights * found.means[0])


def _draw_actual(ax: Axes, model: Model, x: Floats, found: Binned) -> Any:
    """Observed means, with bars that reach the expected mean 95% of the time if the model is right."""
    actual = found.means[0]
    reach = cutoff(0.05) * np.sqrt(model.scale * found.means[2] / found.weights)
    support = model.family.support
    bars = [np.minimum(reach, actual - support.low), np.minimum(reach, support.high - actual)]
    return ax.errorbar(
        x, actual, np.abs(bars), fmt="o", color=canvas.INK, markersize=4, elinewidth=1, zorder=3
    )


@computing()
def calibration(fit: Fitted, *, bins: int = 10, ax: "Axes | None" = None) -> Axes:
    """Draw observed against fitted means, in groups of equal weight. A good model follows the diagonal."""
    model = model_of(fit)
    found, name = _outcomes(model, bins), outcome_name(model, rate=True)
    ax = canvas.open_axes(ax, f"Fitted {name}", "Observed")
    actual = _draw_actual(ax, model, found.means[1], found)
    ends = [found.means[:2].min(), found.means[:2].max()]
    (diagonal,) = ax.plot(ends, ends, **canvas.REFERENCE)
    canvas.legend(ax, [(actual, "Group mean, 95% range"), (diagonal, "Perfect calibration")])
    return ax


@computing()
def roc(fit: Fitted, *, ax: "Axes | None" = None) -> Axes:
    """Draw a binomial fit's ROC curve on its own rows, with the area under it."""
    model = model_of(fit)
    if not model.family.proportion:
        raise IwlsError(f"A ROC curve needs a binomial fit, not {model.family.name}. Use lift or lorenz.")
    found = _outcomes(model, SAMPLE)
    events, others = found.weights * found.means[0], found.weights * (1 - found.means[0])
    if not (events.any() and others.any()):
        raise IwlsError("A ROC curve needs both events and non-events, and these rows have only one kind.")
    curve = Curve.of(others[::-1], events[::-1])
    ax = canvas.open_axes(ax, "False positive rate", "True positive rate")
    return _draw_curve(ax, curve, f"Model, AUC {curve.area:.3f}")


@computing()
def lorenz(fit: Fitted, *, ax: "Axes | None" = None) -> Axes:
    """Draw the share of the response in the rows with the lowest fitted values, with the Gini index.

    The index is twice the area between the curve and the diagonal.
    """
    model = model_of(fit)
    if (curve := _lorenz(model)) is None:
        raise IwlsError("A Lorenz curve needs responses of 0 or more, not all 0. Use lift or calibration.")
    ax = canvas.open_axes(
        ax, f"Share of {_volume(model)}, lowest fitted values first", "Share of the response"
    )
    return _draw_curve(ax, curve, f"Model, Gini {1 - 2 * curve.area:.3f}")


def _draw_curve(ax: Axes, curve: Curve, label: str) -> Axes:
    (line,) = ax.plot(*curve, color=canvas.BLUE, linewidth=1.8)
    (diagonal,) = ax.plot([0, 1], [0, 1], **canvas.REFERENCE)
    ax.margins(0.01)
    canvas.legend(ax, [(line, label), (diagonal, "Chance")])
    return ax


def _volume(model: Model) -> str:
    if has_exposure(model):
        return "exposure"
    return "observations" if model.problem.totals.weight == model.nobs else "weight"


@computing()
def lift(fit: Fitted, *, bins: int = 10, ax: "Axes | None" = None) -> Axes:
    """Draw observed and fitted means in groups of rising fitted value, with the Gini index.

    The groups have equal weight, or equal exposure if the model has one.
    """
    model = model_of(fit)
    found, curve = _outcomes(model, bins), _lorenz(model)
    xlabel = f"Groups of equal {_volume(model).replace('observations', 'size')}, by fitted value"
    ax = canvas.open_axes(ax, xlabel, outcome_name(model, rate=True))
    places = np.arange(1, len(found.weights) + 1)
    bars = ax.bar(places, found.means[0], color=canvas.PALE, edgecolor=canvas.BLUE, linewidth=0.8)
    (line,) = ax.plot(places, found.means[1], "s-", color=canvas.ORANGE, markersize=4)
    canvas.label_columns(ax, places, [str(place) for place in places])
    gini = "" if curve is None else f", Gini {1 - 2 * curve.area:.3f}"
    canvas.legend(ax, [(bars, "Observed"), (line, f"Fitted{gini}")])
    return ax


@computing()
def actual_expected(fit: Fitted, by: str, *, bins: int = 20, ax: "Axes | None" = None) -> Axes:
    """Draw observed and fitted means by a column, over bars that show each group's weight or exposure.

    Args:
        fit: A fit with its rows.
        by: Any column of the fit's data, in the model or not.
        bins: The most groups. The rarest levels share the last one.
        ax: The axes to draw on; by default those of a new figure.
    """
    model = model_of(fit)
    by = column_name(model, by)
    found = _outcomes(model, bins, by)
    groups, places = found.groups[0], np.arange(len(found.weights), dtype=float)
    ax = canvas.open_axes(ax, by, outcome_name(model, rate=True))
    actual = _draw_actual(ax, model, places, found)
    joined = "-" if groups.levels is None else "none"
    (line,) = ax.plot(places, found.means[1], "s", color=canvas.ORANGE, ls=joined, mfc="none", markersize=7)
    low, high = ax.get_ylim()
    floor = low - 0.25 * (high - low)
    ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
    volume = ax.bar(
        places, found.weights / found.weights.max() * 0.22 * (high - low), bottom=floor, color="#dfe3e7"
    )
    ax.set(yticks=ticks, ylim=(floor, high))
    canvas.label_columns(ax, places, groups.named(holds_dates(model, by)))
    canvas.legend(
        ax, [(actual, "Actual, 95% range"), (line, "Expected"), (volume, _volume(model).capitalize())]
    )
    return ax

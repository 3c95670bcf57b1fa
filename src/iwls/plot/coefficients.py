"""The forest plot."""

from collections.abc import Sequence

import numpy as np

from iwls.basics import Floats, Ints
from iwls.engine.threads import computing
from iwls.errors import IwlsError, flag, suggestion, whole
from iwls.fitted import Fitted, model_of
from iwls.inference import wald
from iwls.inference.effects.regressors import as_names
from iwls.model import Model
from iwls.plot import canvas
from iwls.plot.canvas import Axes
from iwls.plot.rows import has_exposure

_WIDEST_LOG = 30.0


def ratio_name(model: Model) -> str | None:
    """What an exponentiated coefficient is, where it is anything."""
    family = model.family
    if family.link.name == "logit":
        return "Odds ratio"
    if family.link.name == "cloglog":
        return "Hazard ratio"
    if family.link.name != "log":
        return None
    if family.proportion:
        return "Risk ratio"
    return "Rate ratio" if has_exposure(model) else "Ratio of means"


def strongest(model: Model, columns: Ints, most: int) -> Ints:
    """At most so many of the columns, in their order: those furthest from zero in standard errors."""
    strength = np.nan_to_num(np.abs(wald.statistics(model)[columns]))
    # Infinite estimates must show, but hundreds of empty levels should not crowd out the rest.
    strength[np.flatnonzero(np.isinf(model.solution.estimates[columns]))[: max(most // 5, 1)]] = np.inf
    return columns[np.sort(np.argsort(-strength, kind="stable")[:most])]


@computing()
def forest(
    fit: Fitted,
    terms: str | Sequence[str] | None = None,
    *,
    exponentiate: bool | None = None,
    alpha: float = 0.05,
    top: int = 30,
    ax: "Axes | None" = None,
) -> Axes:
    """Draw coefficients or ratios with Wald intervals. Infinite estimates are arrows at the edge.

    Args:
        fit: A fit, or a loaded model.
        terms: The terms to show; by default all but the intercept.
        exponentiate: Whether to show ratios. By default, yes for the log, logit and cloglog links.
        alpha: Intervals have level 1 - `alpha`.
        top: The most coefficients. Of more, those with the largest Wald statistics are shown.
        ax: The axes to draw on; by default those of a new figure.
    """
    model = model_of(fit)
    every = _columns(model, terms)
    shown = strongest(model, every, whole("top", top))
    ratios = ratio_name(model) is not None if exponentiate is None else flag("exponentiate", exponentiate)
    estimates, low, high = (
        row[shown] for row in (model.solution.estimates, *wald.wald_intervals(model, alpha))
    )
    name = (ratio_name(model) or "exp(coefficient)") if ratios else "Coefficient"
    ax = canvas.open_axes(ax, f"{name}, {100 * (1 - alpha):g}% interval", "", len(shown))
    left, right = _limits(np.concatenate([estimates, low, high]), _WIDEST_LOG if ratios else np.inf)

    def place(values: Floats) -> Floats:
        return (np.exp if ratios else np.asarray)(np.clip(values, left, right))

    if ratios:
        canvas.ratio_axis(ax, np.exp(left), np.exp(right))
    else:
        ax.set_xlim(left, right)
    rows = np.arange(len(shown))
    ax.axvline(float(ratios), **canvas.REFERENCE)
    ax.hlines(rows, place(low), place(high), color=canvas.BLUE, linewidth=1.6)
    for marker, which in (
        ("o", (estimates > left) & (estimates < right)),
        ("<", estimates <= left),
        (">", estimates >= right),
    ):
        color = canvas.BLUE if marker == "o" else canvas.ORANGE
        if which.any():
            ax.plot(place(estimates[which]), rows[which], marker, color=color, markersize=5, clip_on=False)
    for row, estimate in enumerate(estimates):
        value = (
            "not estimable"
            if np.isnan(estimate)
            else estimate_text(np.exp(estimate) if ratios else estimate, ratios)
        )
        ax.text(1.03, row, value, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    canvas.label_rows(ax, [model.design.names[column] for column in shown])
    ax.grid(axis="y", color=canvas.GREY, alpha=0.2, linewidth=0.6)
    ax.spines["left"].set_visible(False)
    if len(shown) < len(every):
        canvas.note(ax, f"The {len(shown)} clearest of {len(every):,}")
    return ax


def estimate_text(value: float, ratio: bool, digits: int = 3) -> str:
    """A ratio near 1 gets the digits that tell it from 1."""
    if np.isinf(value):
        return "∞" if value > 0 else "-∞"
    if ratio and 0.1 <= value < 2:
        return f"{value:.{int(np.clip(1 - np.floor(np.log10(abs(value - 1))), 3, 6))}f}"
    return (
        canvas.number(value, digits)
        if not value or abs(value) >= 10 ** (digits - 1)
        else f"{value:#.{digits}g}".rstrip(".")
    )


def _columns(model: Model, terms: str | Sequence[str] | None) -> Ints:
    spans = model.design.spans
    if not model.design.names:
        raise IwlsError("The model has no coefficients to draw.")
    if terms is None:
        return np.arange(int(model.design.formula.intercept and bool(spans)), len(model.design.names))
    labels = as_names(terms, "terms")
    for label in labels or [""]:
        if label not in spans:
            raise IwlsError(f"The model has no term {label!r}. {suggestion(label, spans)}")
    return np.array([column for label in labels for column in spans[label]])


def _limits(values: Floats, widest: float) -> tuple[float, float]:
    finite = np.append(values[np.abs(values) < widest], 0)
    margin = 0.08 * np.ptp(finite) or 1.0
    return finite.min() - margin, finite.max() + margin

"""Plots that check a model's assumptions. Dots are a sample with the extremes; means use every row."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from iwls.basics import Floats
from iwls.data.columns import Factor
from iwls.design.block import Block
from iwls.design.levels import match, translate
from iwls.engine.parts import Parts
from iwls.engine.threads import computing
from iwls.errors import IwlsError, choose, whole
from iwls.families.binomial import is_binary
from iwls.families.rows import Rows
from iwls.fitted import Fitted, model_of
from iwls.inference import rowwise, simulate
from iwls.inference.diagnostics import influence
from iwls.inference.wald import cutoff
from iwls.model import Model
from iwls.plot import canvas
from iwls.plot.binning import Binned, Groups, Points, Top, binned, sample
from iwls.plot.canvas import Axes
from iwls.plot.rows import column_name, fit_points, fitted_key, holds_dates, outcome_name

_DOTS, _EXTREMES = 1200, 30
_PER_GROUP = 15
_KINDS = {"pearson": rowwise.pearson_residuals, "deviance": rowwise.deviance_residuals}
_EXPANDED_ROWS = 500_000

At = Callable[[Block], Rows]
Values = Callable[[Block], Floats]


def has_quantiles(model: Model) -> bool:
    """Whether the model gives each response a whole distribution."""
    if is_weighted_binary(model):
        return False
    try:
        values = simulate.quantile_residuals(model)
        if model.family.discrete and (model.problem.totals.fractional or model.design.roles.weights):
            # Only the rows can tell whether these are whole counts.
            model.problem.matrix.source.sum(lambda block: len(values(block)))
    except IwlsError:
        return False
    return True


def is_weighted_binary(model: Model) -> bool:
    """Weights on a 0/1 response are seldom trials, and read as such they would look overdispersed."""
    if not (model.family.proportion and model.design.roles.weights):
        return False
    return not model.problem.matrix.source.sum(lambda block: int(not is_binary(block.response)))


def residual_points(
    model: Model, kind: str | None, columns: tuple[str, ...] = ()
) -> tuple[Parts[Points], str]:
    """Points whose values are residuals of about unit variance, and their squares; and their name."""
    default = "quantile" if kind is None and has_quantiles(model) else "pearson"
    kind = choose("kind of residual", kind or default, ("quantile", *_KINDS))
    if not model.scale > 0:
        raise IwlsError("The model fits every row exactly, so its residuals have no scale. Leave out terms.")
    copies = 1
    if kind == "quantile":
        values = simulate.quantile_residuals(model)
        copies = max(_EXPANDED_ROWS // model.problem.totals.rows, 1)
    else:
        values = partial(_scaled, model.at, _KINDS[kind], model.scale**0.5)
    return fit_points(
        model, partial(_residuals, model.at, values, copies), columns
    ), f"{kind.capitalize()} residual"


def _scaled(at: At, residuals: Callable[[Rows], Floats], unit: float, block: Block) -> Floats:
    return residuals(at(block)) / unit


def _residuals(at: At, values: Values, copies: int, block: Block) -> Points:
    """A row that stands for many would give them all one random residual, so it is split into copies."""
    weights, draws = rowwise.observations(block), block
    if copies > 1 and block.response.counts is not None:
        times = np.minimum(block.response.counts, copies).astype(np.intp)
        rows = np.repeat(np.arange(len(block)), times)
        block, weights = block.take(rows), (weights / times)[rows]
        draws = replace(
            block, rows=block.positions * copies + np.arange(len(rows)) - (np.cumsum(times) - times)[rows]
        )
    found = values(draws)
    return Points((fitted_key(at(block).mean),), weights, np.array([found, found**2]), block.positions)


def _dots(groups: Groups, points: Points) -> tuple[Top, Top]:
    key = points.keys[0]
    if isinstance(key, Factor):
        places = np.array(match(key.levels, groups.levels or ()), np.intp)
        key = translate(key.codes, np.where(places < 0, len(groups.labels) - 1, places).tolist()).astype(
            float
        )
    table = np.array([key, points.values[0]])
    return sample(points, table, _DOTS), Top.of(np.abs(table[1]), table, _EXTREMES)


def _scatter(ax: Axes, x: Floats, y: Floats) -> Any:
    few = len(x) < 200
    return ax.plot(
        x, y, ".", color=canvas.BLUE, alpha=0.8 if few else 0.3, markersize=7 if few else 5, mew=0
    )[0]


def _against(
    fit: Fitted, by: str | None, kind: str | None, bins: int, ax: "Axes | None"
) -> tuple[Axes, Binned, Floats, Floats]:
    """Labelled axes, the residuals' groups, and the dots' coordinates."""
    model = model_of(fit)
    by = None if by is None else column_name(model, by)
    points, name = residual_points(model, kind, (by,) if by else ())
    bins = whole("bins", bins)
    label = by or f"Fitted {outcome_name(model)}"
    found = binned(points, [bins], [label])
    groups, enough = found.groups[0], max(round(model.nobs) // _PER_GROUP, 2)
    if groups.levels is None and len(groups.labels) > enough:
        found = binned(points, [enough], [label])
    x, y = np.unique(np.hstack([top.values for top in points.sum(partial(_dots, groups))]), axis=1)
    ax = canvas.open_axes(ax, label, name)
    if groups.levels is not None:
        x = x + np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
        canvas.label_columns(ax, groups.low, groups.labels)
    elif by is not None and holds_dates(model, by):
        canvas.date_axis(ax)
    elif by is None and not model.family.proportion and 0 < 10 * x.min() < x.max():
        canvas.ratio_axis(ax, x.min() / 1.1, x.max() * 1.1)
    return ax, found, x, y


def _mean_style(found: Binned) -> dict[str, Any]:
    joined = "-" if found.groups[0].levels is None else "none"
    return {"marker": "s", "markersize": 3.5, "linestyle": joined, "color": canvas.ORANGE, "zorder": 3}


@computing()
def residuals(
    fit: Fitted, by: str | None = None, *, kind: str | None = None, bins: int = 20, ax: "Axes | None" = None
) -> Axes:
    """Draw residuals against the fitted values or a column, with their means in groups.

    Args:
        fit: A fit with its rows.
        by: Any column of the fit's data; by default the fitted values.
        kind: `quantile`, `pearson` or `deviance`. The last two are divided by the root of the dispersion.
            The default is `quantile` if the family has a distribution, and else `pearson`.
        bins: The most groups.
        ax: The axes to draw on; by default those of a new figure.
    """
    ax, found, x, y = _against(fit, by, kind, bins, ax)
    dots = _scatter(ax, x, y)
    ax.axhline(0, **canvas.REFERENCE)
    means = ax.errorbar(
        found.centers, found.means[0], cutoff(0.05) / np.sqrt(found.weights), **_mean_style(found)
    )
    canvas.legend(ax, [(dots, "Rows"), (means, "Group mean, 95% range")])
    return ax


@computing()
def spread(fit: Fitted, by: str | None = None, *, bins: int = 20, ax: "Axes | None" = None) -> Axes:
    """Draw a scale-location plot. If the variance function is right, the root mean square stays near 1."""
    ax, found, x, y = _against(fit, by, "pearson", bins, ax)
    dots = _scatter(ax, x, np.abs(y))
    ax.axhline(1, **canvas.REFERENCE)
    (line,) = ax.plot(found.centers, np.sqrt(found.means[1]), **_mean_style(found))
    ax.set_yscale("function", functions=(lambda size: np.sqrt(np.maximum(size, 0)), np.square))
    top = 1.1 * max(np.abs(y).max(), 1)
    ticks = [
        tick for tick in (0, 0.25, 1, 2, 4, 8, 16, 32, 64, 128, 256) if not tick or top / 200 < tick < top
    ]
    ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set(ylim=(0, top), ylabel="Size of Pearson residual")
    canvas.legend(ax, [(dots, "Rows"), (line, "Root mean square")])
    return ax


class Influential(NamedTuple):
    """A row, by its position in the data."""

    position: int
    hat: float
    residual: float
    cooks: float


def _influence_sums(values: Values, top: int, block: Block) -> tuple[Top, Top, Top]:
    hat, cooks, residual = values(block)[:3]
    table = np.array([block.positions, hat, residual, cooks])
    points = Points(
        (), rowwise.observations(block) * np.isfinite(table).all(axis=0), table, block.positions
    ).usable()
    table = points.values
    return Top.of(table[3], table, top), Top.of(table[1], table, _EXTREMES), sample(points, table, _DOTS)


def _influence(model: Model, top: int) -> tuple[list[Influential], Floats]:
    """The rows with the largest Cook's distances, and a table of dots with the same fields."""
    tops = model.problem.matrix.source.sum(partial(_influence_sums, influence.influence_function(model), top))
    if not len(tops[0].scores):
        raise IwlsError("No row has a residual to judge its influence by: the model fits them all exactly.")
    rows = [Influential(int(position), *rest) for position, *rest in tops[0].ranked.T.tolist()]
    return rows, np.unique(np.hstack([top.values for top in tops]), axis=1)


def influential_rows(model: Model, top: int) -> list[Influential]:
    return _influence(model, top)[0]


@computing()
def leverage(fit: Fitted, *, top: int = 3, ax: "Axes | None" = None) -> Axes:
    """Draw standardized residuals against leverage.

    The `top` rows by Cook's distance are marked with their position in the data, counted from 0.
    """
    rows, (_, hat, residual, _) = _influence(model_of(fit), whole("top", top))
    ax = canvas.open_axes(ax, "Leverage", "Standardized deviance residual")
    dots = _scatter(ax, hat, residual)
    ax.axhline(0, **canvas.REFERENCE)
    x, y = [row.hat for row in rows], [row.residual for row in rows]
    (marked,) = ax.plot(x, y, "D", color=canvas.ORANGE, mfc="none", markersize=7)
    for rank, row in enumerate(rows):
        # The labels take turns on three sides, since influential rows tend to lie together.
        offset, ha, va = (
            ((0, 6), "center", "bottom"),
            ((7, 0), "left", "center"),
            ((0, -7), "center", "top"),
        )[rank % 3]
        ax.annotate(
            str(row.position),
            (row.hat, row.residual),
            offset,
            textcoords="offset points",
            ha=ha,
            va=va,
            size="small",
        )
    ax.margins(0.12)
    ax.set_xlim(left=0)
    ax.locator_params(axis="x", nbins=5)
    canvas.legend(ax, [(dots, "Rows"), (marked, f"Largest Cook's distances, up to {rows[0].cooks:.2g}")])
    return ax

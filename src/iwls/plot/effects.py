"""The effect plot: predictions along one variable, beside the observed means."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from iwls.basics import Floats
from iwls.design.block import Block
from iwls.design.levels import as_factor, label_text
from iwls.engine.parts import Parts
from iwls.engine.threads import computing
from iwls.errors import IwlsError, flag, whole
from iwls.fitted import Fitted, model_of
from iwls.formula import columns_of
from iwls.inference.effects import regressors, scenarios
from iwls.inference.effects.grid import adjusted_predictions
from iwls.model import Model
from iwls.plot import canvas
from iwls.plot.binning import Binned, Points, binned
from iwls.plot.canvas import Axes
from iwls.plot.rows import Outcomes, fit_points, has_exposure, holds_dates, outcome_name

_POINTS, _STEP_POINTS = 30, 120
_MOST_LEVELS = 20


class _Axis(NamedTuple):
    """The values at which one variable is drawn."""

    name: str
    values: list[Any]
    discrete: bool
    total: int
    """How many levels a discrete variable has, drawn or not."""
    dated: bool

    @property
    def labels(self) -> list[str]:
        if self.dated:
            return canvas.dates(self.values)
        return [label_text(value) if self.discrete else canvas.number(value) for value in self.values]


@computing()
def effect(
    fit: Fitted,
    variable: str,
    by: str | None = None,
    *,
    observed: bool = True,
    average: bool = True,
    bins: int = 10,
    alpha: float = 0.05,
    ax: "Axes | None" = None,
) -> Axes:
    """Draw the predicted mean along a variable, with confidence bands and the observed means.

    With the log link and an offset or exposure, both are per unit of exposure. Of a factor with
    many levels, the commonest are drawn.

    Args:
        fit: A fit with its rows.
        variable: A data column that the model reads.
        by: Another, for a curve at each of its levels, or at a low, a middle and a high value.
        observed: Whether to mark the observed means, which are not adjusted for the other variables.
        average: Average over the other variables' rows; or else hold them at typical values.
        bins: The most groups of a number for the observed means.
        alpha: Bands have level 1 - `alpha`.
        ax: The axes to draw on; by default those of a new figure.
    """
    model, observed, average = model_of(fit), flag("observed", observed), flag("average", average)
    known = columns_of(*model.design.formula.variables)
    names = [regressors.regressor(name, known) for name in ([variable] if by is None else [variable, by])]
    if by == variable:
        raise IwlsError(f"by must name another variable than {variable}.")
    profiles = regressors.profiles(model, names)
    discrete = [profiles[name].levels is not None for name in names]
    points = fit_points(model, Outcomes(model.at, has_exposure(model)), names).map(
        partial(_as_levels, discrete)
    )
    most = [_MOST_LEVELS if discrete[0] else whole("bins", bins)]
    most += [len(canvas.STYLES) if levels else 3 for levels in discrete[1:]]
    found = binned(points, most, names)
    axes = [
        _axis(model, profiles[name], points, found, names, position) for position, name in enumerate(names)
    ]
    curves = _curves(model, axes, alpha, average)
    ax = canvas.open_axes(ax, variable, outcome_name(model, rate=True))
    _draw(ax, axes, curves, found if observed else None)
    for axis, lead in zip(axes, (" (", "\n(curves for "), strict=False):
        if axis.total > len(axis.values):
            ax.set_xlabel(
                f"{ax.get_xlabel()}{lead}the commonest {len(axis.values)} of {axis.total:,} levels)"
            )
    return ax


def _as_levels(discrete: list[bool], points: Points) -> Points:
    pairs = zip(points.keys, discrete, strict=True)
    return points._replace(keys=tuple(as_factor(key) if levels else key for key, levels in pairs))


def _is_stepped(model: Model, name: str) -> bool:
    design = model.design
    return any(
        design.variables[expr.key].levels and name in columns_of(expr) for expr in design.formula.variables
    )


def _axis(
    model: Model,
    profile: regressors.Profile,
    points: Parts[Points],
    found: Binned,
    names: list[str],
    position: int,
) -> _Axis:
    name, groups = names[position], found.groups[position]
    dated = holds_dates(model, name)
    if groups.levels is not None:
        return _Axis(name, list(groups.levels), True, len(profile.levels or ()), dated)
    if position:
        swapped = points.map(lambda part: part._replace(keys=part.keys[1:]))
        centers = binned(swapped, [groups.low], [name]).centers
        values = [regressors.usable(model, name, np.array([center]))[0] for center in centers]
        return _Axis(name, values, False, 0, dated)
    # The groups' ends add detail where a skewed variable has most of its rows.
    even = np.linspace(groups.low[0], groups.high[-1], _STEP_POINTS if _is_stepped(model, name) else _POINTS)
    return _Axis(name, regressors.usable(model, name, np.union1d(even, groups.low)).tolist(), False, 0, dated)


def _curves(model: Model, axes: list[_Axis], alpha: float, average: bool) -> Floats:
    """The estimate and the two ends of its interval, by curve and by value."""
    grid, exposure = _with_exposure(model, {axis.name: axis.values for axis in axes[::-1]}, average)
    table = adjusted_predictions(model, grid, "mean", alpha, average)
    curves = table[["estimate", "conf_low", "conf_high"]].to_numpy().T / exposure
    if np.isnan(curves[0]).all():
        raise IwlsError(
            f"The effect of {axes[0].name} is not estimable: the data cannot tell it from that of other "
            "variables. Leave out the aliased or separating terms."
        )
    return curves.reshape(3, -1, len(axes[0].values))


def _with_exposure(model: Model, grid: dict[str, Any], average: bool) -> tuple[dict[str, Any], Any]:
    """The grid to predict on, and what to divide its predictions by to make them rates."""
    if not has_exposure(model):
        return grid, 1.0
    design = model.design
    names = columns_of(*scenarios.offsets(design))
    if average and grid.keys().isdisjoint(names):
        # Each row keeps its exposure, and so counts as much as it does in the observed rates.
        return grid, model.problem.matrix.source.sum(_total_exposure) / model.nobs
    held = regressors.profiles(model, [name for name in names if name not in grid])
    grid = grid | regressors.typical_values(model, held)
    offset = scenarios.offset_of(design, regressors.as_piece(regressors.settings(design, grid, "grid")))
    assert offset is not None
    return grid, np.exp(offset)


def _total_exposure(block: Block) -> float:
    return 0.0 if block.offset is None else block.response.count(np.exp(block.offset))


def _draw(ax: Axes, axes: list[_Axis], curves: Floats, found: Binned | None) -> None:
    along, count, entries = axes[0], curves.shape[1], []
    x = np.arange(len(along.values), dtype=float) if along.discrete else np.array(along.values)
    for index, (estimate, low, high) in enumerate(curves.transpose(1, 0, 2)):
        color, marker, linestyle = canvas.STYLES[index]
        shift = (index - (count - 1) / 2) * 0.6 / count if along.discrete else 0.0
        if along.discrete:
            ax.vlines(x + shift, low, high, color=color, linewidth=1.5)
            (handle,) = ax.plot(x + shift, estimate, marker, color=color, markersize=5, zorder=3)
        else:
            ax.fill_between(x, low, high, color=color, alpha=0.16, linewidth=0)
            (handle,) = ax.plot(x, estimate, color=color, linestyle=linestyle, linewidth=1.8)
        if found is not None:
            centers, means = (
                values.reshape(len(values), -1)[:, index] for values in (found.centers, found.means[0])
            )
            shown = slice(len(x) if along.discrete else None)
            seen = ax.plot(centers[shown] + shift, means[shown], marker, color=color, mfc="none", ms=7)
        # With several curves, the legend also says which observed means belong to each.
        both = found is not None and count > 1 and not along.discrete
        entries.append(((handle, *seen) if both else handle, _curve_name(axes, index)))
    if found is not None:
        entries.append((ax.plot([], [], "o", color=canvas.INK, mfc="none", markersize=7)[0], "Observed"))
    if along.discrete:
        canvas.label_columns(ax, x, along.labels)
        ax.set_xlim(-0.6, len(x) - 0.4)
    elif along.dated:
        canvas.date_axis(ax)
    _tame_bands(ax, curves, found)
    canvas.legend(ax, entries)


def _curve_name(axes: list[_Axis], index: int) -> str:
    if len(axes) == 1:
        return "Model"
    by, value = axes[1], axes[1].values[index]
    text = by.labels[index]
    return text if isinstance(value, str) and len(by.values) > 2 else f"{by.name} = {text}"


def _tame_bands(ax: Axes, curves: Floats, found: Binned | None) -> None:
    """A band that explodes where the data are thin must not flatten everything else."""
    drawn = np.append(curves[0], [] if found is None else found.means[0])
    drawn = drawn[np.isfinite(drawn)]
    if len(drawn) and (reach := 3 * max(np.ptp(drawn), np.abs(drawn).max())):
        low, high = ax.get_ylim()
        if high > drawn.max() + reach:
            ends = np.append(curves[1], drawn)
            ax.set_ylim(max(low, np.nanmin(ends) - 0.05 * reach), drawn.max() + reach)

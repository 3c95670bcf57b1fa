"""Plots of how a model was chosen."""

from typing import TYPE_CHECKING, Any

import numpy as np

from iwls.errors import IwlsError, whole
from iwls.fitted import Fitted
from iwls.plot import canvas
from iwls.plot.canvas import Axes
from iwls.selection.search import Search

if TYPE_CHECKING:
    from iwls.selection.path import PathEstimates
    from iwls.selection.subsets import Subsets
    from iwls.selection.validate import Validation

MOST_ROWS = 30


def _require(given: object, attribute: str, maker: str) -> None:
    if isinstance(given, Fitted) or not hasattr(given, attribute):
        raise IwlsError(f"This plot takes what {maker} returns; got {type(given).__name__}.")


def search_path(chosen: Fitted | Search, *, ax: "Axes | None" = None) -> Axes:
    """Draw the criterion after each move of a stepwise search, given the chosen fit or its `search`."""
    search = chosen.search if isinstance(chosen, Fitted) else chosen
    _require(search, "stages", "step()")
    if search.kind != "stepwise":
        raise IwlsError("A search of best subsets has no path. Draw it with top_models.")
    moves, values = search.path["move"].tolist(), search.path["value"].to_numpy()
    if search.criterion == "p":
        values = search.path["deviance"].to_numpy()
    name = "Deviance" if search.criterion == "p" else search.criterion
    named, steps = len(moves) <= MOST_ROWS, np.arange(len(moves))
    ax = canvas.open_axes(ax, name, "" if named else "Step", len(moves) if named else 0)
    ax.plot(values, steps, "o-" if named else "-", color=canvas.BLUE, markersize=5)
    (last,) = ax.plot(values[-1:], steps[-1:], "*", color=canvas.ORANGE, markersize=14)
    if named:
        canvas.label_rows(ax, moves)
    else:
        ax.invert_yaxis()
    ax.locator_params(axis="x", nbins=5)
    ax.ticklabel_format(axis="x", useOffset=False)
    canvas.legend(ax, [(last, f"Chosen, {name} {values[-1]:.2f}")])
    return ax


def top_models(subsets: "Subsets[Any]", *, top: int = 20, ax: "Axes | None" = None) -> Axes:
    """Draw which terms the best models of `best_subsets` hold: a column for each model, the best first."""
    _require(subsets, "n_fitted", "best_subsets()")
    table = subsets.table.head(whole("top", top))
    terms = list(dict.fromkeys(term for model in table["terms"] for term in model))
    held = np.array([[term in model for model in table["terms"]] for term in terms], bool).reshape(
        -1, len(table)
    )
    order = np.argsort(-(held @ table["weight"].to_numpy()), kind="stable")
    # Of too many terms, those that every model holds tell the least.
    shown = order[np.sort(np.argsort(held[order].all(axis=1), kind="stable")[:MOST_ROWS])]
    ax = canvas.open_axes(ax, f"Models, by {subsets.criterion} above the best", "", len(shown) + 1)
    rows, columns = np.nonzero(held[shown])
    ax.bar(columns, 0.84, 0.88, rows - 0.42, color=canvas.BLUE)
    rows, columns = np.nonzero(~held[shown])
    ax.plot(columns, rows, ".", color=canvas.GREY, markersize=3)
    canvas.label_rows(ax, [terms[row] for row in shown] or ["(no terms)"])
    canvas.label_columns(ax, np.arange(len(table)), [f"{delta:.1f}" for delta in table["delta"]])
    ax.set_xlim(-0.6, len(table) - 0.4)
    ax.spines["left"].set_visible(False)
    if len(shown) < len(terms):
        canvas.note(ax, f"{len(shown)} of {len(terms):,} terms")
    return ax


def inclusion(validation: "Validation[Any]", *, top: int = MOST_ROWS, ax: "Axes | None" = None) -> Axes:
    """Draw how often each term was chosen when `validate` repeated the search on bootstrap samples."""
    _require(validation, "inclusion", "validate()")
    rates = validation.inclusion
    if rates is None or not len(rates):
        raise IwlsError("There are no inclusion rates to draw. Call validate with bootstrap=200, say.")
    shown = rates.sort_values(ascending=False, kind="stable").head(whole("top", top))
    ax = canvas.open_axes(ax, "Share of bootstrap searches that chose the term", "", len(shown))
    bars = ax.barh(np.arange(len(shown)), shown, color=canvas.PALE, edgecolor=canvas.BLUE, linewidth=0.8)
    ax.bar_label(bars, fmt="{:.0%}", padding=3, fontsize="small")
    canvas.label_rows(ax, [str(term) for term in shown.index])
    ax.set(xlim=(0, 1.12), xticks=[0, 0.25, 0.5, 0.75, 1])
    ax.xaxis.set_major_formatter("{x:.0%}")
    if len(shown) < len(rates):
        canvas.note(ax, f"The first {len(shown)} of {len(rates):,}")
    return ax


def penalty_path(path: "PathEstimates", *, top: int = 10, ax: "Axes | None" = None) -> Axes:
    """Draw an elastic net's coefficients as the penalty falls, naming the `top` that end largest."""
    ax, order = _penalty_axes(path, ax, "Coefficient")
    coefs = path.coefs.iloc[order, int(path.design.formula.intercept) :]
    penalties, values = path.penalties[order], coefs.to_numpy()
    ranked = np.argsort(-np.abs(values[-1]), kind="stable")
    named = ranked[: min(whole("top", top), np.count_nonzero(values[-1]), 17)]
    # One line with gaps draws thousands of curves as quickly as one.
    rest = np.vstack([values[:, ranked[len(named) :]], np.full(len(ranked) - len(named), np.nan)])
    ax.plot(
        np.resize(np.append(penalties, np.nan), rest.size), rest.T.ravel(), color=canvas.GREY, linewidth=0.5
    )
    for place, column in enumerate(named):
        color, marker, linestyle = canvas.STYLES[place % len(canvas.STYLES)]
        ax.plot(
            penalties, values[:, column], color=color, ls=linestyle, marker=marker if len(order) < 12 else ""
        )
    canvas.label_ends(ax, penalties[-1], values[-1, named], coefs.columns[named].tolist())
    return ax


def penalty_cv(path: "PathEstimates", *, ax: "Axes | None" = None) -> Axes:
    """Draw an elastic net's cross-validated deviance, with a band of one standard error."""
    if getattr(path, "cv", True) is None:
        raise IwlsError("This path was not cross-validated. Call elastic_net with folds=10.")
    ax, order = _penalty_axes(path, ax, "Held-out mean deviance")
    assert path.cv is not None
    deviance, error = path.cv[["deviance", "std_error"]].to_numpy()[order].T
    ax.fill_between(path.penalties[order], deviance - error, deviance + error, color=canvas.PALE, linewidth=0)
    ax.plot(path.penalties[order], deviance, ".-", color=canvas.BLUE, markersize=4)
    return ax


def _penalty_axes(path: "PathEstimates", ax: "Axes | None", ylabel: str) -> tuple[Axes, Any]:
    """Axes on which the penalty falls to the right, and the path's rows in that order."""
    _require(path, "penalties", "elastic_net()")
    ax, penalties = canvas.open_axes(ax, "Penalty", ylabel), path.penalties
    if penalties.min() > 0:
        canvas.ratio_axis(ax, penalties.min() / 1.1, penalties.max() * 1.1)
    elif penalties.any():
        ax.set_xscale("symlog", linthresh=penalties[penalties > 0].min())
    ax.invert_xaxis()
    if path.cv is not None:
        chosen = (
            (path.penalty_1se, ":", "Within one standard error"),
            (path.penalty_min, "--", "Least deviance"),
        )
        lines = [(ax.axvline(at, color=canvas.INK, linewidth=0.8, ls=ls), label) for at, ls, label in chosen]
        canvas.legend(ax, lines)
    return ax, np.argsort(-penalties, kind="stable")

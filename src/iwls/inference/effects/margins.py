"""Average marginal effects: slopes and contrasts of the mean, by data column, with delta-method errors."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.data.columns import Factor, Label, Piece
from iwls.design.levels import Tally, as_factor, label_text, tally
from iwls.engine.parts import add
from iwls.errors import IwlsError, listing, warn
from iwls.formula import Call, Expr, Name, columns_of, resolve_column
from iwls.inference.effects.derivatives import has_slope
from iwls.inference.effects.regressors import (
    Profile,
    Used,
    as_names,
    as_piece,
    held_at,
    labelled,
    profiles,
    regressor,
    settings,
    used_rows,
    with_dates,
)
from iwls.inference.effects.scenarios import Scenarios, State, Terms, delta_errors, mean_slope, offsets
from iwls.inference.effects.slopes import Slope
from iwls.inference.wald import cutoff, p_values
from iwls.model import Model
from iwls.solver.algebra import Covariance

_MOST_GROUPS = 5_000

Key = tuple[Label | None, ...]


class Effect(NamedTuple):
    """Some rows of the table, and what computes them."""

    variable: str
    contrasts: list[str]
    compute: Slope | Scenarios


def margins(model: Model, variables: Any, by: Any, at: Any, alpha: float) -> pd.DataFrame:
    design, source, reach = model.design, model.sample.request.source, cutoff(alpha, model.test_df)
    known = columns_of(*(expr for term in design.formula.terms for expr in term.variables))
    known = tuple(name for name in columns_of(*design.formula.variables) if name in known)
    names = (
        known if variables is None else [regressor(name, known) for name in as_names(variables, "variables")]
    )
    groups = [] if by is None else [resolve_column(name, source.names, "by") for name in as_names(by, "by")]
    given = settings(design, {} if at is None else at, "at")
    if both := [name for name in groups if name in given.columns]:
        raise IwlsError(
            f"{both[0]} is in both by and at. Either group the rows by it, or set it in all of them."
        )
    found = (
        effect
        for name, profile in profiles(model, names).items()
        for effect in _effects(model, name, profile)
    )
    effects = list({effect.variable: effect for effect in found}.values())
    averager = _Averager(model, [effect.compute for effect in effects], groups, as_piece(given))
    sums, orders = used_rows(model, groups).sum(averager.sums)
    cells = [(key, row) for key in _in_order(list(sums), orders) for row in range(len(given))]
    labels, places, numbers = [], [], [np.empty((2, 0))]
    for position, effect in enumerate(effects):
        for place, (key, row) in enumerate(cells):
            count, totals = sums[key]
            numbers.append(averager.estimates(effect.compute, totals[row][position], count, model.covariance))
            labels += [(effect.variable, contrast) for contrast in effect.contrasts]
            places += [place] * len(effect.contrasts)
    where = with_dates(model, pd.DataFrame([key for key, _ in cells], columns=groups), groups)
    where = labelled(where, given.take([row for _, row in cells])).take(places)
    table = pd.DataFrame(labels, columns=["variable", "contrast"])
    table = labelled(where, pd.concat([table, _tests(model, np.hstack(numbers), reach)], axis=1))
    _explain(table)
    return table[["variable", "contrast", *table.columns.drop(["variable", "contrast"])]]


def _tests(model: Model, numbers: Floats, reach: float) -> pd.DataFrame:
    estimate, error = numbers[0], np.where(np.isfinite(numbers[0]), numbers[1], np.nan)
    if model.solution.limit is not None or model.solution.edge_rows:
        # An effect that rests wholly on rows at a limit is not known exactly, though its gradient vanishes.
        error[error == 0] = np.nan
    statistic = estimate / error
    return pd.DataFrame(
        {
            "estimate": estimate,
            "std_error": error,
            "statistic": statistic,
            "p_value": p_values(statistic, model.test_df),
            "conf_low": estimate - reach * error,
            "conf_high": estimate + reach * error,
        }
    )


def _explain(table: pd.DataFrame) -> None:
    if len(names := table["variable"][np.isinf(table["estimate"])].unique()):
        warn(
            f"The average effect of {listing(names)} is infinite, because it is in some rows, as the "
            "slope of sqrt(x) is at 0. Ask for it at other values with at=, or compare adjusted_predictions."
        )
    if len(names := table["variable"][table["estimate"].isna()].unique()):
        warn(
            f"Some effects of {listing(names)} are NaN: the fit leaves them open in some rows, as with "
            "aliased or infinite coefficients or an empty cell of an interaction. Use by= or a simpler model."
        )


def _effects(model: Model, name: str, profile: Profile) -> Iterator[Effect]:
    design, link = model.design, model.family.link
    uses = [expr for expr in design.formula.variables if name in columns_of(expr)]
    factors = [expr for expr in uses if design.variables[expr.key].levels is not None]
    alone = len(uses) == 1 and name not in columns_of(*offsets(design))
    if alone and factors and _only_relabels(uses[0]):
        yield _levels_of(model, name, uses[0])
    elif (levels := profile.levels) is not None and (len(levels) > 1 or not profile.numeric):
        setting = as_piece(pd.DataFrame({name: list(levels)}))
        yield Effect(name, _contrasts(levels), Scenarios.of(model, link, setting))
    elif any(has_slope(expr, name) for expr in uses if expr not in factors):
        yield Effect(name, ["dY/dX"], Slope(model, name))
    elif factors:
        # The column acts only by jumps, so its slope would say nothing.
        yield from (_levels_of(model, expr.text, expr) for expr in factors)
    else:
        warn(
            f"{name} acts only by jumps, in {listing(expr.text for expr in uses)}, so its slope "
            "between them is zero. To see the jumps, use adjusted_predictions."
        )
        yield Effect(name, ["dY/dX"], Slope(model, name))


def _only_relabels(expr: Expr) -> bool:
    while isinstance(expr, Call) and expr.function in ("factor", "relevel", "cut"):
        expr = expr.args[0]
    return isinstance(expr, Name)


def _levels_of(model: Model, name: str, expr: Expr) -> Effect:
    levels = model.design.variables[expr.key].levels
    assert levels is not None
    fixed = {expr.key: Factor(np.arange(len(levels)), levels, "declared")}
    return Effect(name, _contrasts(levels), Scenarios(model, model.family.link, fixed, len(levels)))


def _contrasts(levels: Sequence[Label]) -> list[str]:
    return [f"{label_text(level)} - {label_text(levels[0])}" for level in levels[1:]]


class _Averager:
    """The pass: for each group, its count and, by setting and effect, the sums."""

    def __init__(
        self, model: Model, effects: list[Slope | Scenarios], groups: list[str], given: Piece
    ) -> None:
        self.design, self.link = model.design, model.family.link
        self.effects, self.groups, self.given = effects, groups, given
        self.base = Terms(model, model.design.coded, model.sample.size)
        self.predictor = model.solution.predictor(self.base.layout.columns)

    def sums(self, used: Used) -> tuple[dict[Key, Any], tuple[Any, ...]]:
        factors = [as_factor(used.piece.columns[name]) for name in self.groups]
        sums: dict[Key, Any] = {}
        for key, group in _split(used, factors, self.groups):
            for part in group.batches(self.base.layout.block_rows):
                pieces = (held_at(part.piece, self.given, row) for row in range(self.given.size))
                totals = tuple(self._totals(State.of(self.design, piece), part.counts) for piece in pieces)
                sums[key] = add(sums.get(key), (float(part.counts.sum()), totals))
        return sums, tuple(tally(factor) for factor in factors)

    def estimates(
        self, effect: Slope | Scenarios, total: Any, count: float, covariance: Covariance
    ) -> Floats:
        """From an effect's sums in one group and setting, a row of estimates and a row of their errors."""
        if isinstance(effect, Scenarios):
            return np.array(effect.averages(total / count, covariance, contrast=True))
        slope, stored, own = total
        gradient = (self.base.layout.columns.fold(stored) + own) / count
        return np.array([[slope / count], [delta_errors(covariance, gradient)]])

    def _totals(self, state: State, counts: Floats) -> tuple[Any, ...]:
        if any(isinstance(effect, Slope) for effect in self.effects):
            block = self.base.block(state.values, state.piece.size, state.offset)
            eta = self.predictor(block)
            first = mean_slope(self.link, eta) * counts
            second = np.where(first == 0, 0.0, first * self.link.bend(eta))
        return tuple(
            effect.sums(state, block, first, second)
            if isinstance(effect, Slope)
            else effect.sums(state, counts)
            for effect in self.effects
        )


def _split(used: Used, factors: list[Factor], names: list[str]) -> Iterator[tuple[Key, Used]]:
    """The rows of each group. Those with a missing value form a group too."""
    if not factors:
        yield (), used
        return
    codes = np.array([factor.codes for factor in factors])
    order = np.lexsort(codes)
    starts = np.flatnonzero(np.diff(codes[:, order]).any(axis=0)) + 1
    if len(starts) >= _MOST_GROUPS:
        raise IwlsError(
            f"Grouping by {listing(names)} makes over {_MOST_GROUPS:,} groups. "
            "Band the column first, or give some of its values with at=."
        )
    for rows in np.split(order, starts) if len(order) else ():
        pairs = zip(factors, codes[:, rows[0]], strict=True)
        yield tuple(None if code < 0 else factor.levels[code] for factor, code in pairs), used.take(rows)


def _in_order(keys: list[Key], tallies: Sequence[Tally]) -> list[Key]:
    ranks = [{level: rank for rank, level in enumerate(found.levels(""))} for found in tallies]
    return sorted(
        keys,
        key=lambda key: [math.inf if at is None else rank[at] for rank, at in zip(ranks, key, strict=True)],
    )

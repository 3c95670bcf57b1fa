"""What needs the response's whole distribution: quantile residuals, prediction intervals and simulation."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from iwls.basics import Floats, Ints, Mask
from iwls.data.columns import Piece, Source
from iwls.data.sources import open_source
from iwls.design.block import Block
from iwls.design.columns import ColumnMap
from iwls.design.encode import Encoder
from iwls.design.evaluate import numbers
from iwls.design.response import refuse, response_parts
from iwls.design.values import Learned
from iwls.engine.parts import Parts
from iwls.errors import IwlsError
from iwls.families import Family
from iwls.families.distributions import Distribution
from iwls.families.rows import Response, Rows
from iwls.formula import Expr, Name, columns_of
from iwls.inference.chance import row_uniforms, stream_key
from iwls.inference.predict import in_place, new_row_table, open_new_data, prediction_layout, with_role
from iwls.inference.rowwise import deviance_residuals, row_table
from iwls.inference.wald import cutoff
from iwls.model import Model
from iwls.solver.algebra import quadratic_form

INTERVAL_COLUMNS = ("estimate", "pred_low", "pred_high")

_RESIDUALS, _DRAWS = 201, 202
"""Labels that keep these random streams apart from each other, and from those of resampling."""
_FARTHEST = 37.0
"""The normal score beyond which a tail probability underflows."""


class Law(NamedTuple):
    """A fit's distribution of the response, given the mean."""

    family: Family
    scale: float
    weighted: bool
    """False for whole counts, whose prior weights multiply the likelihood but leave each row a count."""

    @staticmethod
    def of(model: Model, purpose: str) -> "Law":
        family = model.family
        if not family.has_distribution:
            raise IwlsError(
                f"{purpose} the response's distribution, but this {family.name} family gives only a mean "
                "and a variance. Use a family such as negative_binomial, poisson or binomial; a family of "
                "your own can define a `distribution` method."
            )
        if not model.scale > 0:
            raise IwlsError(
                f"{purpose} the dispersion, but the model fits every row exactly. Use fewer terms."
            )
        rates = any(finding.topic == "non-integer counts" for finding in model.findings)
        return Law(family, model.scale, rates or family.proportion or not family.discrete)

    def weights(self, response: Response) -> Floats:
        prior = response.prior
        own = prior if response.trials is None else response.trials
        return np.where(prior > 0, own if self.weighted else 1.0, 0.0)

    def at(self, mean: Floats, weights: Floats) -> tuple[Mask, Distribution]:
        """The rows whose response can vary, and its distribution in them."""
        support = self.family.support
        varies = (mean > support.low) & (mean < support.high) & (weights > 0)
        return varies, self.family.distribution(mean[varies], weights[varies], self.scale)

    def certain(self, mean: Floats, weights: Floats) -> Floats:
        """The response where the mean is at an end of its range; elsewhere NaN."""
        support = self.family.support
        return np.where(((mean == support.low) | (mean == support.high)) & (weights > 0), mean, np.nan)

    def quantile(self, mean: Floats, weights: Floats, scores: Floats) -> Floats:
        """At the levels of these normal scores."""
        weights = np.where(np.isnan(scores), 0, weights)
        found, (varies, distribution) = self.certain(mean, weights), self.at(mean, weights)
        found[varies] = distribution.quantile(np.clip(ndtr(scores[varies]), 1e-300, 1 - 1e-16))
        return found


def quantile_residuals(model: Model, seed: int = 0) -> Callable[[Block], Floats]:
    """A function for a block's randomized quantile residuals. Rows of zero weight get 0."""
    return partial(
        _residuals, Law.of(model, "Quantile residuals need"), model.at, stream_key(seed, _RESIDUALS)
    )


def quantile_residual_values(model: Model, seed: int) -> "pd.Series[float]":
    return row_table(model, ["resid_quantile"], quantile_residuals(model, seed))["resid_quantile"]


def _residuals(law: Law, at: Callable[[Block], Rows], key: int, block: Block) -> Floats:
    rows, weights = at(block), law.weights(block.response)
    shares = row_uniforms(block.positions, key)
    varies, distribution = law.at(rows.mean, weights)
    found = np.where(weights > 0, ndtri(shares), 0)
    y, shares = rows.y[varies], shares[varies]
    tails, before = np.array(distribution.tails(y)), distribution.before(y)
    if before is not y:
        earlier = np.where(before < y, distribution.tails(np.where(before < y, before, -np.inf)), tails)
        tails = shares * tails + (1 - shares) * earlier
    found[varies] = np.where(tails[0] < tails[1], ndtri(tails[0]), -ndtri(tails[1]))
    # So far out, the signed root of the deviance agrees with the normal score to a fraction of a percent.
    if (lost := np.abs(found) > _FARTHEST).any():
        sizes = np.abs(deviance_residuals(rows)) * np.sqrt(weights / block.response.prior / law.scale)
        found[lost] = np.copysign(np.maximum(sizes, _FARTHEST), found)[lost]
    return found


def expected_frequencies(model: Model, edges: Floats) -> Callable[[Block], Floats]:
    """A function for a block's observed and expected numbers of responses in bins, as two rows.

    The bins end at, and include, each of the rising `edges`; a last one holds the rest. Binomial
    responses are counted as events.
    """
    return partial(
        _frequencies, Law.of(model, "Expected frequencies need"), model.at, np.asarray(edges, float)
    )


def _frequencies(law: Law, at: Callable[[Block], Rows], edges: Floats, block: Block) -> Floats:
    response, mean = block.response, at(block).mean
    weights = law.weights(response)
    counts = (weights > 0) * (1.0 if response.counts is None else response.counts)
    units = weights if law.family.discrete else np.ones(len(block))
    values = np.rint(response.y * units) if law.family.discrete else response.y
    bins, (varies, distribution) = np.searchsorted(edges, values), law.at(mean, weights)
    below = [counts[varies] @ distribution.cdf(edge / units[varies]) for edge in edges]
    expected = np.diff(np.array([0, *below, counts[varies].sum()]))
    observed, certain = (np.bincount(bins, part, len(edges) + 1) for part in (counts, counts * ~varies))
    return np.array([observed, expected + certain])


class _Weights(NamedTuple):
    """How to find new rows' weights: a number, times the sum of some columns if there are any."""

    number: float
    exprs: tuple[Expr, ...]
    learned: Learned

    def of(self, piece: Piece) -> Floats:
        parts = [numbers(expr, piece, self.learned) for expr in self.exprs]
        for expr, part in zip(self.exprs, parts, strict=True):
            refuse(
                expr.text,
                part,
                (part < 0) | np.isinf(part),
                "weights and trials are finite and not negative.",
            )
        return self.number * (np.sum(parts, axis=0) if parts else np.ones(piece.size))


def _open_weighted(
    model: Model, law: Law, data: Any, weights: Any, given: Mapping[str, Any]
) -> tuple[Source, Parts[Piece], _Weights]:
    """New rows, whose weights or trials are the given ones, or else in the columns that the fit used."""
    design, number = model.design, 1.0
    source = model.sample.request.source if data is None else open_source(data, design.predictors)
    exprs: tuple[Expr, ...] = ()
    if weights is not None and not law.weighted:
        raise IwlsError(
            "A count has no weight or trials. For a longer period or larger unit, use an exposure."
        )
    if isinstance(weights, Real):
        if not 0 < float(weights) < math.inf:
            raise IwlsError(f"weights must be positive and finite, not {weights!r}.")
        number = float(weights)
    elif weights is not None:
        source, name = with_role(source, "weights", weights)
        exprs = (Name(name),)
    elif len(response_parts(design.formula)) == 2:
        exprs = response_parts(design.formula)
    elif design.roles.weights is not None and law.weighted:
        exprs = (Name(design.roles.weights),)
    if weights is None and data is not None and not set(columns_of(*exprs)) <= set(source.names):
        kind = "number of trials" if law.family.proportion else "weight"
        raise IwlsError(
            f"A new response's spread depends on its {kind}, which the new rows lack. Give weights= a "
            "column's name, an array or a number."
        )
    # An offset is read like a predictor, so listing columns as offsets brings them along as they are.
    own = {role: getattr(design.roles, role) for role in given if data is None and given[role] is None}
    brought = (*design.formula.offsets, *exprs, *(Name(name) for name in own.values() if name is not None))
    roles = design.roles._replace(weights=None, **dict.fromkeys(own))
    reading = replace(design, formula=replace(design.formula, offsets=brought), roles=roles)
    opened = open_new_data(replace(model, design=reading), source, {**given, "weights": None})
    return *opened, _Weights(number, exprs, design.learned)


def _new_rows(
    model: Model,
    law: Law,
    rows: tuple[Any, Any, Mapping[str, Any]],
    names: Sequence[str],
    make: Callable[[ColumnMap], Callable[[Floats, Ints, Block], Floats]],
) -> pd.DataFrame:
    """`make` takes the layout's columns, and gives a function of a block with its weights and positions."""
    source, pieces, weights = _open_weighted(model, law, *rows)
    layout = prediction_layout(model, source)
    encoder, compute, width = Encoder(model.design, layout, model.family), make(layout.columns), len(names)

    def values(piece: Piece) -> Floats:
        own = weights.of(piece)

        def of_block(block: Block) -> Floats:
            return compute(own[block.positions], block.positions + piece.start, block)

        return in_place(encoder, width, of_block)(piece)

    return new_row_table(source, pieces, names, values)


def prediction_intervals(
    model: Model, data: Any, alpha: float, weights: Any, given: Mapping[str, Any]
) -> pd.DataFrame:
    law, reach = Law.of(model, "Prediction intervals need"), cutoff(alpha, model.test_df)

    def make(columns: ColumnMap) -> Callable[[Floats, Ints, Block], Floats]:
        eta, variance = model.solution.predictor(columns), quadratic_form(model.covariance, columns)
        return lambda weights, _, block: _interval(law, reach, eta(block), np.sqrt(variance(block)), weights)

    return _new_rows(model, law, (data, weights, given), INTERVAL_COLUMNS, make)


def _interval(law: Law, reach: float, eta: Floats, error: Floats, weights: Floats) -> Floats:
    """Each end lies `reach` standard units away, shared between the mean's error and the response's noise.

    They share in proportion to their variances, which is exact for least squares. An end is never
    nearer than with a known mean.
    """
    family, link = law.family, law.family.link
    mean, error = link.inverse(eta), np.where(np.isfinite(eta), error, np.nan)
    slope, noise = link.slope(eta), np.sqrt(law.scale * family.variance(mean) / weights)
    angle, ends = np.arctan2(np.abs(slope) * error, noise), []
    for side, outer in ((-1, np.minimum), (1, np.maximum)):
        moved = eta + side * np.sign(slope) * reach * error * np.sin(angle)
        shared = law.quantile(
            link.inverse(np.clip(moved, *family.eta_range)), weights, side * reach * np.cos(angle)
        )
        ends.append(outer(shared, law.quantile(mean, weights, np.full(len(eta), side * reach))))
    return np.array([mean, *ends])


def simulate(
    model: Model, count: int, data: Any, seed: int, weights: Any, given: Mapping[str, Any]
) -> pd.DataFrame:
    if not (isinstance(count, Integral) and count >= 1):
        raise IwlsError(f"n must be a whole number of 1 or more, not {count!r}. New rows go in data=.")
    law = Law.of(model, "Simulation needs")
    keys = [stream_key(seed, _DRAWS, column) for column in range(count)]

    def make(columns: ColumnMap) -> Callable[[Floats, Ints, Block], Floats]:
        return partial(_draws, law, model.solution.predictor(columns), keys)

    return _new_rows(model, law, (data, weights, given), [f"sim_{k + 1}" for k in range(count)], make)


def _draws(
    law: Law, eta: Callable[[Block], Floats], keys: list[int], weights: Floats, positions: Ints, block: Block
) -> Floats:
    mean = law.family.link.inverse(eta(block))
    found = np.tile(law.certain(mean, weights), (len(keys), 1))
    # On few rows, many columns are drawn at once.
    batch = max(50_000 // max(len(block), 1), 1)
    for start in range(0, len(keys), batch):
        some = keys[start : start + batch]
        varies, distribution = law.at(np.tile(mean, len(some)), np.tile(weights, len(some)))
        uniforms = partial(_uniforms, positions, some, varies, itertools.count())
        found[start : start + batch].reshape(-1)[varies] = distribution.draw(uniforms)
    return found


def _uniforms(positions: Ints, keys: list[int], varies: Mask, calls: Iterator[int]) -> Floats:
    # Later calls read each column's stream far beyond any row.
    places = positions + (next(calls) << 48)
    return np.concatenate([row_uniforms(places, key) for key in keys])[varies]

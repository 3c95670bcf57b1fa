"""Comparing fits, after making sure that they share their rows and are nested."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.data.columns import Piece, Source
from iwls.design.block import Block, join
from iwls.design.encode import Encoder
from iwls.errors import IwlsError
from iwls.families import Gaussian
from iwls.families.rows import Response
from iwls.formula import Name
from iwls.inference.significance.deviance_tests import Noise, judge, require_maximum
from iwls.inference.significance.geometry import unweighted_covariance
from iwls.model import Model
from iwls.solver.matrix import used
from iwls.solver.problem import Problem
from iwls.solver.solve import solve


def compare(models: Sequence[Model]) -> pd.DataFrame:
    """Test each model against the one before it. An estimated dispersion is the largest model's."""
    for model in models:
        require_maximum(model, "anova")
    for pair in itertools.pairwise(models):
        small, large = sorted(pair, key=lambda model: model.solution.rank)
        _require_alike(small, large)
        _require_nested(small, large)
    largest = max(models, key=lambda model: model.solution.rank)
    df_resid = np.array([round(model.df_resid) for model in models])
    deviances = np.array([model.solution.deviance for model in models])
    misfit, noise = deviances, Noise(largest.scale, largest.test_df)
    if largest.family.shape_estimated:
        misfit, noise = np.array([-2 * model.llf for model in models]), Noise()
    change = np.diff(df_resid, prepend=np.nan)
    df, fall = np.abs(change), np.maximum(np.sign(change) * np.diff(misfit, prepend=np.nan), 0)
    columns = {"df_resid": df_resid, "resid_deviance": deviances, "df": df, "deviance": fall}
    labels = pd.Index([model.design.formula.text for model in models], name="model")
    return pd.DataFrame(columns | judge(fall, df, noise), labels)


def _require_alike(small: Model, large: Model) -> None:
    (one, other), nobs = map(_kind, (small, large)), (small.nobs, large.nobs)
    if one != other:
        counts = {small.family.name, large.family.name} == {"poisson", "negative_binomial"}
        raise IwlsError(
            f"The fits differ in family, link or method: {one}, and {other}. Refit them alike, or "
            + ("call dispersion_test() on the negative binomial fit." if counts else "compare their AIC.")
        )
    if nobs[0] != nobs[1]:
        raise IwlsError(
            f"The fits use different rows: {nobs[0]:,.0f} and {nobs[1]:,.0f} observations. Fit both to "
            "the rows that are complete for the larger model, with the same weights."
        )


def _kind(model: Model) -> str:
    family = model.family
    shape = f", {family.shape_name} {'estimated' if family.shape_estimated else family.shape}"
    return f"{family.name} ({family.link.name} link{shape if family.shape_name else ''}, {model.method})"


class _Probe(NamedTuple):
    """One irregular linear predictor of a model. A model that can match it can match all the others."""

    encoder: Encoder
    stored: Floats

    @staticmethod
    def of(model: Model) -> "_Probe":
        matrix = model.problem.matrix
        covariance = unweighted_covariance(matrix).times(model.problem.totals.rows)
        size = len(covariance.whiten(model.solution.coef))
        coef = covariance.colour(np.random.default_rng(0).standard_normal(size))
        return _Probe(Encoder(model.design, matrix.layout, model.family), matrix.layout.columns.expand(coef))

    def requiring(self, columns: Sequence[str]) -> "_Probe":
        """The probe for only those rows that also have these columns."""
        old = self.encoder
        design = replace(old.design, required=(*old.design.required, *map(Name, columns)))
        return self._replace(encoder=Encoder(design, old.layout, old.family))

    def signature(self, block: Block) -> Floats:
        """Sums that tell one set of rows from another, in whatever order."""
        values = np.array([np.ones(len(block)), block.eta(self.stored), block.response.y])
        return np.asarray(block.response.weigh(values) @ values.T)

    def signature_in(self, piece: Piece) -> Floats:
        return np.asarray(sum(map(self.signature, self.encoder.for_fitting(piece))))


def _require_nested(small: Model, large: Model) -> None:
    """Regress a linear predictor of the small model on the large one's columns: nothing may be left."""
    source, inner, outer = _on_one_table(small, large)
    columns = tuple(dict.fromkeys(small.design.columns + large.design.columns))
    blocks = source.pieces(columns).store(partial(_regression, inner, outer.encoder))
    problem = Problem.of(blocks, outer.encoder.layout, Gaussian())
    left = solve(problem).deviance if large.design.names else problem.evaluate(np.empty(0)).deviance
    if (
        left / problem.totals.weight
        > 1e-10 + 1e-20 * (problem.totals.weighted_size / problem.totals.weight) ** 2
    ):
        raise IwlsError(
            f"The fits are not nested: {large.design.formula.text} cannot reproduce all the columns and the "
            f"offset of {small.design.formula.text}. Compare their AIC instead."
        )


def _on_one_table(small: Model, large: Model) -> tuple[Source, _Probe, _Probe]:
    """One fit's table, and probes that take from it the very rows that each model was fitted to."""
    models, probes = (small, large), [_Probe.of(small), _Probe.of(large)]
    sources, fault = [model.sample.request.source for model in models], "come from tables with other columns"
    if sources[0] is sources[1]:
        return sources[0], probes[0], probes[1]
    for host, guest in ((1, 0), (0, 1)):
        columns = models[host].design.columns
        if set(models[guest].design.columns) <= {*sources[host].names, *columns}:
            moved, fault = probes[guest].requiring(columns), "use different rows or values"
            if _holds(sources[host], models[guest], moved):
                probes[guest] = moved
                return sources[host], probes[0], probes[1]
    raise IwlsError(f"The fits {fault}. Fit both to one table, with the same response and weights.")


def _holds(source: Source, model: Model, probe: _Probe) -> bool:
    try:
        found = source.pieces(probe.encoder.design.columns).sum(probe.signature_in)
    except IwlsError:  # such as a level that the model never saw
        return False
    own = model.problem.matrix.source.sum(probe.signature)
    sizes = np.sqrt(own.diagonal())
    return bool((np.abs(found - own) <= 1e-9 * np.outer(sizes, sizes)).all())


def _regression(inner: _Probe, outer: Encoder, piece: Piece) -> list[Block]:
    """The large model's blocks, with the small one's linear predictor as their response."""
    small, blocks = join(inner.encoder.for_fitting(piece)), outer.for_fitting(piece)
    _require_same_rows(small, join(blocks))
    targets = np.split(small.eta(inner.stored), np.cumsum([len(block) for block in blocks])[:-1])
    return [replace(b, response=Response(y, used(b))) for b, y in zip(blocks, targets, strict=True)]


def _require_same_rows(one: Block, other: Block) -> None:
    def values(block: Block) -> dict[str, Floats]:
        weights = np.array([block.response.prior, block.response.even()])
        return {"responses": block.response.y, "weights": weights}

    if not np.array_equal(one.positions, other.positions):
        raise IwlsError("The fits use different rows. Fit both to the rows that are complete for both.")
    for (what, ours), theirs in zip(values(one).items(), values(other).values(), strict=True):
        if not np.allclose(ours, theirs, rtol=1e-12, atol=0):
            raise IwlsError(
                f"The fits have different {what}, so their deviances cannot be compared. Refit them alike."
            )

"""A fit's rows, as points to bin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from iwls.basics import Floats
from iwls.data.columns import Piece
from iwls.design.block import Block, join
from iwls.design.encode import Encoder
from iwls.design.response import response_parts
from iwls.engine.parts import Parts
from iwls.errors import IwlsError
from iwls.families.rows import Rows
from iwls.formula import resolve_column
from iwls.inference.findings import response_name
from iwls.inference.rowwise import pieces_with
from iwls.model import Model
from iwls.plot.binning import Points

Measure = Callable[[Block], Points]
"""A block's points, for all of its rows and with the fitted value as their key."""


def column_name(model: Model, name: str) -> str:
    if not isinstance(name, str):
        raise IwlsError(f"Name one column of the data; got {name!r}.")
    return resolve_column(name, model.sample.request.source.names, "the variable to plot")


def holds_dates(model: Model, name: str) -> bool:
    return model.sample.request.source.holds_dates(name)


def fit_points(model: Model, measure: Measure, columns: Sequence[str] = ()) -> Parts[Points]:
    """The used rows' points, keyed by the fitted value or else by columns of the data."""
    matrix = model.problem.matrix
    if not columns:
        return matrix.source.map(lambda block: _finite(measure(block)))
    request = model.sample.request
    pieces = pieces_with(request.source, model.design, columns)
    return pieces.map(
        partial(_by_columns, Encoder(model.design, matrix.layout, request.family), measure, columns)
    )


def _by_columns(encoder: Encoder, measure: Measure, columns: Sequence[str], piece: Piece) -> Points:
    points = measure(join(encoder.for_fitting(piece)))
    rows = points.positions - piece.start
    return _finite(points._replace(keys=tuple(piece.columns[name][rows] for name in columns)))


def _finite(points: Points) -> Points:
    known = np.isfinite(points.values).all(axis=0)
    for key in points.keys:
        if isinstance(key, np.ndarray):
            known &= np.isfinite(key)
    return points._replace(weights=np.where(known, points.weights, 0)).usable()


def has_exposure(model: Model) -> bool:
    """Whether the offset multiplies the mean, so that rows are best compared as rates."""
    design = model.design
    offset = design.formula.offsets or design.roles.offset or design.roles.exposure
    return bool(offset) and model.family.link.name == "log"


def outcome_name(model: Model, rate: bool = False) -> str:
    """What the model's mean is a mean of."""
    design, name = model.design, response_name(model)
    if design.outcomes is not None:
        name = f"P({name} = {design.outcomes[1]})"
    elif model.family.proportion:
        name = f"P({response_parts(design.formula)[0].text})"
    return f"{name} per unit of exposure" if rate and has_exposure(model) else name


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A measure of the response, the fitted mean and the variance, per unit of any exposure."""

    at: Callable[[Block], Rows]
    rates: bool

    def __call__(self, block: Block) -> Points:
        rows = self.at(block)
        exposure = np.exp(block.offset) if self.rates and block.offset is not None else np.ones(len(block))
        values = np.array([rows.y, rows.mean, rows.variance]) / exposure
        return Points((fitted_key(values[1]),), block.response.weigh(exposure), values, block.positions)


def fitted_key(values: Floats) -> Floats:
    """Rounded, so that rows with the same predictors tie whatever order their sums were taken in."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2.0**40) / 2.0**40, exponent)

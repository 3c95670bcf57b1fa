"""A family's arithmetic on rows, at a given linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from iwls.basics import Floats, Ints, Mask, lazy

if TYPE_CHECKING:
    from iwls.families.base import Family


@dataclass(frozen=True, eq=False)
class Response:
    """The response in some rows, with its weights. None stands for all ones."""

    y: Floats
    weights: Floats | None = None
    """Prior weights, times trials, times counts."""
    counts: Floats | None = None
    """How many observations each row stands for."""
    trials: Floats | None = None
    """The row totals of a `cbind` response."""
    _sums: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def take(self, rows: slice | Mask | Ints) -> "Response":
        vectors = (self.weights, self.counts, self.trials)
        return Response(self.y[rows], *(None if vector is None else vector[rows] for vector in vectors))

    def weigh(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def even(self, value: float = 1.0) -> Floats:
        """`weigh` for the same value in every row."""
        return np.full(len(self.y), value) if self.weights is None else value * self.weights

    def total(self, values: Floats) -> Any:
        """The weighted sum over rows, which are the last axis."""
        return values.sum(axis=-1) if self.weights is None else np.dot(values, self.weights)

    @property
    def prior(self) -> Floats:
        """The weight of each single observation that a row stands for."""
        if self.weights is None:
            return np.ones_like(self.y)
        return self.weights if self.counts is None else np.nan_to_num(self.weights / self.counts)

    def count(self, values: Floats | float = 1.0) -> float:
        """The sum over observations: rows times their counts, leaving out those of zero weight."""
        if self.weights is None and isinstance(values, float):
            return values * len(self.y)
        counted = np.broadcast_to(values if self.counts is None else values * self.counts, self.y.shape)
        return float(counted.sum() if self.weights is None else counted[self.weights > 0].sum())

    def remembered(self, key: object, compute: Callable[[], Any]) -> Any:
        """A small fact about these rows that every pass needs and none changes."""
        if key not in self._sums:
            self._sums[key] = compute()
        return self._sums[key]


class Rows:
    """Row-wise quantities, computed when asked for. `eta` has the rows on its last axis.

    These formulas serve any family and link; subclasses are safer or faster for particular ones.
    Derivatives are those of minus half the deviance with respect to `eta`, weights included.
    """

    def __init__(self, family: "Family", response: Response, eta: Floats) -> None:
        self.family, self.link = family, family.link
        self.response, self.y, self.eta = response, response.y, eta

    @lazy
    def mean(self) -> Floats:
        return self.link.inverse(self.eta)

    @lazy
    def residual(self) -> Floats:
        return self.y - self.mean

    @lazy
    def variance(self) -> Floats:
        return self.family.variance(self.mean)

    @lazy
    def unit_deviance(self) -> Floats:
        return self.family.unit_deviance(self.y, self.mean)

    @lazy
    def deviance(self) -> Any:
        return self.response.total(self.unit_deviance)

    @lazy
    def score(self) -> Floats:
        return self.residual * self._gain

    @lazy
    def expected(self) -> Floats:
        """The expected curvature: the working weights."""
        return self._slope * self._gain

    @lazy
    def observed(self) -> Floats:
        if self.family.canonical:
            return self.expected
        ratio = self.family.curvature_ratio(self.y, self.mean)
        return self.expected * ratio - self.score * self.link.bend(self.eta)

    @lazy
    def unit_pearson(self) -> Floats:
        """Squared Pearson residuals without weights; zero where a mean has reached its response."""
        squares = self.residual * self.residual
        return squares / (self.variance + (squares == 0))

    @lazy
    def working(self) -> Floats:
        return self.residual / self._slope

    @lazy
    def _slope(self) -> Floats:
        return self.link.slope(self.eta)

    @lazy
    def _gain(self) -> Floats:
        return self.response.weigh(self._slope / self.variance)

    def _difference(self, constant: float, varying: Any) -> Any:
        """Twice the sum of two large parts, or the slower exact deviance where they cancel."""
        half = constant + varying
        if np.any(half < 1e-3 * abs(constant)):
            return self.response.total(self.unit_deviance)
        return 2 * half


def log_ratio(y: Floats, mean: Floats) -> Floats:
    """log(y / mean), accurate when the two are close, and zero where y is."""
    excess = (y - mean) / mean
    near = np.abs(excess) < 0.5
    return np.log1p(np.where(near, excess, 0)) + np.log(np.where(near | (y == 0), 1, y / mean))


def y_log_y(y: Floats) -> Floats:
    return y * np.log(y + (y == 0))

"""Lasso, ridge and elastic net paths."""

import os
from typing import Any, Never

from iwls.design.spec import Roles
from iwls.engine.threads import computing
from iwls.errors import IwlsError, suggestion
from iwls.families import Family, get_family
from iwls.fit.fit import Fit
from iwls.fit.glm import read_request
from iwls.inference.findings import announce
from iwls.links import Link
from iwls.progress import Task
from iwls.selection.path import PathEstimates, fit_path

_OPTIONS = ("family", "l1_ratio", "penalties", "link", *Roles._fields, "folds", "groups", "seed", "grouped")
_GLMNET_NAMES = {"alpha": "l1_ratio", "lambda": "penalties", "lambdas": "penalties", "nfolds": "folds"}


class PenalizedPath(PathEstimates):
    """Elastic net estimates at a sequence of penalties.

    Where a method takes a `penalty`, it is a number within the path's range, or after cross-validation
    `"min"` or `"1se"`. Left out, it is `"1se"`, or the path's only penalty. Between two of the path's
    penalties the coefficients are interpolated.

    Attributes:
        design: The formula, with what was learned from the data.
        family: The family, with the theta or power that was used.
        l1_ratio: The lasso's share of the penalty.
        grouped: Whether each term's columns were penalized together.
        penalties: In the order given; by default falling.
        estimates: `coefs` as an array.
        deviances: The deviance at each penalty.
        null_deviance: That of the intercept and offset alone.
        nobs: The number of observations.
        cv: After cross-validation, for each `penalty` the held-out `deviance` per unit of weight, and
            its `std_error`. Otherwise None.
        held: The rows, unless the path was loaded from a file.
    """

    @computing()
    def refit(self, penalty: float | str | None = None) -> Fit:
        """An unpenalized fit of `terms(penalty)` to the same rows. Its p-values ignore the selection."""
        with Task("Fitting"):
            return Fit(announce(self._refitted(penalty)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the path as JSON, without any rows. `iwls.load` reads it."""
        from iwls.saved import save_path

        save_path(self, path)


@computing()
def elastic_net(
    formula: str,
    data: Any,
    family: str | Family = "gaussian",
    *,
    l1_ratio: float = 1.0,
    penalties: Any = None,
    link: str | Link | None = None,
    weights: Any = None,
    freq_weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    folds: int | None = None,
    groups: Any = None,
    seed: int = 0,
    grouped: bool = False,
    **unknown: Never,
) -> PenalizedPath:
    """Fit a path of penalized models, with glmnet's objective and standardization.

    Args:
        formula: As in `glm`, like `data`, `family`, `link` and the weights, offset and exposure.
        data: The rows.
        family: A theta or power that is left out is estimated once, without the penalty.
        l1_ratio: From 0, ridge, to 1, the lasso.
        penalties: glmnet's lambdas. By default 100, falling from the one at which the first column enters.
        link: The link.
        weights: Prior weights.
        freq_weights: How many times each row counts.
        offset: Added to the linear predictor.
        exposure: Its logarithm is added to the linear predictor.
        folds: Cross-validate with this many folds.
        groups: A column whose equal values stay in one fold. It implies 10 folds.
        seed: Decides the folds.
        grouped: Penalize each term's columns together, so that they enter and leave as one.
        **unknown: Refused, with the nearest option's name.

    Raises:
        IwlsError: On bad input.
    """
    for name in unknown:
        hint = suggestion(_GLMNET_NAMES.get(name.rstrip("_"), name), _OPTIONS)
        raise IwlsError(f"elastic_net has no option {name!r}. {hint}")
    given = {"weights": weights, "freq_weights": freq_weights, "offset": offset, "exposure": exposure}
    with Task("Fitting the path"):
        request, parsed = read_request(formula, data, get_family(family, link), given)
    return PenalizedPath(**vars(fit_path(request, parsed, l1_ratio, grouped, penalties, folds, groups, seed)))

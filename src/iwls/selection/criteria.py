"""What a search minimizes."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

from iwls.errors import IwlsError
from iwls.inference.scope import Candidate, Scope
from iwls.model import Model

_NAMES = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "qaic": "QAIC", "p": "p"}


class Criterion(NamedTuple):
    """A misfit, which no further term can raise, plus a penalty that grows with the rank."""

    name: str
    misfit: Callable[[Candidate], float]
    penalty: Callable[[int], float]

    def value(self, candidate: Candidate) -> float:
        penalty = self.penalty(candidate.solution.rank)
        # A model too large for AICc is out, even if it fits perfectly.
        return penalty if penalty == math.inf else self.misfit(candidate) + penalty


def read_criterion(given: object, model: Model) -> str | float:
    """A key of `_NAMES` or a penalty, if it has a meaning for the model's family."""
    family = model.family
    criterion: str | float
    if isinstance(given, str) and given.lower() in _NAMES:
        criterion = given.lower()
    elif isinstance(given, Real) and not isinstance(given, bool) and 0 <= float(given) < math.inf:
        criterion = float(given)
    else:
        raise IwlsError(
            f"Unknown criterion {given!r}. Choose from: {', '.join(_NAMES)}; or give a number of 0 or more "
            "as the penalty for each parameter."
        )
    if criterion not in ("qaic", "p") and not family.has_likelihood:
        raise IwlsError(
            f"The {family.name} family has no likelihood, and so no {criterion_name(criterion)}. "
            'Use criterion="qaic".'
        )
    if criterion == "qaic" and family.needs_shape:
        raise IwlsError(
            f"QAIC compares deviances, and these have no common scale when each model estimates its own "
            f'{family.shape_name}. Use criterion="aic", or give the family a fixed {family.shape_name}.'
        )
    return criterion


def criterion_name(criterion: str | float) -> str:
    return _NAMES[criterion] if isinstance(criterion, str) else f"AIC(k={criterion:g})"


def get_criterion(criterion: str | float, scope: Scope) -> Criterion:
    """The criterion on the scope's rows."""
    name, nobs = criterion_name(criterion), scope.nobs
    if criterion == "qaic":
        dispersion = _dispersion(scope)
        return Criterion(
            name, lambda found: found.solution.deviance / dispersion, lambda rank: 2 * (rank + 1)
        )
    extra = scope.start.solution.family.extra_parameters
    named = {"aic": 2.0, "aicc": 2.0, "bic": math.log(nobs)}
    each = named[criterion] if isinstance(criterion, str) else criterion

    def penalty(rank: int) -> float:
        count = rank + extra
        if criterion != "aicc":
            return each * count
        return each * count * nobs / (nobs - count - 1) if nobs > count + 1 else math.inf

    return Criterion(name, lambda found: -2 * scope.llf(found), penalty)


def _dispersion(scope: Scope) -> float:
    """Pearson's estimate in the scope's largest model, which is the least biased by missing terms."""
    solution = scope.largest.solution
    model = Model(scope.design, replace(solution, pearson=None), scope.nobs, 0, "ml", scope.sample)
    if not (model.df_resid > 0 and model.pearson > 0):
        raise IwlsError(
            "QAIC takes its dispersion from the largest model of the scope, and that one fits every row "
            "exactly. Search among fewer terms."
        )
    dispersion = model.pearson / model.df_resid
    return max(dispersion, 1.0) if solution.family.fixed_dispersion else dispersion

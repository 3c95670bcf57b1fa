"""What a search minimizes."""

import math
from typing import NamedTuple

from iwls.errors import IwlsError, choose
from iwls.inference.scope import Candidate, Scope


class Criterion(NamedTuple):
    """Minus twice the log-likelihood, plus a penalty for each parameter."""

    name: str
    scope: Scope
    penalty: float

    def value(self, candidate: Candidate) -> float:
        parameters = candidate.solution.rank + candidate.solution.family.extra_parameters
        return self.penalty * parameters - 2 * self.scope.llf(candidate)


def get_criterion(name: str, scope: Scope) -> Criterion:
    name, family = choose("criterion", name, ("aic", "bic")), scope.start.solution.family
    if not family.has_likelihood:
        raise IwlsError(f"The {family.name} family has no likelihood, and so no {name.upper()}.")
    return Criterion(name.upper(), scope, 2.0 if name == "aic" else math.log(scope.nobs))

"""How a stepwise search rates its moves and picks one: by a criterion, or by p-values."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

from iwls.inference.scope import Candidate, Scope
from iwls.inference.significance.deviance_tests import upper_tail
from iwls.selection.criteria import Criterion

_TIE = 1e-7
_SAME_FIT = 1e-5


class Option(NamedTuple):
    """A move from the current model, or with no term, staying there."""

    term: int | None
    """Its position in the scope."""
    adds: bool
    found: Candidate
    value: float
    idle: bool = False
    """Whether it leads to the same fit, as moving an aliased term does."""


class Rule(ABC):
    """Rates and ranks moves."""

    @abstractmethod
    def stay(self, current: Candidate) -> Option:
        """The option of no change."""

    @abstractmethod
    def rate(self, stay: Option, term: int, adds: bool, found: Candidate) -> Option:
        """The option of moving to `found`."""

    @abstractmethod
    def rank(self, stay: Option, moves: list[Option]) -> list[Option]:
        """All options, best first. Ties go to no change, and then to the earliest move."""


class ByCriterion(Rule):
    """The move that lowers the criterion most."""

    def __init__(self, criterion: Criterion) -> None:
        self.value = criterion.value

    def stay(self, current: Candidate) -> Option:
        return Option(None, False, current, self.value(current))

    def rate(self, stay: Option, term: int, adds: bool, found: Candidate) -> Option:
        value = self.value(found)
        # Recoding can give a different fit of the same rank, which is a move like any other.
        idle = found.solution.rank == stay.found.solution.rank and not abs(value - stay.value) > _SAME_FIT
        return Option(term, adds, found, stay.value if idle else value, idle)

    def rank(self, stay: Option, moves: list[Option]) -> list[Option]:
        best = stay
        for move in moves:
            # While the model is too large for AICc, every drop brings it nearer to having a value.
            if move.value < best.value - _TIE or (best is stay and stay.value == math.inf and not move.adds):
                best = move
        return [best, *sorted([o for o in (stay, *moves) if o is not best], key=lambda option: option.value)]


class ByPValue(Rule):
    """The least significant term leaves if it may; otherwise the most significant one enters if it may."""

    def __init__(self, scope: Scope, enter: float, remove: float) -> None:
        self.scope, self.enter, self.remove = scope, enter, remove

    def stay(self, current: Candidate) -> Option:
        return Option(None, False, current, math.nan)

    def rate(self, stay: Option, term: int, adds: bool, found: Candidate) -> Option:
        statistic, df, df_resid = self._test(stay.found, found, adds)
        if df <= 0:
            return Option(term, adds, found, math.nan, df == 0 and not abs(statistic) > _SAME_FIT)
        statistic = max(statistic, 0.0)
        p = upper_tail(statistic if df_resid == math.inf else statistic / df, df, df_resid)
        return Option(term, adds, found, float(p))

    def _test(self, current: Candidate, found: Candidate, adds: bool) -> tuple[float, int, float]:
        """The fall in scaled deviance from the smaller model to the larger, and its degrees of freedom."""
        small, large = (current, found) if adds else (found, current)
        family, df = large.solution.family, large.solution.rank - small.solution.rank
        if family.needs_shape:
            return 2 * (self.scope.llf(large) - self.scope.llf(small)), df, math.inf
        fall = small.solution.deviance - large.solution.deviance
        if family.fixed_dispersion:
            return fall, df, math.inf
        df_resid, deviance = self.scope.nobs - large.solution.rank, large.solution.deviance
        return fall * df_resid / deviance if deviance > 0 else math.inf * fall, df, df_resid

    def rank(self, stay: Option, moves: list[Option]) -> list[Option]:
        def order(move: Option) -> tuple[int, float, float]:
            if move is stay:
                return 2, 0, 0
            if math.isnan(move.value):
                # A term that cannot be tested, for want of residual degrees of freedom, has no claim to stay.
                untested = not move.adds and move.found.solution.rank < stay.found.solution.rank
                return (0, -1, move.found.solution.deviance) if untested else (5, 0, 0)
            p = float(f"{move.value:.7g}")
            if not move.adds:
                return 0 if p > self.remove else 3, -p, 0
            return 1 if p < self.enter else 4, p, -self._strength(stay, move) if p == 0 else 0

        return sorted([stay, *moves], key=order)

    def _strength(self, stay: Option, move: Option) -> float:
        """Minus twice the log of a p-value that has underflowed, from the tail's leading term."""
        statistic, df, df_resid = self._test(stay.found, move.found, move.adds)
        if df_resid < math.inf:
            statistic = df_resid * math.log1p(statistic / df_resid)
        return statistic - (df - 2) * math.log(min(statistic, 1e300) / 2) + 2 * math.lgamma(df / 2)

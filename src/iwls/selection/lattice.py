"""The subsets of a scope's terms that respect marginality. A subset is a number, with a bit for each term."""

from collections.abc import Iterable

from iwls.inference.scope import Choice, Scope


def bits(positions: Iterable[int]) -> int:
    return sum([1 << position for position in positions])


class Lattice:
    """What follows for a subset from the terms alone.

    Attributes:
        above: For each term, itself and those that must leave with it.
        below: For each term, itself and those that must be present with it.
        spans: Each term's columns in the largest model.
        hinges: The terms whose absence may recode another one beyond the span of the larger model.
            While one of them is undecided, that model's fit bounds nothing.
    """

    def __init__(self, scope: Scope) -> None:
        keys = [term.keys for term in scope.terms]
        self.order = scope.largest.choice
        self.everything = bits(self.order)
        self.above = [bits(k for k, other in enumerate(keys) if other >= own) for own in keys]
        self.below = [bits(k for k, other in enumerate(keys) if other <= own) for own in keys]
        self.hinges = _hinges(scope)
        coding = scope.design.code([scope.terms[position] for position in self.order])
        stored, intercept = scope.sample.problem.matrix.layout.spans, scope.design.formula.intercept
        self.spans = dict(zip(self.order, [stored[coded] for coded in coding[intercept:]], strict=True))
        # The columns that the largest model estimates are independent in any other model too.
        gaps, self._constant = scope.largest.solution.aliased, int(intercept)
        aliased = set() if gaps is None else set(gaps.columns.tolist())
        self._by_width: dict[int, int] = {}
        for position, span in self.spans.items():
            width = len(set(span) - aliased)
            self._by_width[width] = self._by_width.get(width, 0) | 1 << position

    def choice(self, subset: int) -> Choice:
        return tuple([position for position in self.order if subset >> position & 1])

    def closed(self, positions: Iterable[int]) -> int:
        """These terms with all that they contain."""
        subset = 0
        for position in positions:
            subset |= self.below[position]
        return subset

    def least_rank(self, subset: int) -> int:
        """No model with these terms has a lower rank."""
        rank = self._constant
        for width, terms in self._by_width.items():
            rank += width * (subset & terms).bit_count()
        return rank


def _hinges(scope: Scope) -> int:
    """In `x:z + x:f`, R gives f contrasts as if x were there. Without x:z its dummies span x too."""
    keys = [term.keys for term in scope.terms]
    factors = {key for key, variable in scope.design.variables.items() if variable.levels is not None}
    lacking = {own - {factor} for own in keys for factor in own & factors} - {frozenset(), *keys}
    hinges = {
        position
        for rest in lacking
        for position, own in enumerate(keys)
        if rest < own and any(other != own and rest < other and other - rest <= factors for other in keys)
    }
    if hinges and not scope.design.formula.intercept:
        # Which factor comes first then decides the coding as well.
        hinges |= {position for position, own in enumerate(keys) if own & factors}
    return bits(hinges)

"""Terms and formulas, and R's rules on how terms are coded and may move."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from iwls.basics import lazy
from iwls.formula.expressions import Expr

Keys = frozenset[str]


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """A variable, or an interaction of several. Their order matters only to labels and columns."""

    variables: tuple[Expr, ...]
    keys: Keys = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "keys", frozenset([variable.key for variable in self.variables]))

    @lazy
    def label(self) -> str:
        """Such as `gender:last`."""
        return ":".join([variable.text for variable in self.variables])

    def contains(self, other: "Term") -> bool:
        """Whether this term has all the other's variables, and more."""
        return self.keys > other.keys

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.keys == other.keys

    def __hash__(self) -> int:
        return hash(self.keys)

    def __repr__(self) -> str:
        return f"Term({self.label!r})"


@dataclass(frozen=True)
class Formula:
    """A model's response, terms in R's order, intercept and offsets."""

    response: Expr | None
    terms: tuple[Term, ...]
    intercept: bool = True
    offsets: tuple[Expr, ...] = ()
    written: str = field(default="", compare=False, repr=False)
    order: tuple[Expr, ...] = field(default=(), compare=False, repr=False)
    """The variables as the text first mentions them, where the terms may not show that."""

    @lazy
    def variables(self) -> tuple[Expr, ...]:
        """The distinct variables of the terms."""
        return self.order or tuple({v.key: v for term in self.terms for v in term.variables}.values())

    @lazy
    def text(self) -> str:
        """Text that parses back to this formula."""
        if self.written:
            return self.written
        parts = [term.label for term in self.terms] + [f"offset({offset.text})" for offset in self.offsets]
        right = (" + ".join(parts) or "1") + ("" if self.intercept else " - 1")
        return f"{self.response.text} ~ {right}" if self.response else f"~ {right}"

    def with_terms(self, terms: Iterable[Term]) -> "Formula":
        """This formula with other terms, ordered and labelled as by R's `update`."""
        ordered = sorted(dict.fromkeys(terms), key=lambda term: len(term.variables))
        # R writes the terms out in the old order of variables, and then reads that text afresh.
        ordered = _relabel(ordered, self.variables)
        ordered = _relabel(ordered, () if self.response is None else (self.response,))
        return Formula(self.response, tuple(ordered), self.intercept, self.offsets)

    def __str__(self) -> str:
        return self.text


def _relabel(terms: list[Term], first: Sequence[Expr]) -> list[Term]:
    """The terms with their variables in order of first mention, counting `first` before all."""
    rank = {variable.key: position for position, variable in enumerate(first)}
    result = []
    for term in terms:
        before, in_order = -1, True
        for variable in term.variables:
            place = rank.setdefault(variable.key, len(rank))
            before, in_order = place, in_order and place > before
        if not in_order:
            term = Term(tuple(sorted(term.variables, key=lambda variable: rank[variable.key])))
        result.append(term)
    return result


def codings(
    terms: Sequence[Term], intercept: bool, is_factor: Callable[[Expr], bool]
) -> list[tuple[bool, ...]]:
    """For each variable of each term: False where R gives a factor a dummy for every level.

    A factor gets contrasts if the rest of its term is empty or lies within an earlier term. Without
    an intercept, the first factor of all gets dummies.
    """
    earlier: set[Keys] = {frozenset()}
    lacks_constant = not intercept
    result = []
    for term in terms:
        flags = []
        for variable in term.variables:
            if not is_factor(variable):
                flags.append(True)
            elif lacks_constant:
                flags.append(False)
                lacks_constant = False
            else:
                rest = term.keys - {variable.key}
                flags.append(rest in earlier or any(map(rest.issubset, earlier)))
        earlier.add(term.keys)
        result.append(tuple(flags))
    return result


def droppable(terms: Sequence[Term], lower: Collection[Term] = ()) -> list[Term]:
    """The terms that may leave: those outside `lower` that no other term contains."""
    holders: defaultdict[str, list[Keys]] = defaultdict(list)
    for term in terms:
        for key in term.keys:
            holders[key].append(term.keys)
    fixed = set(lower)
    return [
        term
        for term in terms
        if term not in fixed and not any(map(term.keys.__lt__, holders[term.variables[-1].key]))
    ]


def addable(terms: Collection[Term], upper: Sequence[Term]) -> list[Term]:
    """The terms of `upper` that may enter: absent ones that contain no other absent one."""
    present = set(terms)
    absent = [term for term in upper if term not in present]
    by_last: defaultdict[str, list[Keys]] = defaultdict(list)
    for term in absent:
        by_last[term.variables[-1].key].append(term.keys)
    return [term for term in absent if not any(any(map(term.keys.__gt__, by_last[key])) for key in term.keys)]

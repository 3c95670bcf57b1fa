"""The right-hand side's operators, expanded into terms in R's order."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from iwls.formula.bind import Binder
from iwls.formula.expressions import Binary, Call, Expr, Literal, Unary
from iwls.formula.limits import MOST_EXPANSION_STEPS, MOST_TERMS, MOST_VARIABLES_IN_TERM
from iwls.formula.names import KEYWORDS, spell
from iwls.formula.syntax import Node
from iwls.formula.terms import Formula, Term

Members = frozenset[int]
"""A term, as positions in the list of variables."""
Terms = dict[Members, None]
"""An ordered set."""

_OPERATORS = ("+", "-", "*", "/", ":", "^", "%in%")


class Expansion:
    """Expands one right-hand side. `dot` gives the terms that a `.` stands for."""

    def __init__(self, response: Expr | None, dot: Callable[["Expansion", Node], Terms]) -> None:
        self.response, self.dot = response, dot
        self.positions: dict[Expr, int] = {} if response is None else {response: 0}
        self.intercept, self.adding, self.steps = True, True, 0
        self.dropped_response: Expr | None = None
        """The response, if it also stood on the right."""

    def formula(self, binder: Binder, node: Node) -> Formula:
        """The model that the tree describes."""
        found = self.terms(binder, node)
        variables = list(self.positions)
        if self.response is not None and frozenset([0]) in found:
            del found[frozenset([0])]
            self.dropped_response = self.response
        offsets = {
            position: variable.args[0]
            for position, variable in enumerate(variables)
            if isinstance(variable, Call) and variable.function == "offset"
        }
        # Products with an offset fall away, as in `.^2`, provided that it also stands alone.
        alone = [position for position in offsets if frozenset([position]) in found]
        if offsets.keys() & set().union(*found) != set(alone):
            raise binder.error(node, "An offset() cannot be part of an interaction. Add it with '+'.")
        kept = sorted((members for members in found if offsets.keys().isdisjoint(members)), key=len)
        return Formula(
            self.response,
            tuple(Term(tuple([variables[position] for position in sorted(members)])) for members in kept),
            self.intercept,
            tuple(offsets[position] for position in alone),
            order=tuple(variables[position] for position in sorted(set().union(*kept))),
        )

    def single(self, variable: Expr) -> Members:
        """The term of one variable."""
        return frozenset([self.positions.setdefault(variable, len(self.positions))])

    def terms(self, binder: Binder, node: Node) -> Terms:
        """The terms of a tree. Long chains lean left, so that side is walked by a loop."""
        chain = []
        while node.kind == "binary" and node.value in _OPERATORS:
            chain.append(node)
            node = node.children[0]
        terms = self._operand(binder, node)
        for link in reversed(chain):
            terms = self._apply(binder, link, terms)
            self._check(binder, link, terms, 0)
        return terms

    def _operand(self, binder: Binder, node: Node) -> Terms:
        if node.kind == "group" or (node.kind, node.value) == ("unary", "+"):
            return self.terms(binder, node.children[0])
        if (node.kind, node.value) == ("unary", "-"):
            self._removed(binder, node.children[0])
            return {}
        if node.is_dot():
            terms = self.dot(self, node)
            self._check(binder, node, terms, len(terms))
            return terms
        if node.kind == "number" and (number := node.number()) in (0, 1):
            self.intercept = (number == 1) == self.adding
            return {}
        return {self.single(_variable(binder, node)): None}

    def _removed(self, binder: Binder, node: Node) -> Terms:
        self.adding = not self.adding
        terms = self.terms(binder, node)
        self.adding = not self.adding
        return terms

    def _apply(self, binder: Binder, link: Node, left: Terms) -> Terms:
        operator, operand = link.value, link.children[1]
        if operator == "^":
            return self._power(binder, link, left)
        if operator == "-":
            for members in self._removed(binder, operand):
                left.pop(members, None)
            return left
        right = self.terms(binder, operand)
        if operator == "+":
            left.update(right)
            return left
        if operator == ":":
            return self._product(binder, link, left, right)
        if operator == "%in%":
            return self._product(binder, link, left, [frozenset().union(*right)])
        if right and not left:
            # R silently loses the right side here.
            raise binder.error(link.children[0], f"There is no term on the left of '{operator}'.")
        if operator == "*":
            return left | right | self._product(binder, link, left, right)
        return left | self._product(binder, link, [frozenset().union(*left)], right)

    def _power(self, binder: Binder, link: Node, base: Terms) -> Terms:
        exponent = link.children[1].bare()
        power = exponent.number() if exponent.kind == "number" else 0.0
        if power < 1 or not power.is_integer():
            message = (
                "Between terms, '^' needs a whole number, as in (a + b)^2. For arithmetic, use I(x^0.5)."
            )
            raise binder.error(exponent, message)
        terms = base
        for _ in range(min(int(power), len(base) + 1) - 1):
            terms = self._product(binder, link, base, terms)
        return terms

    def _product(
        self, binder: Binder, link: Node, left: Iterable[Members], right: Iterable[Members]
    ) -> Terms:
        terms: Terms = {}
        for first in left:
            row = [first | second for second in right]
            if max(map(len, row), default=0) > MOST_VARIABLES_IN_TERM:
                message = f"An interaction has too many variables: the limit is {MOST_VARIABLES_IN_TERM}."
                raise binder.error(link, message)
            terms.update(dict.fromkeys(row))
            self._check(binder, link, terms, len(row) + 1)
        return terms

    def _check(self, binder: Binder, node: Node, terms: Terms, steps: int) -> None:
        self.steps += steps
        if len(terms) > MOST_TERMS or self.steps > MOST_EXPANSION_STEPS:
            limit = f"{MOST_TERMS:,}"
            if len(terms) <= MOST_TERMS:
                limit = f"{MOST_EXPANSION_STEPS:,} before repeats are removed"
            message = (
                f"The formula expands to too many terms: the limit is {limit}. "
                "Use fewer columns or interactions of a lower order."
            )
            raise binder.error(node, message)


def _variable(binder: Binder, node: Node) -> Expr:
    if node.kind == "name" and node.value not in KEYWORDS:
        return binder.column(node, node.value)
    if (node.kind, node.value) == ("binary", "|"):
        message = "Random effects and multi-part formulas are not supported. For 'or', write I(a | b)."
        raise binder.error(node, message)
    variable = binder.whole(node, "offset")
    if isinstance(variable, Literal):
        name = node.value
        advice = f"For the column, write {spell(name)}." if name in binder.columns.exact else ""
        raise binder.error(node, f"A constant is not a term. {advice or 'Put arithmetic inside I().'}")
    if isinstance(variable, Unary | Binary) and node.kind != "call":
        return replace(variable, written=f"({variable.text})")  # so that it stays whole beside other terms
    return variable

"""The ways in: whole formulas, updates, scopes and single expressions."""

from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise

from iwls.errors import IwlsError, warn
from iwls.formula.bind import Binder
from iwls.formula.expand import Expansion, Terms
from iwls.formula.expressions import Expr, Name, columns_of
from iwls.formula.limits import MOST_CHARACTERS
from iwls.formula.names import CONSTANTS, Columns, shorten
from iwls.formula.syntax import Node, parse_sides, tokenize
from iwls.formula.terms import Formula, Term


def parse_formula(text: str, columns: tuple[str, ...], reserved: tuple[str, ...] = ()) -> Formula:
    """Parse `response ~ terms`. A `.` is every column that is neither in the response nor reserved."""
    formula, dropped = _parse_formula(_checked(text), columns, reserved)
    _warn_of_response(dropped)
    return formula


@lru_cache(maxsize=128)
def _parse_formula(
    text: str, columns: tuple[str, ...], reserved: tuple[str, ...]
) -> tuple[Formula, Expr | None]:
    left, right = parse_sides(text)
    binder = Binder(text, Columns(columns))
    if left is None:
        raise binder.error(Node("end", "", 0, 0), "The formula needs a response and '~', as in y ~ x.")
    response = _response(binder, left)

    @cache
    def others() -> tuple[list[Name], str]:
        taken = {*columns_of(response), *reserved}
        names = [Name(name) for name in columns if name not in taken]
        return names, f"({' + '.join(name.text for name in names)})"

    def other_columns(expansion: Expansion, dot: Node) -> Terms:
        names, words = others()
        if not names:
            raise binder.error(dot, "The data has no other columns for '.' to stand for.")
        binder.respell(dot, words)
        return dict.fromkeys(map(expansion.single, names))

    expansion = Expansion(response, other_columns)
    formula = expansion.formula(binder, right)
    # Written out term by term, `b:a + .` would turn into `a:b`, with its columns in another order.
    if not binder.edits or _labels(formula.with_terms(formula.terms)) != _labels(formula):
        formula = replace(formula, written=binder.source(0, len(text)))
    return _within_length(formula), expansion.dropped_response


def update_formula(formula: Formula, text: str, columns: tuple[str, ...]) -> Formula:
    """Change a formula as R's `update` does: on each side, `.` is what was there before."""
    updated, dropped = _update(formula, _checked(text), columns)
    _warn_of_response(dropped)
    return _within_length(updated)


def parse_scope(text: str, formula: Formula, columns: tuple[str, ...]) -> tuple[Term, ...]:
    """The terms of a right-hand side, in which `~` is optional and `.` is the formula's own."""
    return _update(formula, _checked(text), columns)[0].terms


def _update(formula: Formula, text: str, columns: tuple[str, ...]) -> tuple[Formula, Expr | None]:
    left, right = parse_sides(text)
    binder = Binder(text, Columns(columns))
    response = formula.response
    if left is not None:
        binder.dot = response
        response = _response(binder, left)
        binder.dot = None

    def old_terms(expansion: Expansion, dot: Node) -> Terms:
        own = Columns(columns_of(*formula.variables, *formula.offsets) + columns)
        return expansion.terms(Binder(formula.text, own), parse_sides(formula.text)[1])

    expansion = Expansion(response, old_terms)
    updated = expansion.formula(binder, right)
    return updated.with_terms(updated.terms), expansion.dropped_response


def parse_expression(text: str, columns: tuple[str, ...]) -> Expr:
    """Parse one expression, such as `log(expo)`, in which operators are arithmetic."""
    left, right = parse_sides(_checked(text))
    binder = Binder(text, Columns(columns))
    if left is not None:
        raise binder.error(left, "Expected a column or an expression such as log(x), without '~'.")
    return binder.whole(right, "cbind")


def mentioned_names(text: str) -> tuple[str, ...]:
    """The names that look like columns, without knowing the data or checking the grammar."""
    tokens = list(tokenize(_checked(text)))
    names = []
    for position, (token, following) in enumerate(pairwise(tokens)):
        if token.kind == "name":
            is_column = not (following.kind == "symbol" and following.value in ("(", "="))
            is_column &= token.value not in (".", "Treatment", *CONSTANTS)
        elif token.kind == "string":
            is_column = [before.value for before in tokens[position - 2 : position]] == ["Q", "("]
        else:
            is_column = token.kind == "quoted"
        if is_column:
            names.append(token.value)
    return tuple(dict.fromkeys(names))


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise IwlsError(f'A formula must be text, such as "y ~ x", not a {type(text).__name__}.')
    return text


def _response(binder: Binder, node: Node) -> Expr:
    if node.kind == "name" and not node.is_dot() and node.value in CONSTANTS:
        return binder.column(node, node.value)
    response = binder.whole(node, "cbind")
    if not columns_of(response):
        raise binder.error(node, "The response must use a column. Put an unusual name in `backticks`.")
    return response


def _labels(formula: Formula) -> list[str]:
    return [term.label for term in formula.terms]


def _within_length(formula: Formula) -> Formula:
    if len(formula.text) > MOST_CHARACTERS:
        raise IwlsError(
            f"Written out, the formula's {len(formula.terms):,} terms are too long: the limit is "
            f"{MOST_CHARACTERS:,} characters. Use fewer terms or shorter column names."
        )
    return formula


def _warn_of_response(dropped: Expr | None) -> None:
    if dropped is not None:
        warn(f"The response {shorten(dropped.text)} is also on the right of '~', and was dropped there.")

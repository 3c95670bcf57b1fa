"""Text to a syntax tree, with R's precedence. What the tree means is decided elsewhere."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iwls.errors import IwlsError
from iwls.formula.limits import MOST_CHARACTERS, MOST_NESTING
from iwls.formula.names import NAME_PATTERN, shorten

_TOKEN = re.compile(
    rf"""(?P<name>{NAME_PATTERN})
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<symbol>\*\*|//|%%|%/%|%in%|[<>=!]=|[-+*/^:~()\[\],<>=!&|%])
    |(?P<quoted>`(?:[^`\\]|\\.)*+`)
    |(?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    |(?P<stray>[`"'].*|\S)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\([\\`"'])""")

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_INFIX = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(COMPARISONS, 4),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/", "//", "%"), 6),
    **dict.fromkeys(("%%", "%/%", "%in%"), 7),
    ":": 8,
    **dict.fromkeys(("^", "**"), 10),
}
_PREFIX = {"!": 3, "+": 9, "-": 9}
_R_SPELLING = {"**": "^", "//": "%/%", "%": "%%"}
_CLOSING = {"(": ")", "[": "]"}


class Node(NamedTuple):
    """A token, or a tree of them, with its place in the text.

    Tokens are of kind name, quoted, number, string, symbol, stray or end. Trees are of kind group
    (brackets), unary, binary, call or keyword (a named argument).
    """

    kind: str
    value: str
    start: int
    end: int
    children: Sequence["Node"] = ()

    def bare(self) -> "Node":
        """The node without the brackets around it."""
        node = self
        while node.kind == "group":
            node = node.children[0]
        return node

    def number(self) -> float:
        return float(self.value.removesuffix("L"))

    def is_dot(self) -> bool:
        return self.kind == "name" and self.value == "."


def error_at(text: str, node: Node, message: str) -> IwlsError:
    """An error that shows the formula, with carets under the node."""
    first = max(node.start - 60, 0)
    before = ("..." if first else "") + text[first : node.start]
    after = text[node.start : first + 100] + ("..." if len(text) > first + 100 else "")
    shown = "".join(letter if letter.isprintable() else " " for letter in before + after)
    carets = "^" * max(min(node.end - node.start, len(after)), 1)
    return IwlsError(f"{message}\n  {shown}\n  {' ' * len(before)}{carets}")


def tokenize(text: str) -> Iterator[Node]:
    """The tokens of any text, quotes removed, and then one of kind end."""
    if len(text) > MOST_CHARACTERS:
        raise IwlsError(
            f"The formula is too long: {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "A '.' stands for all other columns."
        )
    for match in _TOKEN.finditer(text):
        kind, value = match.lastgroup or "", match.group()
        if kind in ("quoted", "string"):
            value = _ESCAPE.sub(r"\1", value[1:-1])
        yield Node(kind, value, *match.span())
    yield Node("end", "", len(text), len(text))


def parse_sides(text: str) -> tuple[Node | None, Node]:
    """The trees on the left of `~`, if there is one, and on the right."""
    parser = _Parser(text)
    left = None
    if parser.skip("~"):
        right = parser.expression()
    else:
        right = parser.expression()
        if parser.skip("~"):
            left, right = right, parser.expression()
    if parser.next.kind != "end":
        raise parser.unexpected()
    return left, right


class _Parser:
    """Precedence climbing. A chain such as `a + b + c` is a loop, so only nesting uses the stack."""

    def __init__(self, text: str) -> None:
        self.text, self.nesting = text, 0
        self.tokens = tokenize(text)
        self.last = self.next = next(self.tokens)

    def take(self) -> Node:
        self.last, self.next = self.next, next(self.tokens, self.next)
        return self.last

    def at(self, symbol: str) -> bool:
        return self.next.value == symbol and self.next.kind == "symbol"

    def skip(self, symbol: str) -> bool:
        if found := self.at(symbol):
            self.take()
        return found

    def expression(self, weakest: int = 0) -> Node:
        self.nesting += 1
        if self.nesting > MOST_NESTING:
            message = f"The formula is nested too deeply: the limit is {MOST_NESTING} levels of brackets."
            raise error_at(self.text, self.next, message)
        left = self.operand()
        while self.next.kind == "symbol" and (strength := _INFIX.get(self.next.value, -1)) >= weakest:
            token = self.take()
            operator = _R_SPELLING.get(token.value, token.value)
            if operator in COMPARISONS and left.kind == "binary" and left.value in COMPARISONS:
                raise error_at(self.text, token, "Comparisons cannot be chained. Write a < x & x < b.")
            right = self.expression(strength if operator == "^" else strength + 1)
            left = Node("binary", operator, left.start, right.end, (left, right))
        self.nesting -= 1
        return left

    def operand(self) -> Node:
        token = self.take()
        if token.kind == "name" and self.at("("):
            arguments = self.arguments(self.take())
            return Node("call", token.value, token.start, self.last.end, arguments)
        if token.kind in ("name", "quoted", "number", "string"):
            return token
        if token.kind == "stray":
            raise self.stray(token)
        if token.value in _PREFIX:
            inner = self.expression(_PREFIX[token.value])
            return Node("unary", token.value, token.start, inner.end, (inner,))
        if token.value in _CLOSING:
            inside = self.arguments(token)
            if token.value == "(" and len(inside) == 1 and inside[0].kind != "keyword":
                return Node("group", "", token.start, self.last.end, inside)
            return Node("call", "c", token.start, self.last.end, inside)  # Python's list or tuple
        found = "the formula ends" if token.kind == "end" else f"found {token.value!r}"
        raise error_at(self.text, token, f"Expected a column or a term, but {found}.")

    def arguments(self, opening: Node) -> list[Node]:
        closing, arguments = _CLOSING[opening.value], []
        while not self.skip(closing):
            argument = self.expression()
            if argument.kind == "name" and self.skip("="):
                value = self.expression()
                argument = Node("keyword", argument.value, argument.start, value.end, (value,))
            arguments.append(argument)
            if self.next.kind == "end":
                raise error_at(self.text, opening, f"This bracket is never closed. Add {closing!r}.")
            if not (self.at(closing) or self.skip(",")):
                raise self.unexpected()
        return arguments

    def unexpected(self) -> IwlsError:
        token = self.next
        if token.kind == "stray":
            return self.stray(token)
        advice = "Join terms with '+', and put a column name with spaces or signs in `backticks`."
        if token.kind == "symbol":
            advice = {
                "~": "A formula has one '~', outside all brackets.",
                "=": "Write '~' after the response, and '==' to compare.",
                ")": "It closes no bracket.",
                "[": "Name columns alone, as in y ~ x, and select rows before fitting.",
            }.get(token.value, advice)
        return error_at(self.text, token, f"Unexpected {shorten(token.value)!r} in the formula. {advice}")

    def stray(self, token: Node) -> IwlsError:
        if token.value[0] in "`'\"":
            return error_at(self.text, token, f"This quote is never closed. Add {token.value[0]}.")
        message = (
            f"The character {token.value!r} has no meaning in a formula. "
            "Use plain quotes and signs, and put an unusual column name in `backticks`."
        )
        return error_at(self.text, token, message)

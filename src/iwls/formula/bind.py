"""Syntax trees to expressions: names become columns, and calls are checked."""

from bisect import bisect_left, insort

from iwls.errors import IwlsError, suggestion
from iwls.formula.constants import Constants, as_list
from iwls.formula.expressions import Binary, Call, Constant, Expr, Literal, Name, Unary
from iwls.formula.limits import MOST_DEPTH
from iwls.formula.names import CONSTANTS, KEYWORDS, Columns, shorten, spell
from iwls.formula.signatures import (
    OPERATOR_FUNCTIONS,
    OPTION_SPELLINGS,
    PATSY_FACTOR,
    SIGNATURES,
    Option,
    Signature,
    conflict,
    r_name,
)
from iwls.formula.syntax import Node, error_at

_MISPLACED = {
    "cbind": "cbind(successes, failures) can only be the whole response.",
    "offset": "offset() must be a term of its own, as in y ~ x + offset(log(time)).",
}
_ADVICE = {
    "c": "A list of values belongs after %in%, or in an option such as knots=. Join terms with '+'.",
    **dict.fromkeys(("mean", "center"), "To centre a column, write scale(x, scale=FALSE)."),
    **dict.fromkeys(("sd", "std", "standardize"), "To standardize a column, write scale(x)."),
    **dict.fromkeys(("min", "max"), "To cap a column, write pmin(x, 10) or pmax(x, 0)."),
    **dict.fromkeys(("s", "te", "cr", "rcs"), "For a smooth curve, write ns(x, df=4)."),
}


class Binder:
    """Gives meaning to the trees of one text."""

    def __init__(self, text: str, columns: Columns) -> None:
        self.text, self.columns, self.constants = text, columns, Constants(text)
        self.dot: Expr | None = None
        """What `.` means in an expression: the old response, on the left of an update."""
        self.edits: list[tuple[int, int, str]] = []
        """Stretches of the text that do not say exactly what they mean, each with words that do."""

    def error(self, node: Node, message: str) -> IwlsError:
        return error_at(self.text, node, message)

    def respell(self, node: Node, words: str) -> None:
        insort(self.edits, (node.start, node.end, words))

    def source(self, start: int, end: int) -> str:
        """A stretch of the text, as written but for the edits."""
        parts = []
        within = slice(bisect_left(self.edits, (start,)), bisect_left(self.edits, (end,)))
        for first, last, words in self.edits[within]:
            parts += [self.text[start:first], words]
            start = last
        return "".join(parts) + self.text[start:end]

    def whole(self, node: Node, allowed: str) -> Expr:
        """An expression that may be, but not contain, a call of the `allowed` function."""
        node = node.bare()
        if node.kind == "call" and node.value == allowed:
            return self._call(node, 0)
        return self.expression(node)

    def expression(self, node: Node, depth: int = 0) -> Expr:
        node = node.bare()
        if depth > MOST_DEPTH:
            message = (
                f"This expression is too long: the limit is {MOST_DEPTH} operations in a row. "
                "Compute it as a column of the data."
            )
            raise self.error(node, message)
        if node.kind == "name":
            return self._name(node)
        if node.kind == "quoted":
            return self.column(node, node.value)
        if node.kind == "call":
            if message := _MISPLACED.get(r_name(node.value), ""):
                raise self.error(node, message)
            return self._call(node, depth)
        if node.kind == "unary":
            operand = self.expression(node.children[0], depth + 1)
            return Unary(node.value, operand, self.source(node.start, node.end))
        if node.kind == "binary":
            return self._binary(node, node.value, depth)
        return Literal(self.constants.value(node), self.source(node.start, node.end))

    def column(self, node: Node, name: str) -> Name:
        matches = self.columns.matches(name)
        if len(matches) != 1:
            raise self.error(node, f"The data has no column {shorten(name)!r}. {self._advice(node, name)}")
        if matches[0] != name:
            self.respell(node, spell(matches[0]))
        return Name(matches[0])

    def _advice(self, node: Node, name: str) -> str:
        for column in self.columns.names:
            if len(column) > len(name) and self.text.startswith(column, node.start):
                return f"Write {spell(column)}, with the backticks."
        return self.columns.advice(name)

    def _name(self, node: Node) -> Expr:
        name = node.value
        if name == ".":
            if self.dot is None:
                raise self.error(node, "A '.' stands for terms, and cannot be used here. Name a column.")
            is_operation = isinstance(self.dot, Unary | Binary)
            self.respell(node, f"({self.dot.text})" if is_operation else self.dot.text)
            return self.dot
        if name in KEYWORDS or (name in CONSTANTS and name not in self.columns.exact):
            return Literal(CONSTANTS[name], name)
        return self.column(node, name)

    def _binary(self, node: Node, operator: str, depth: int) -> Expr:
        if operator == ":":
            raise self.error(node, "':' joins terms, and cannot be used here. Multiply numbers with '*'.")
        left = self.expression(node.children[0], depth + 1)
        if operator == "%in%":
            right: Expr = Literal(as_list(self.constants.value(node.children[1])))
        else:
            right = self.expression(node.children[1], depth + 1)
        return Binary(operator, left, right, self.source(node.start, node.end))

    def _call(self, node: Node, depth: int) -> Expr:
        function = r_name(node.value)
        if function == "Q":
            if [child.kind for child in node.children] != ["string"]:
                raise self.error(node, 'Q() takes a column name in quotes, as in Q("unit price").')
            return self.column(node, node.children[0].value)
        if function in OPERATOR_FUNCTIONS and len(node.children) == 2:
            return self._binary(node, OPERATOR_FUNCTIONS[function], depth)
        if function not in SIGNATURES:
            advice = _ADVICE.get(function) or suggestion(shorten(function), SIGNATURES)
            known = "" if function == "c" else f"Formulas have no function {shorten(node.value)!r}. "
            raise self.error(node, known + advice)
        signature = PATSY_FACTOR if node.value == "C" else SIGNATURES[function]
        data, given = self._match(node, signature)
        args = tuple(self.expression(child, depth + 1) for child in data)
        reference = self._reference(given.pop("contrast")) if "contrast" in given else None
        options = {name: self._option(name, signature.options[name], child) for name, child in given.items()}
        if message := conflict(function, options):
            raise self.error(node, message)
        if reference is not None:
            options["reference"] = reference
        return Call(function, args, tuple(sorted(options.items())), self.source(node.start, node.end))

    def _match(self, call: Node, signature: Signature) -> tuple[list[Node], dict[str, Node]]:
        """Pair arguments with parameters as R does: by name, or its start, and then by position."""
        parameters = (*signature.data, *signature.options)
        usage = f"{call.value}({', '.join(parameters)}{', ...' * signature.variadic})"
        given: dict[str, Node] = {}
        unnamed = [child for child in call.children if child.kind != "keyword"]
        for child in call.children:
            if child.kind == "keyword":
                name = OPTION_SPELLINGS.get(child.value, child.value)
                found = [name] if name in parameters else [p for p in parameters if p.startswith(name)]
                if len(found) != 1:
                    message = f"{call.value}() has no argument {shorten(child.value)!r}. Use {usage}."
                    raise self.error(child, message)
                if found[0] in given:
                    raise self.error(child, f"The argument {found[0]!r} is given twice.")
                given[found[0]] = child.children[0]
        free = [name for name in parameters if name not in given]
        given.update(zip(free, unnamed, strict=False))
        extra = unnamed[len(free) :]
        if extra and not signature.variadic:
            raise self.error(extra[0], f"Too many arguments. Use {usage}.")
        for name in (*signature.data, *signature.required):
            if name not in given:
                raise self.error(call, f"The argument {name!r} is missing. Use {usage}.")
        return [given.pop(name) for name in signature.data] + extra, given

    def _option(self, name: str, option: Option, node: Node) -> Constant:
        value = self.constants.value(node)
        if option.is_list:
            value = as_list(value)
        if not option.accepts(value):
            raise self.error(node, f"The argument {name!r} must be {option.wanted}.")
        return value

    def _reference(self, node: Node) -> Constant | None:
        """The reference level in `Treatment("a")`, if it names one."""
        if node.kind not in ("name", "call") or node.value not in ("Treatment", "contr.treatment"):
            raise self.error(node, 'Factors get treatment contrasts only. Write C(x, Treatment("a")).')
        option = PATSY_FACTOR.options["contrast"]
        _, given = self._match(node, Signature((), {"reference": option}))
        return self._option("reference", option, given["reference"]) if given else None

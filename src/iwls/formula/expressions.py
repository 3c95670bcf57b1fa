"""Expressions over columns. Two are equal when they mean the same, however they were spelled."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

from iwls.formula.names import spell

Scalar = str | bool | float
Constant = Scalar | tuple[Scalar, ...]


class Expr:
    """A column, a constant, or something computed from them."""

    key: str
    """The canonical spelling."""
    text: str
    """The label: as the user wrote it."""

    @property
    def children(self) -> tuple["Expr", ...]:
        """The expressions from which this one is computed."""
        return ()

    def walk(self) -> Iterator["Expr"]:
        """This expression and all inside it, from left to right."""
        todo = [self]
        while todo:
            yield (expr := todo.pop())
            todo.extend(reversed(expr.children))

    def _identify(self, key: str, written: str = "") -> None:
        self.__dict__.update(key=key, text=written or key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Shallower than the default, so that the deepest expression allowed can still be pickled.
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False, repr=False)
class Name(Expr):
    """A column."""

    name: str

    def __post_init__(self) -> None:
        self._identify(spell(self.name))


@dataclass(frozen=True, eq=False, repr=False)
class Literal(Expr):
    """A constant; a tuple only on the right of `%in%`."""

    value: Constant
    written: str = ""

    def __post_init__(self) -> None:
        self._identify(_spell_constant(self.value), self.written)


@dataclass(frozen=True, eq=False, repr=False)
class Call(Expr):
    """A function, by R's name, with its data arguments and its constant options, by R's names."""

    function: str
    args: tuple[Expr, ...]
    keywords: tuple[tuple[str, Constant], ...] = ()
    written: str = ""

    def __post_init__(self) -> None:
        options = [f"{name}={_spell_constant(value)}" for name, value in sorted(self.keywords)]
        inside = ", ".join([arg.key for arg in self.args] + options)
        self._identify(f"{self.function}({inside})", self.written)

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args

    def option(self, name: str, default: Any = None) -> Any:
        """The value given for an option, or else the default."""
        return dict(self.keywords).get(name, default)


@dataclass(frozen=True, eq=False, repr=False)
class Unary(Expr):
    """`-x`, `+x` or `!x`."""

    operator: str
    operand: Expr
    written: str = ""

    def __post_init__(self) -> None:
        self._identify(f"({self.operator}{self.operand.key})", self.written)

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.operand,)


@dataclass(frozen=True, eq=False, repr=False)
class Binary(Expr):
    """Arithmetic, a comparison or logic, with R's spelling of the operator."""

    operator: str
    left: Expr
    right: Expr
    written: str = ""

    def __post_init__(self) -> None:
        self._identify(f"({self.left.key} {self.operator} {self.right.key})", self.written)

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.left, self.right)


def _spell_constant(value: Constant) -> str:
    if isinstance(value, tuple):
        return f"c({', '.join(map(_spell_constant, value))})"
    if isinstance(value, str):
        return repr(value)
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    return repr(float(value)).removesuffix(".0").replace("inf", "Inf").replace("nan", "NA")


def columns_of(*exprs: Expr) -> tuple[str, ...]:
    """The distinct columns that the expressions read, in order of appearance."""
    names: dict[str, None] = {}
    for expr in exprs:
        for part in (expr,) if isinstance(expr, Name) else expr.walk():
            if isinstance(part, Name):
                names[part.name] = None
    return tuple(names)

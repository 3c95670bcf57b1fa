"""The seam between statistics and storage: rows in parts, reached only through passes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from iwls.engine.threads import run_in_order

T = TypeVar("T")
U = TypeVar("U")


def add(left: Any, right: Any) -> Any:
    """Add two results of a pass.

    Tuples add member by member and dicts key by key, None adds nothing, and all else uses `+`,
    so lists concatenate.
    """
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        sums = [add(a, b) for a, b in zip(left, right, strict=True)]
        return type(left)(*sums) if hasattr(left, "_fields") else tuple(sums)
    if isinstance(left, dict):
        return left | {key: add(left.get(key), value) for key, value in right.items()}
    return left + right


class Parts(ABC, Generic[T]):
    """Rows split into one or more parts, wherever they live.

    Functions given to these methods may run on any thread or machine. They must not change their
    part, and should capture only small things: never a fit, a source or another `Parts`.
    """

    local = True
    """Whether the parts are in this process, so that a pass may cheaply return a sample of rows."""

    @abstractmethod
    def each(self, function: Callable[[T], U]) -> Iterator[U]:
        """The function's result for each part, in order."""

    @abstractmethod
    def store(self, function: Callable[[T], Sequence[U]]) -> "Parts[U]":
        """Turn each part into new parts, once, and keep those for later passes."""

    def sum(self, function: Callable[[T], U]) -> U:
        """Run a pass: the function's results, joined by `add` in an order fixed by the data."""
        total: Any = None
        for result in self.each(function):
            total = add(total, result)
        return total

    def map(self, function: Callable[[T], U]) -> "Parts[U]":
        """A view that applies the function afresh in each pass, and stores nothing."""
        return Mapped(self, function)

    def amend(self, function: Callable[[T], U]) -> "Parts[U]":
        """Like `map`, for a function whose result shares most of its part's memory and may be kept."""
        return self.map(function)


class Mapped(Parts[U]):
    """Other parts, seen through a function."""

    def __init__(self, parent: Parts[Any], view: Callable[[Any], U]) -> None:
        self.parent, self.view, self.local = parent, view, parent.local

    def each(self, function: Callable[[U], T]) -> Iterator[T]:
        return self.parent.each(self._through(function))

    def store(self, function: Callable[[U], Sequence[T]]) -> Parts[T]:
        return self.parent.store(self._through(function))

    def sum(self, function: Callable[[U], T]) -> T:
        return self.parent.sum(self._through(function))

    def _through(self, function: Callable[[U], T]) -> Callable[[Any], T]:
        view = self.view
        return lambda part: function(view(part))


class InMemory(Parts[T]):
    """Parts held in a list, with passes on our own threads."""

    def __init__(self, items: Sequence[T]) -> None:
        self.items = items

    def each(self, function: Callable[[T], U]) -> Iterator[U]:
        return iter(run_in_order(function, self.items, _append, []))

    def sum(self, function: Callable[[T], U]) -> U:
        return run_in_order(function, self.items, add, None)

    def store(self, function: Callable[[T], Sequence[U]]) -> Parts[U]:
        return InMemory([new for made in self.each(function) for new in made])

    def amend(self, function: Callable[[T], U]) -> Parts[U]:
        return InMemory(list(self.each(function)))


def _append(results: list[Any], result: Any) -> list[Any]:
    results.append(result)
    return results

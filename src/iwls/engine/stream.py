"""Passes over parts that are fetched when needed, so that only a few are in memory at once."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

from iwls import progress
from iwls.engine.budget import COLUMNS_SHARE
from iwls.engine.parts import InMemory, Mapped, Parts, add
from iwls.engine.shelf import Shelf
from iwls.engine.threads import get_threads, run_in_order

T = TypeVar("T")
U = TypeVar("U")

Run = Callable[[], Iterable[T]]
"""Fetches some consecutive parts, one after the other. Different runs may be fetched at once."""


class Stream(Parts[T]):
    """Parts in runs. Each thread works through one run at a time."""

    def __init__(self, runs: Sequence[Run[T]]) -> None:
        self.runs = runs

    @staticmethod
    def kept(items: Iterable[U], function: Callable[[U], Sequence[T]]) -> "Stream[T]":
        """The columns made from items that can be read only once and in order."""
        with Shelf(COLUMNS_SHARE) as shelf:
            return Stream(_drain(lambda item: shelf.put(function(item)), iter(items)))

    def each(self, function: Callable[[T], U]) -> Iterator[U]:
        # Nothing runs between windows, so a reader may stop at any point and leave nothing behind.
        parts = (part for run in self.runs for part in run())
        while window := list(itertools.islice(parts, 2 * get_threads())):
            yield from InMemory(window).each(function)

    def sum(self, function: Callable[[T], U]) -> U:
        stop = threading.Event()

        def total(run: Run[T]) -> Any:
            try:
                return reduce(add, map(function, _until(stop, run())), None)
            except KeyboardInterrupt:
                stop.set()
                raise

        try:
            return run_in_order(total, self.runs, add, None)
        finally:
            stop.set()

    def store(self, function: Callable[[T], Sequence[U]]) -> "Stream[U]":
        with Shelf() as shelf:
            return Stream(self.sum(lambda part: [shelf.put(function(part))]))

    def map(self, function: Callable[[T], U]) -> "Stream[U]":
        return _Viewed(self, function)


class _Viewed(Stream[U]):
    """A stream seen through a function, which `each` leaves to the threads rather than to the one reader."""

    def __init__(self, parent: Stream[Any], view: Callable[[Any], U]) -> None:
        super().__init__([partial(applied, view, run) for run in parent.runs])
        self._mapped = Mapped(parent, view)

    def each(self, function: Callable[[U], T]) -> Iterator[T]:
        return self._mapped.each(function)


def applied(function: Callable[[T], U], run: Run[T]) -> Iterator[U]:
    """The run's parts, seen through the function."""
    return map(function, run())


def _until(stop: threading.Event, parts: Iterable[T]) -> Iterator[T]:
    """A run may be a whole file, which Ctrl-C should not have to wait for."""
    for part in parts:
        if stop.is_set():
            return
        yield part
        progress.pulse()


def _drain(function: Callable[[T], U], items: Iterator[T]) -> list[U]:
    """The function's results in order. Threads take turns at the items, and hold one each."""
    results: dict[int, U] = {}
    errors: dict[int, Exception] = {}
    positions, turn, stop = itertools.count(), threading.Lock(), threading.Event()

    def work(_: int) -> None:
        try:
            while not stop.is_set():
                with turn:
                    position = next(positions)
                    taken = list(itertools.islice(items, 1))
                if not taken:
                    return
                results[position] = function(taken.pop())
                progress.pulse()
        except Exception as error:
            errors[position] = error
        finally:
            stop.set()

    InMemory(range(get_threads())).sum(work)
    if errors:
        raise errors[min(errors)]
    return [results[position] for position in sorted(results)]

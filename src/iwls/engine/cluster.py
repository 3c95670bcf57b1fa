"""Passes over parts that stay on the workers of a Dask cluster, so that only sums travel."""

import itertools
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import cloudpickle
from dask.task_spec import Task, TaskRef

from iwls import progress
from iwls.engine.allocator import reusing_memory
from iwls.engine.parts import Parts, add
from iwls.engine.shelf import flatten
from iwls.engine.threads import run_in_order
from iwls.errors import IwlsError

T = TypeVar("T")
U = TypeVar("U")

_FAN_IN = 16
"""How many sums one task adds."""
_LARGEST_REPEATED = 20_000
"""A function of more bytes than this is sent once, rather than with each task."""
_READ_AHEAD = 8
"""How many bundles' results `each` brings to the client at once."""
_PATIENCE = 0.25


class Bundle:
    """The parts that one task works on."""

    def __init__(self, parts: Iterable[Any]) -> None:
        self.parts = list(parts)
        self._size = sum(len(view) for part in self.parts for view in flatten(part))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.parts)

    def __sizeof__(self) -> int:
        """By this Dask knows to bring tasks to the parts, and when to spill them."""
        return self._size


class _Raised(NamedTuple):
    """An error as a task's result: the first in the rows' order wins, and workers log no traceback."""

    error: Exception


Work = Callable[[Iterable[Any]], Any]
"""A function of all the parts in a bundle."""


class OnCluster(Parts[T]):
    """Futures of bundles. Each is computed, never scattered, so Dask can rebuild any that is lost."""

    local = False

    def __init__(
        self, client: Any, futures: Sequence[Any], views: Sequence[Callable[[Any], Any]] = ()
    ) -> None:
        self.client, self.futures, self.views = client, futures, views

    @staticmethod
    def of(client: Any, bundle: Callable[[Any], Iterable[T]], recipes: Iterable[Any]) -> "OnCluster[T]":
        """A bundle made from each recipe. The scheduler keeps the recipes."""
        futures: list[Any] = []
        with cancelling(client, futures):
            for recipe in recipes:
                (key,) = _new_keys("read", 1)
                futures += _submit(client, {key: Task(key, bundle, recipe)}, [key])
        return OnCluster(client, futures)

    def each(self, function: Callable[[T], U]) -> Iterator[U]:
        for first in range(0, len(self.futures), _READ_AHEAD):
            window = OnCluster[T](self.client, self.futures[first : first + _READ_AHEAD], self.views)
            yield from window.sum(lambda part: [function(part)]) or ()

    def sum(self, function: Callable[[T], U]) -> U:
        """Sums are added on the workers, in a tree that the number of bundles alone decides."""
        graph, keys = self._tasks(lambda parts: reduce(add, map(function, parts), None))
        while len(keys) > 1:
            groups = [keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN)]
            keys = _new_keys("add", len(groups))
            for key, group in zip(keys, groups, strict=True):
                graph[key] = Task(key, _add_all, *map(TaskRef, group))
        (future,) = _run(self.client, graph, keys)
        with cancelling(self.client, [future]), translated():
            return checked(future.result())

    def store(self, function: Callable[[T], Sequence[U]]) -> "OnCluster[U]":
        tasks = self._tasks(lambda parts: Bundle(itertools.chain.from_iterable(map(function, parts))))
        return OnCluster(self.client, _run(self.client, *tasks))

    def map(self, function: Callable[[T], U]) -> "OnCluster[U]":
        return OnCluster(self.client, self.futures, (*self.views, function))

    def changed(self, changes: Sequence[Work]) -> "OnCluster[T]":
        """With each bundle's parts replaced by what its own function makes of them, spread evenly."""
        futures: list[Any] = []
        with cancelling(self.client, futures), reaching(self.client):
            homes = _even_homes(self.client, self.futures)
            for change, future, home in zip(changes, self.futures, homes, strict=True):
                (key,) = _new_keys("place", 1)
                task = Task(key, perform, self.packed(partial(_bundled, change)), TaskRef(future.key))
                futures += self.client.get(
                    {key: task}, [key], sync=False, workers=home, allow_other_workers=bool(home)
                )
        return OnCluster(self.client, _finished(self.client, futures))

    def packed(self, work: Work) -> bytes:
        """The work with this object's views, for `perform`. Pickling once spares Dask from doing so often."""
        try:
            return cloudpickle.dumps((self.views, work))
        except (TypeError, pickle.PicklingError) as error:
            raise IwlsError(
                f"A custom family or link must be picklable to reach workers: {error}."
            ) from error

    def _tasks(self, work: Work) -> tuple[dict[Any, Any], list[Any]]:
        graph: dict[Any, Any] = {}
        packed: Any = self.packed(work)
        if len(packed) > _LARGEST_REPEATED:
            (key,) = _new_keys("work", 1)
            graph[key], packed = Task(key, bytes, packed), TaskRef(key)
        keys = _new_keys("pass", len(self.futures))
        for key, future in zip(keys, self.futures, strict=True):
            graph[key] = Task(key, perform, packed, TaskRef(future.key))
        return graph, keys


def _bundled(change: Work, parts: Iterable[Any]) -> Bundle:
    return Bundle(change(parts))


def _even_homes(client: Any, futures: Sequence[Any]) -> list[str | None]:
    """A worker for each bundle: its own, unless that has over its share. Each pass waits for the busiest."""
    threads, holders = client.nthreads(), client.who_has(futures)
    room = {worker: len(futures) * count / sum(threads.values()) for worker, count in threads.items()}
    homes: list[str | None] = []
    for future in futures:
        own = [worker for worker in holders.get(future.key, ()) if room.get(worker, 0) > 0]
        homes.append(home := max(own or room, key=room.__getitem__, default=None))
        if home is not None:
            room[home] -= 1
    return homes


def _new_keys(name: str, count: int) -> list[tuple[str, int]]:
    group = f"iwls-{name}-{uuid.uuid4().hex}"
    return [(group, at) for at in range(count)]


def _submit(client: Any, graph: dict[Any, Any], keys: list[Any]) -> list[Any]:
    """Start the graph in one message, and return these keys' futures."""
    with reaching(client):
        return client.get(graph, keys, sync=False)


def _run(client: Any, graph: dict[Any, Any], keys: list[Any]) -> list[Any]:
    """The same, once they are done."""
    return _finished(client, _submit(client, graph, keys))


def _finished(client: Any, futures: list[Any]) -> list[Any]:
    with cancelling(client, futures), translated():
        for future in futures:
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(_PATIENCE)
                progress.pulse()
    return futures


@contextmanager
def reaching(client: Any) -> Iterator[None]:
    """For sending tasks to a client."""
    if client.status != "running":
        raise IwlsError("The Dask client that held this fit's rows is closed. Connect, and fit it again.")
    with translated(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


@contextmanager
def translated() -> Iterator[None]:
    """Turn whatever a user's Dask graph raises into our error."""
    try:
        yield
    except (IwlsError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:600].rstrip(".")
        raise IwlsError(f"Dask could not compute the rows: {type(error).__name__}: {detail}.") from error


@contextmanager
def cancelling(client: Any, futures: list[Any]) -> Iterator[None]:
    """After any error, Ctrl-C too, none of these futures' tasks is left to run."""
    try:
        yield
    except BaseException:
        if client.status == "running":
            client.cancel(futures)
        raise


def perform(packed: bytes, bundle: Iterable[Any] | _Raised) -> Any:
    """Run packed work on a worker."""
    if isinstance(bundle, _Raised):
        return bundle
    views, work = pickle.loads(packed)
    parts: Iterable[Any] = bundle
    for view in views:
        parts = map(view, parts)
    return guarded(work, parts)


def guarded(function: Callable[[T], Any], argument: T) -> Any:
    """Call as a pass would, on this one thread: the cluster's own threads already fill the cores."""
    try:
        with reusing_memory():
            return run_in_order(function, [argument], add, None)
    except IwlsError as error:
        return _Raised(error)


def checked(result: Any) -> Any:
    if isinstance(result, _Raised):
        raise result.error
    return result


def _add_all(*results: Any) -> Any:
    raised = next((result for result in results if isinstance(result, _Raised)), None)
    return raised or guarded(partial(reduce, add), results)

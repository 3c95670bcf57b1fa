"""Our own thread pool over parts, with BLAS held to one thread meanwhile."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from iwls import progress
from iwls.errors import IwlsError, whole

T = TypeVar("T")
U = TypeVar("U")
S = TypeVar("S")

_MOST_THREADS = 256
_NUMBERS_FOR_THREADS, _SECONDS_ALONE = 1_500_000, 0.0006
"""Handing the GIL to and fro doubles the time of a short pass. So one over few `numbers` starts alone."""


class _Process:
    """What all threads of this process share."""

    def __init__(self) -> None:
        self.threads: int | None = None
        self.blas: list[Any] | None = None
        self.blas_threads: list[int] = []
        self.start_afresh()
        # Having freed one large block, glibc keeps freed memory for reuse. Otherwise it would return each
        # block's temporaries to the system, and their page faults would cost a fifth of a pass.
        np.empty(30 << 20, np.uint8)

    def start_afresh(self) -> None:
        """A forked child inherits no threads, so it needs its own pool, lock and count."""
        self.pool = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="iwls")
        self.lock = threading.Lock()
        self.holders = 0
        self.restore_blas()

    def hold_blas(self) -> None:
        with self.lock:
            self.holders += 1
            if self.holders == 1:
                if self.blas is None:
                    self.blas = ThreadpoolController().select(user_api="blas").lib_controllers
                self.blas_threads = [library.num_threads for library in self.blas]
                for library in self.blas:
                    library.set_num_threads(1)

    def release_blas(self) -> None:
        with self.lock:
            self.holders = max(self.holders - 1, 0)
            if self.holders == 0:
                self.restore_blas()

    def restore_blas(self) -> None:
        for library, threads in zip(self.blas or [], self.blas_threads, strict=False):
            library.set_num_threads(threads)
        self.blas_threads = []


class _Thread(threading.local):
    computing = False
    in_pass = False


_process, _thread = _Process(), _Thread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.start_afresh)


def set_threads(count: int | None) -> None:
    """Set how many threads iwls uses; None restores the default. The count changes no result."""
    _process.threads = None if count is None else whole("The thread count", count)


def get_threads() -> int:
    """The thread count: as set, else `IWLS_THREADS`, else the CPUs that this process may use."""
    if _process.threads is not None:
        return _process.threads
    if given := os.environ.get("IWLS_THREADS"):
        if not given.isdecimal() or int(given) < 1:
            raise IwlsError(f"IWLS_THREADS must be a whole number of 1 or more, not {given!r}.")
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def computing() -> Iterator[None]:
    """Hold BLAS to one thread and silence NumPy's warnings; also works as a decorator.

    Wrap whole computations: idle BLAS threads spin between passes and would slow ours.
    """
    if _thread.computing:
        yield
        return
    _process.hold_blas()
    _thread.computing = True
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _thread.computing = False
        _process.release_blas()


class _Job(Generic[T, U, S]):
    """One pass. Threads take items as they come free; results are joined in the items' order."""

    def __init__(
        self, function: Callable[[T], U], items: Sequence[T], join: Callable[[S, U], S], total: S
    ) -> None:
        self.function, self.items, self.join, self.total = function, items, join, total
        self.todo = iter(range(len(items)))
        self.waiting: dict[int, U] = {}
        self.errors: dict[int, Exception] = {}
        self.joined, self.stopped = 0, False
        self.lock = threading.Lock()

    def work(self, until: float = math.inf) -> None:
        was_in_pass, _thread.in_pass = _thread.in_pass, True
        try:
            with computing():
                while not self.stopped and (position := next(self.todo, None)) is not None:
                    self._run(position)
                    progress.pulse()
                    if time.perf_counter() > until:
                        break
        finally:
            _thread.in_pass = was_in_pass

    def _run(self, position: int) -> None:
        try:
            self.waiting[position] = self.function(self.items[position])
            with self.lock:
                while self.joined in self.waiting:
                    self.total = self.join(self.total, self.waiting.pop(self.joined))
                    self.joined += 1
        except Exception as error:
            self.errors[position], self.stopped = error, True


def run_in_order(function: Callable[[T], U], items: Sequence[T], join: Callable[[S, U], S], total: S) -> S:
    """Apply the function to the items on the pool, and fold the results into `total` in order."""
    if len(items) == 1 and _thread.computing:
        progress.pulse()
        return join(total, function(items[0]))
    job = _Job(function, items, join, total)
    if len(items) > 1 and len(items) * getattr(items[0], "numbers", math.inf) < _NUMBERS_FOR_THREADS:
        job.work(until=time.perf_counter() + _SECONDS_ALONE)
    threads = 1 if _thread.in_pass else min(get_threads(), len(items) - job.joined)
    helpers = [_process.pool.submit(job.work) for _ in range(threads - 1)]
    try:
        job.work()
    finally:
        job.stopped = True
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if job.errors:
        raise job.errors[min(job.errors)]
    return job.total

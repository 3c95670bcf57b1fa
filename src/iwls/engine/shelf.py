"""Keeping parts between passes: in memory while they fit one shared budget, and then on disk."""

import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from io import BufferedRandom
from typing import Any, TypeVar

import numpy as np

from iwls.engine.budget import get_memory_budget
from iwls.errors import IwlsError

T = TypeVar("T")

_held: dict[object, int] = {}
"""The bytes that each live shelf keeps in memory."""


def flatten(value: object) -> list[memoryview]:
    """The value's pickle, followed by the memory of its arrays, which is not copied."""
    buffers: list[pickle.PickleBuffer] = []
    head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [memoryview(head), *(buffer.raw() for buffer in buffers)]


class Shelf:
    """One store's parts. Its memory and its files are given back when nothing refers to it.

    The files have no names, so no one else can open them and they vanish however the process ends.
    """

    def __init__(self, share: float = 1.0) -> None:
        """Parts stay in memory while all shelves together hold at most this share of the budget."""
        self._limit = share * get_memory_budget()
        self._key, self._lock = object(), threading.Lock()
        self._files: dict[int, BufferedRandom] = {}
        """One for each thread, since a system lets only one thread at a time extend a file."""
        self._release = weakref.finalize(self, _release, self._key, self._files)

    def __enter__(self) -> "Shelf":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        # A notebook keeps the last traceback, and with it this shelf, for as long as it likes.
        if error is not None:
            self._release()

    def __reduce__(self) -> Any:
        raise IwlsError("A fit to data that are read in pieces cannot be pickled. Use fit.save(path).")

    def put(self, parts: Sequence[T]) -> Callable[[], Iterable[T]]:
        """Keep the parts, and return the function that fetches them."""
        records = [flatten(part) for part in parts]
        size = sum(len(view) for record in records for view in record)
        with self._lock:
            if not self._release.alive:  # A thread may still be at work after Ctrl-C.
                return tuple
            if sum(_held.copy().values()) + size <= self._limit:
                _held[self._key] = _held.get(self._key, 0) + size
                return partial(self._kept, parts)
        try:
            return partial(self._load, *self._write(records))
        except OSError as error:
            raise IwlsError(
                f"Cannot keep rows in the temporary folder {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space, point TMPDIR at a larger disk, or raise iwls.set_memory_budget."
            ) from error

    def _kept(self, parts: Sequence[T]) -> Sequence[T]:
        """A method, so that the shelf's claim on the budget lasts as long as its parts."""
        return parts

    def _write(self, records: list[list[memoryview]]) -> tuple[BufferedRandom, int, list[list[int]]]:
        thread = threading.get_ident()
        if thread not in self._files:
            self._files[thread] = tempfile.TemporaryFile(prefix="iwls-")  # noqa: SIM115
        file = self._files[thread]
        start = file.tell()
        sizes = [list(map(file.write, record)) for record in records]
        file.flush()
        return file, start, sizes

    def _load(self, file: BufferedRandom, start: int, sizes: list[list[int]]) -> Iterator[Any]:
        """One part at a time, so that it is still in cache when it is used.

        Each array gets its own memory, or keeping a small one would keep all. Mapping the file
        instead would count its pages as this process's.
        """
        for record in sizes:
            buffers = [np.empty(size, np.uint8).data for size in record]
            for memory in buffers:
                self._read(file, memory, start)
                start += len(memory)
            yield pickle.loads(buffers[0], buffers=buffers[1:])

    def _read(self, file: BufferedRandom, memory: memoryview, start: int) -> None:
        while len(memory):
            if hasattr(os, "preadv"):  # Needs no file position, which threads and forked children share.
                count = os.preadv(file.fileno(), [memory], start)
            else:
                with self._lock:
                    file.seek(start)
                    count = file.readinto(memory)
            if not count:
                raise IwlsError("The temporary file that holds the rows was cut short. Fit the model again.")
            memory, start = memory[count:], start + count


def _release(key: object, files: dict[int, BufferedRandom]) -> None:
    _held.pop(key, None)
    for file in files.values():
        with suppress(OSError):  # Closing flushes, which fails again if the disk is full.
            file.close()

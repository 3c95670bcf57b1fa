"""Letting a Dask worker reuse freed memory while a pass runs.

Dask starts workers with MALLOC_TRIM_THRESHOLD_ set, so glibc returns each freed array to the system
and takes page faults for the next. That doubles the time of a pass, whose arrays are short-lived.
"""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
"""The numbers of these options of `mallopt`."""
_USUAL_MMAP_THRESHOLD = "131072"
_ROOMY = {_TRIM_THRESHOLD: 64 << 20, _MMAP_THRESHOLD: 8 << 20}

_lock = threading.Lock()
_users: set[object] = set()


@cache
def _settings() -> tuple[Any, dict[int, int]]:
    """`mallopt` and the process's own settings; none where glibc tunes itself or is not in use."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    mmap = os.environ.get("MALLOC_MMAP_THRESHOLD_", _USUAL_MMAP_THRESHOLD)
    if not (trim.isdecimal() and mmap.isdecimal() and platform.libc_ver()[0] == "glibc"):
        return None, {}
    return ctypes.CDLL(None).mallopt, {_TRIM_THRESHOLD: int(trim), _MMAP_THRESHOLD: int(mmap)}


@contextmanager
def reusing_memory() -> Iterator[None]:
    """The worker's own settings return when the last of its threads leaves."""
    (mallopt, own), user = _settings(), object()
    with _lock:
        _users.add(user)
        for option in own:
            mallopt(option, _ROOMY[option])
    try:
        yield
    finally:
        with _lock:
            _users.remove(user)
            if not _users:
                for option, value in own.items():
                    mallopt(option, value)

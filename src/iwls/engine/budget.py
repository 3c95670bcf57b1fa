"""How much memory the rows of large data may take."""

import math
import os
import re
from contextlib import suppress
from numbers import Real
from pathlib import Path

from iwls.errors import IwlsError

COLUMNS_SHARE = 1 / 3
"""Raw columns may take this much of the budget. The rest is for blocks, which are read more often."""

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?)b?|b)?\s*", re.I)
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ASSUMED_MEMORY = 8 << 30

_budget: int | None = None


def set_memory_budget(size: str | float | None) -> None:
    """Set how much memory all fits together may use to keep rows that are read in pieces.

    What does not fit goes to a temporary file. Data that are already in memory do not count.

    Args:
        size: Bytes, or text such as `"500MB"` or `"2 GiB"`. None restores the default, a quarter
            of the machine's memory.
    """
    global _budget
    if isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        power = " kmgt".index((match[2] or " ").lower())
        _budget = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    elif isinstance(size, Real) and not isinstance(size, bool) and 0 <= float(size) < math.inf:
        _budget = int(size)
    elif size is None:
        _budget = None
    else:
        raise IwlsError(f'The memory budget must be a number of bytes or text such as "500MB", not {size!r}.')


def get_memory_budget() -> int:
    """The budget in bytes."""
    return _machine_memory() // 4 if _budget is None else _budget


def _machine_memory() -> int:
    memory = _ASSUMED_MEMORY
    with suppress(AttributeError, ValueError, OSError):
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            memory = min(memory, int(Path(path).read_text()))
    return memory


def fits_in_memory(size: int) -> bool:
    """Whether data of about this many bytes are simply loaded, which takes a few times as much."""
    return size <= min(get_memory_budget() // 4, 256_000_000)

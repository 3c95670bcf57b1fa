"""Compiling Numba kernels. Import this only when one is about to run: Numba is slow to load."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(signature: Any, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function now, without the GIL, and cache it on disk where that is possible."""

    def compile_now(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            compiled = numba.njit(signature, nogil=True, cache=True, **options)(function)
        except (RuntimeError, OSError):  # no folder to cache in
            compiled = numba.njit(signature, nogil=True, **options)(function)
        return compiled

    return compile_now

"""The package's one error and one warning, and helpers that word them."""

import contextlib
import difflib
import importlib
import inspect
import os
import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral
from types import ModuleType

import numpy as np

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


class IwlsError(ValueError):
    """Bad input. The message names the column and value, and what to do."""


class IwlsWarning(UserWarning):
    """A caution about a result that is still returned."""


def warn(message: str) -> None:
    """Issue an `IwlsWarning` that points at the caller's line, not at ours."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith((_PACKAGE_FOLDER, contextlib.__file__)):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, IwlsWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items with commas, cutting a long list short."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggestion(given: object, known: Iterable[str]) -> str:
    """A sentence offering the nearest known name, or else listing the names."""
    by_lower = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(str(given).lower(), list(by_lower), n=1)
    if nearest:
        return f"Did you mean {by_lower[nearest[0]]!r}?"
    return f"Choose from: {listing(by_lower.values(), 12)}." if by_lower else "There are none."


def choose(what: str, given: object, known: Sequence[str]) -> str:
    """Return the option that `given` names, in any letter case, or raise."""
    for name in known:
        if isinstance(given, str) and given.lower() == name.lower():
            return name
    raise IwlsError(f"Unknown {what} {given!r}. Choose from: {', '.join(known)}.")


def flag(what: str, given: object) -> bool:
    """The value of a switch. Anything else, such as "no" or a misplaced 0.05, would count as true."""
    if not isinstance(given, bool | np.bool_ | Integral) or given not in (0, 1):
        raise IwlsError(f"{what} must be True or False, not {given!r}.")
    return bool(given)


def whole(what: str, given: object, least: int = 1) -> int:
    """The value of an option that counts something."""
    if not (isinstance(given, Integral) and int(given) >= least):
        raise IwlsError(f"{what} must be a whole number of {least} or more, not {given!r}.")
    return int(given)


def optional(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.split(".")[0]
        raise IwlsError(f'This needs {package}. In the iwls folder, run: pip install ".[{extra}]"') from error

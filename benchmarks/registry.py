"""Jobs, and the settings that they run under."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from benchmarks import suites
from benchmarks.results import Row


class Skip(Exception):
    """A job or peer cannot run here. The message says why, and what to install."""


@dataclass(frozen=True)
class Settings:
    quick: bool = False
    seed: int = 0
    stored: dict[str, Row] | None = field(default=None, repr=False)
    """Earlier rows by name, whose peers' times stand in for running the peers."""

    def rows(self, full: int) -> int:
        """How many rows to use for a job that is defined on `full` rows."""
        return min(full, max(full // 50, 5000)) if self.quick else full


Job = Callable[[Settings], Iterable[Row]]
F = TypeVar("F", bound=Callable[..., Iterable[Row]])


class Suite:
    """A titled table of results. Its jobs are functions of the settings that yield rows."""

    def __init__(self, name: str, title: str, render: Callable[[list[Row]], str] | None = None) -> None:
        """`render` turns the suite's rows into Markdown, in place of the usual tables."""
        self.name, self.title, self.render = name, title, render
        self.jobs: dict[str, Job] = {}
        _SUITES[name] = self

    def job(self, name: str, /, **arguments: object) -> Callable[[F], F]:
        """Register `function(settings, **arguments)` under a name that no other job has."""

        def register(function: F) -> F:
            if any(name in suite.jobs for suite in _SUITES.values()):
                raise ValueError(f"Two jobs are called {name!r}.")
            self.jobs[name] = partial(function, **arguments)
            return function

        return register


_SUITES: dict[str, Suite] = {}


def all_suites() -> list[Suite]:
    for module in pkgutil.iter_modules(suites.__path__):
        importlib.import_module(f"{suites.__name__}.{module.name}")
    # The longest table goes last.
    return sorted(_SUITES.values(), key=lambda suite: suite.name == "everything")

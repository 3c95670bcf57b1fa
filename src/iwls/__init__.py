"""Generalized linear models: fit, select, test, explain, predict."""

import importlib
from typing import TYPE_CHECKING, Any

from iwls import families, links
from iwls.data.files import read
from iwls.engine.threads import get_threads, set_threads
from iwls.errors import IwlsError, IwlsWarning
from iwls.fit import Fit, glm
from iwls.version import __version__

if TYPE_CHECKING:
    from iwls import datasets
    from iwls import plot as plot
    from iwls import sklearn as sklearn
    from iwls.engine.budget import set_memory_budget
    from iwls.fit.analysis import anova
    from iwls.fit.load import load
    from iwls.fit.penalized import elastic_net

__all__ = [
    "Fit",
    "IwlsError",
    "IwlsWarning",
    "__version__",
    "anova",
    "datasets",
    "elastic_net",
    "families",
    "get_threads",
    "glm",
    "links",
    "load",
    "read",
    "set_memory_budget",
    "set_threads",
]

_ON_DEMAND = {
    "anova": "fit.analysis",
    "elastic_net": "fit.penalized",
    "load": "fit.load",
    "set_memory_budget": "engine.budget",
}


def __getattr__(name: str) -> Any:
    """Load on first use what a plain fit does not need."""
    if name in ("datasets", "plot", "sklearn"):
        return importlib.import_module(f"iwls.{name}")
    if name in _ON_DEMAND:
        return getattr(importlib.import_module(f"iwls.{_ON_DEMAND[name]}"), name)
    raise AttributeError(f"module 'iwls' has no attribute {name!r}")

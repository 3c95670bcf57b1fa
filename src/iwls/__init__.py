"""Generalized linear models: fit, select, test, explain, predict."""

from iwls import families, links
from iwls.data.files import read
from iwls.engine.threads import get_threads, set_threads
from iwls.errors import IwlsError, IwlsWarning
from iwls.fit import Fit, glm
from iwls.version import __version__

__all__ = [
    "Fit",
    "IwlsError",
    "IwlsWarning",
    "__version__",
    "families",
    "get_threads",
    "glm",
    "links",
    "read",
    "set_threads",
]

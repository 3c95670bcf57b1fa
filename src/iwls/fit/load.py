"""Reading a saved fit or path."""

import os
from typing import Any

from iwls import saved
from iwls.engine.threads import computing
from iwls.families import Family
from iwls.fit.fit import Fit
from iwls.links import Link


@computing()
def load(path: str | os.PathLike[str], *, family: Family | None = None, link: Link | None = None) -> Any:
    """Read a saved `Fit` or elastic net path. It predicts exactly as the original, but holds no rows.

    Args:
        path: A file that `save` wrote.
        family: If the model has a custom family, an object of that class.
        link: Likewise for a custom link.

    Raises:
        IwlsError: If the file is damaged, was edited, or comes from a newer format.
    """
    found = saved.read(path, family, link)
    if isinstance(found, tuple):
        return Fit(*found)
    from iwls.fit.penalized import PenalizedPath

    return PenalizedPath(**vars(found))

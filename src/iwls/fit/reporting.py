"""The HTML report."""

import os
from typing import TYPE_CHECKING, cast

from iwls.engine.threads import computing
from iwls.fit.estimates import Estimates

if TYPE_CHECKING:
    from iwls.fit.fit import Fit


class Reporting(Estimates):
    """The HTML report."""

    @computing()
    def report(self, path: str | os.PathLike[str], *, title: str | None = None) -> None:
        """Write one self-contained HTML file: findings, coefficients, tests, effects and diagnostics.

        It needs the extra `plot`. A loaded model gets the parts that need no rows.

        Args:
            path: The file to write. One that exists is replaced, once the new one is complete.
            title: The page's heading; by default it names the family and the response.
        """
        from iwls.report import write_report

        write_report(cast("Fit", self), path, title)

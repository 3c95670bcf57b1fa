"""The HTML report."""

from iwls.fit.estimates import Estimates


class Reporting(Estimates):
    """The HTML report."""

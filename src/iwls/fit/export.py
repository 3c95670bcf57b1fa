"""Ways to keep and ship a fit."""

from iwls.fit.estimates import Estimates


class Export(Estimates):
    """Ways to keep and ship a fit."""

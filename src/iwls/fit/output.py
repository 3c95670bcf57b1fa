"""A fit's summary and exports."""

from iwls.fit.estimates import Estimates


class Output(Estimates):
    """Ways to show, keep and ship a fit."""

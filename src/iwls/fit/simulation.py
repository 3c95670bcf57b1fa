"""What needs the response's whole distribution."""

from iwls.fit.estimates import Estimates


class Simulation(Estimates):
    """What needs the response's whole distribution."""

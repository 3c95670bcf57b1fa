"""Robust errors, diagnostics and effects."""

from iwls.fit.estimates import Estimates


class Effects(Estimates):
    """Robust errors, diagnostics and effects."""

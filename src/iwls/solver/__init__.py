"""Maximizing a likelihood from sums over rows."""

"""Tests of terms, nested fits, hypotheses and dispersion, and the intervals that invert them."""

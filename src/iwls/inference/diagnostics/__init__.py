"""Influence, collinearity, and the robust covariances that build on leverage."""

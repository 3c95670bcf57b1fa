"""Generalized linear models: fit, select, test, explain, predict."""

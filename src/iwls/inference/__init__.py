"""Functions of a solved model: tests, intervals, diagnostics and predictions."""

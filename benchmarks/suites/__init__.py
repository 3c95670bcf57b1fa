"""Each module here is a suite, and registers its jobs when imported."""

"""Solving the elastic net along a path of penalties. `steps.ElasticNet` is the way in."""

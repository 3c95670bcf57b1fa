"""Times iwls beside its peers. `python -m benchmarks --help` says how; README.md, how to add a suite."""

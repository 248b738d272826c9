"""Benchmarks and hardware checks. Run them from the project's root, as `python -m benchmarks.speed`."""

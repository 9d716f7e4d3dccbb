"""Timings beside the peers. Run one topic with `python -m benchmarks.<topic>`."""

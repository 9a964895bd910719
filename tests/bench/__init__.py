"""Benchmarks: `python -m tests.bench` compares resqd with its peers, `tests.bench.wide` times it alone."""

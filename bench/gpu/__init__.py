"""Benchmarks that require a GPU."""

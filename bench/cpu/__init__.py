"""Benchmarks that run by default on a host without a GPU."""

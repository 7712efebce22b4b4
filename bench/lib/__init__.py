"""Graph generators, timing and output, shared by the benchmarks."""

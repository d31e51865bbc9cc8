"""Scripts that judge the environments of `benchmarks.solve`. They run inside those."""

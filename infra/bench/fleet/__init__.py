"""The fleet's benchmarks: `python -m infra.bench.fleet`. See docs/figures.md."""

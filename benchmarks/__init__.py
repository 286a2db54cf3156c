"""Benchmarks. Each module in `__main__.SECTIONS` defines `run_benchmarks(workspace)`."""

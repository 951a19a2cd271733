"""Throughput and costs of training with generators: `python -m benchmarks.generators --help`."""

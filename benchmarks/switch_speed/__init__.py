"""The parts of benchmarks/switch.py."""

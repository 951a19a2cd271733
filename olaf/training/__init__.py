"""A training run from start to summary."""

"""Starts a run's roles from one process that has imported their code, and not each from scratch."""

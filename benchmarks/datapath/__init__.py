"""Measures the hot paths of the server and the workers."""

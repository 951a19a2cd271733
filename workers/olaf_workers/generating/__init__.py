"""Generators: they play the env apart from the workers, and fill the experience buffer."""

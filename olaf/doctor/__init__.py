"""Finds out why packets do not arrive: checks the machine and the links, and follows a probe."""

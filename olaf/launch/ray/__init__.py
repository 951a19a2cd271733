"""The launcher that runs a plan's roles on a Ray cluster."""

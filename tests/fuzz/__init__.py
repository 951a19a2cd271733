"""Feeds our parsers mutated input, under a cap on memory and time."""

"""Starts the roles of a plan, and watches over them."""

"""The embedded switch: runs a v1model program, compiled from its BMv2 JSON to machine code."""

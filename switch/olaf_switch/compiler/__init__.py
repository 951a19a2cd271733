"""Compiles a v1model program from its BMv2 JSON to an LLVM module. Start at `stages`."""

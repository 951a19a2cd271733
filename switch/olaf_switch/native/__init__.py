"""Machine code from a small, C-like subset of Python, and the memory that both sides share.

The runtime is written in this subset rather than with numba, which takes about a second to start
even when its cache is warm, and whose functions cannot be inlined into a compiled P4 program.
"""

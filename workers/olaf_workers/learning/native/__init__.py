"""The fast path: the built-in MLP and its gradient as BLAS calls, with no torch and no compiler."""

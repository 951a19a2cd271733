"""PULSE patches: lossless, sparse updates of weights."""

"""Each has `make(rng)`, which gives an input, and `feed(input)`, which raises on a fault."""

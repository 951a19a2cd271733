"""What the roles agree on: the experiment, its plan, the wire format and the compiled program."""

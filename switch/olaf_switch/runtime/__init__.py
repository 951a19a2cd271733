"""Everything around the P4 program that runs per packet, in the native subset of Python."""

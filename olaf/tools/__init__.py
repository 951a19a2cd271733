"""Ties to the tools of P4 work: p4c, p4runtime-shell, Wireshark and packet traces."""

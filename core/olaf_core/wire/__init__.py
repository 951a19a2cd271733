"""The wire format. The Scapy layers define it, and the hot path takes its layouts from them."""

from olaf_core.wire.layers import (
    Ack,
    Block,
    Flag,
    Join,
    Kind,
    Olaf,
    Origin,
    Patch,
    Peek,
    Probe,
    Repair,
    Report,
    Segment,
    Verdict,
    Welcome,
)

__all__ = [
    "Ack",
    "Block",
    "Flag",
    "Join",
    "Kind",
    "Olaf",
    "Origin",
    "Patch",
    "Peek",
    "Probe",
    "Repair",
    "Report",
    "Segment",
    "Verdict",
    "Welcome",
]

"""The wire format. The Scapy layers define it, and the hot path takes its layouts from them."""

from typing import TYPE_CHECKING

from olaf_core.wire.codes import Flag, Kind, QueueFlag, Verdict
from olaf_pulse.lazy import lazy_hooks

if TYPE_CHECKING:
    from olaf_core.wire.layers import (
        Ack,
        Block,
        Join,
        Olaf,
        Origin,
        Patch,
        Peek,
        Probe,
        Repair,
        Report,
        Round,
        Segment,
        Wanted,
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
    "QueueFlag",
    "Repair",
    "Report",
    "Round",
    "Segment",
    "Verdict",
    "Wanted",
    "Welcome",
]

if not TYPE_CHECKING:  # Only those who use a layer wait for Scapy.
    __getattr__, __dir__ = lazy_hooks(__name__, dict.fromkeys(__all__, "layers"))

"""The wire format. The Scapy layers define it, and the hot path takes its layouts from them."""

from importlib import import_module
from typing import TYPE_CHECKING

from olaf_core.wire.codes import Flag, Kind, QueueFlag, Verdict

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

if not TYPE_CHECKING:

    def __getattr__(name):
        """Only those who use a layer wait for Scapy."""
        if name not in __all__:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(import_module("olaf_core.wire.layers"), name)

"""P4Runtime for the embedded switch: `Device` applies entities, and the server adds gRPC."""

from olaf_switch.p4runtime.device import Device
from olaf_switch.p4runtime.errors import BatchError, ListenError
from olaf_switch.p4runtime.schema import read_p4info
from olaf_switch.p4runtime.server import P4RuntimeServer

__all__ = ["BatchError", "Device", "ListenError", "P4RuntimeServer", "read_p4info"]

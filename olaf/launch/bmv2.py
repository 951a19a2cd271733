"""The commands that run BMv2 for OLAF's program, wherever its interfaces are."""

from collections.abc import Mapping

from olaf_core.credentials import tls_files
from olaf_core.program import CPU_PORT, LOOP_PORT, LOOP_RETURN_PORT

BINARY = "simple_switch_grpc"
LOOP_INTERFACES = {LOOP_PORT: "loop-out", LOOP_RETURN_PORT: "loop-in"}


def bmv2_command(interfaces: Mapping[int, str], grpc: str) -> list[str]:
    """A blank switch on `interfaces`, by port. The controller loads the program."""
    ports = [f"--interface={port}@{name}" for port, name in interfaces.items()]
    target_options = ["--grpc-server-addr", grpc, "--cpu-port", str(CPU_PORT)]
    if tls := tls_files():
        target_options += ["--grpc-server-ssl", "--grpc-server-with-client-auth"]
        target_options += [f"--grpc-server-cacert={tls.authority}", f"--grpc-server-key={tls.key}"]
        target_options += [f"--grpc-server-cert={tls.certificate}"]
    logging = ["--log-console", "--log-level=warn"]
    return [BINARY, "--no-p4", "--device-id=1", *logging, *ports, "--", *target_options]


def loop_commands(mtu: int) -> list[list[str]]:
    """Make the veth pair of `LOOP_INTERFACES`, in a network namespace that is the switch's own."""
    out, back = LOOP_INTERFACES.values()
    pair = ["ip", "link", "add", out, "type", "veth", "peer", "name", back]
    return [pair, *interface_commands(out, mtu), *interface_commands(back, mtu)]


def interface_commands(name: str, mtu: int) -> list[list[str]]:
    """Bring up one end of a link to a software switch, before the switch starts.

    Offloads would hand it frames with unfinished checksums, or longer than the MTU.
    """
    offloads = [word for offload in ("tx", "rx", "tso", "gso", "gro") for word in (offload, "off")]
    return [
        ["ethtool", "--offload", name, *offloads],
        ["ip", "link", "set", "dev", name, "mtu", str(mtu), "up"],
    ]

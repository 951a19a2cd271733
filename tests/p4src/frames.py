"""Messages and frames built without Scapy, for the tests that need thousands of them."""

import socket
import struct

from olaf_core.wire import Kind
from olaf_core.wire.lanes import WORD_BYTES
from olaf_core.wire.layouts import ACK, FRAMING_BYTES, SEGMENT, parse
from tests.bench import SERVER_EPOCH, WORKER_EPOCH

_HEADER = {"job": 1, "cluster": 1, "server_epoch": SERVER_EPOCH}


def segment(lanes=bytes(5 * WORD_BYTES), **fields):
    defaults = {"kind": Kind.SEGMENT, "worker": 1, "epoch": WORKER_EPOCH, "contributors": 1}
    return SEGMENT.pack(**_HEADER | defaults | {"words": len(lanes) // WORD_BYTES} | fields) + lanes


def ack(words=0, **fields):
    return ACK.pack(**_HEADER | {"kind": Kind.ACK} | fields, words=words) + bytes(
        words * WORD_BYTES
    )


def framed(host, datagram):
    """From the host to its switch."""
    source, destination = host.address, host.switch
    ethernet = bytes.fromhex((destination.mac + source.mac).replace(":", "") + "0800")
    ip = struct.pack("!BBHHHBBH", 0x45, 0, 28 + len(datagram), 1, 0, 64, 17, 0)
    ip += socket.inet_aton(source.ip) + socket.inet_aton(destination.ip)
    udp = struct.pack("!4H", source.udp_port, destination.udp_port, 8 + len(datagram), 0)
    return with_checksum(ethernet + ip + udp + datagram)


def with_checksum(frame):
    total = int.from_bytes(frame[14:24] + frame[26:34])
    return frame[:24] + (-total % 0xFFFF).to_bytes(2) + frame[26:]


def message_in(frame):
    return parse(frame[FRAMING_BYTES:])[0]

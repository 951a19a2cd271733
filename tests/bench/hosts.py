"""The hosts around the switch. Each builds its messages from the Scapy layers."""

import itertools

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from olaf_core.wire import Ack, Kind, Olaf, Segment
from olaf_core.wire.lanes import WORD_BYTES, reward_to_wire

SERVER_EPOCH = 5000
WORKER_EPOCH = 7000
_OLAF_FIELDS = {field.name for field in Olaf.fields_desc}


class Host:
    """`switch` is the address that it sends to."""

    def __init__(self, bench, port, address, switch):
        self.bench, self.port, self.address, self.switch = bench, port, address, switch

    def frame(self, message):
        return (
            Ether(src=self.address.mac, dst=self.switch.mac)
            / IP(src=self.address.ip, dst=self.switch.ip)
            / UDP(sport=self.address.udp_port, dport=self.switch.udp_port)
            / message
        )

    def send(self, message):
        return self.bench.inject(self.port, self.frame(message))


class Sender(Host):
    """A worker or a child switch. `header` holds what it puts in the OLAF header."""

    def __init__(self, *place, **header):
        super().__init__(*place)
        self.header = {"server_epoch": SERVER_EPOCH, "epoch": WORKER_EPOCH, **header}
        self._seqs = itertools.count(1)

    def segment(self, values=(1,) * 640, reward=0.0, **fields):
        """`values` are in units of the scale, `reward` is the mean, and `fields` override both."""
        header = {name: fields.pop(name) for name in _OLAF_FIELDS & set(fields)}
        bias = max(map(abs, values), default=0)
        fields = {
            "bias": bias,
            "lanes": [value + bias for value in values],
            "reward_sum": reward_to_wire(reward) * fields.get("contributors", 1),
            **fields,
        }
        return Olaf(**{**self.header, "seq": next(self._seqs), **header}) / Segment(**fields)

    def push(self, *arguments, **fields):
        """Sends `segment(...)`."""
        return self.send(self.segment(*arguments, **fields))


class Server(Host):
    """A job's next hop: its server, or the parent switch."""

    def __init__(self, *place, job):
        super().__init__(*place)
        self.header = {"job": job, "server_epoch": SERVER_EPOCH}

    def heartbeat(self, **fields):
        """Credits nothing, unless `epoch` and `seq` are given."""
        return self._send_ack(kind=Kind.HEARTBEAT, **fields)

    def ack(self, seq=0, **fields):
        """Credits the segments up to `seq`, and speaks to cluster 1, unless told otherwise."""
        defaults = {"kind": Kind.ACK, "cluster": 1, "epoch": self.bench.epoch, "seq": seq}
        return self._send_ack(**defaults | fields)

    def credit(self, seq, **fields):
        """As a parent switch does."""
        defaults = {"kind": Kind.CREDIT, "words": 0, "epoch": self.bench.epoch, "seq": seq}
        return self.send(Olaf(**self.header | defaults | fields))

    def _send_ack(self, words=0, **fields):
        header = {name: fields.pop(name) for name in _OLAF_FIELDS & set(fields)}
        padding = bytes(words * WORD_BYTES)
        return self.send(Olaf(**self.header | header, words=words) / Ack(**fields) / padding)

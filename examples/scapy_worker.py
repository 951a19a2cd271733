"""A worker made of nothing but the Scapy layers and a socket.

It joins a live run, sends updates of zeros to be merged with its cluster's, and prints the
queue's state from the ACKs that come back. Start `olaf train --out DIR ...`, then:

    python examples/scapy_worker.py DIR/plan.json
"""

import json
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from olaf_core.wire import Ack, Join, Kind, Olaf, Origin, Patch, Segment, Welcome

CLUSTER = 1
UPDATES = 100


def messages(udp: socket.socket) -> Iterator[Olaf]:
    while True:
        yield Olaf(udp.recv(2048))


def join(udp: socket.socket) -> Olaf:
    """Asks until the server answers. From then on, the controller admits us to the switch."""
    while True:
        udp.send(bytes(Olaf(kind=Kind.JOIN, cluster=CLUSTER) / Origin() / Join()))
        try:
            return next(message for message in messages(udp) if Welcome in message)
        except TimeoutError:
            continue


def main(plan: Path) -> None:
    switch = json.loads(plan.read_text())["sites"]["switches"]["s1"]["access"]
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.connect((switch["ip"], switch["udp_port"]))
    udp.settimeout(5)

    welcome = join(udp)
    print(f"joined as worker {welcome.worker}; the model has {welcome[Welcome].parameters} weights")
    clock_offset_us = welcome[Welcome].answered_us - time.monotonic_ns() // 1000
    header = Olaf(
        cluster=CLUSTER,
        worker=welcome.worker,
        server_epoch=welcome.server_epoch,
        epoch=time.time_ns() // 10**8 % 2**32,
    )

    for message in messages(udp):
        if message.kind == Kind.ACK:
            ack = message[Ack]
            print(
                f"ACK: congested={ack.congested} active={ack.active} "
                f"queue_use={ack.queue_use / 255:.0%} of {ack.capacity} slots"
            )
        elif message.kind == Kind.PATCH and message[Patch].first_shard == 0:
            # One update of shard 0 for each version, at the scale that the cluster uses.
            header.seq += 1
            segment = Segment(
                shard=0,
                flags="unrated",
                scale=message[Patch].blocks[0].scale,
                version=message[Patch].version,
                generated_us=time.monotonic_ns() // 1000 + clock_offset_us,
                lanes=[0] * welcome[Welcome].shard_values,
            )
            udp.send(bytes(header / segment))
            if header.seq == UPDATES:
                return


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Reads a switch's counters. Reading needs no arbitration, so it disturbs no controller."""

from collections import Counter, defaultdict

import finsy as fy
import grpc
from finsy.proto import p4r, p4r_grpc

from olaf_core.program import Program


class SwitchUnreachableError(ConnectionError):
    pass


class CounterReader:
    def __init__(self, address: str, program: Program) -> None:
        self._address = address
        self._names = {c.id: c.alias for c in fy.P4Schema(program.p4info).counters}
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_reconnect_backoff_ms", 500)]
        self._channel = grpc.insecure_channel(address, options=options)

    def close(self) -> None:
        self._channel.close()

    def by_job(self) -> dict[int, Counter[str]]:
        """Job 0 has what belongs to no job, such as other traffic."""
        wanted = [p4r.Entity(counter_entry=p4r.CounterEntry(counter_id=id_)) for id_ in self._names]
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        stub = p4r_grpc.P4RuntimeStub(self._channel)
        try:
            for reply in stub.Read(p4r.ReadRequest(device_id=1, entities=wanted), timeout=5):
                for entry in (entity.counter_entry for entity in reply.entities):
                    counts[entry.index.index][self._names[entry.counter_id]] = (
                        entry.data.packet_count
                    )
        except grpc.RpcError as error:
            raise SwitchUnreachableError(f"no switch with a program at {self._address}") from error
        return counts


def total_of(by_job: dict[int, Counter[str]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for counts in by_job.values():
        total.update(counts)
    return with_sums(total)


def with_sums(counts: Counter[str]) -> dict[str, int]:
    """Adds the sums for which received = appended + merged + replaced + dropped."""
    sums = {
        outcome: sum(count for name, count in counts.items() if name.startswith(f"{outcome}_"))
        for outcome in ("replaced", "dropped")
    }
    waiting = counts["appended"] - counts["departed"] - counts["expired"]
    return dict(sorted({**counts, **sums, "waiting": max(waiting, 0)}.items()))

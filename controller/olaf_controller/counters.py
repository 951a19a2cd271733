"""A switch's counters. Reading them needs no arbitration, so it disturbs no controller."""

import asyncio
from collections import Counter, defaultdict
from contextlib import closing

import grpc
from finsy.proto import p4r, p4r_grpc

from olaf_controller.connection import CHANNEL_OPTIONS, Connection
from olaf_controller.errors import SwitchUnreachableError
from olaf_controller.schema import job_counters, schema_of
from olaf_core.channels import open_channel
from olaf_core.program import DEVICE_ID, Program


class CounterReader:
    def __init__(self, address: str, program: Program) -> None:
        self._address = address
        self._names = job_counters(schema_of(program))
        self._channel = open_channel(address, CHANNEL_OPTIONS)

    def close(self) -> None:
        self._channel.close()

    def by_job(self) -> dict[int, Counter[str]]:
        """Job 0 has what belongs to no job, such as other traffic."""
        wanted = [p4r.Entity(counter_entry=p4r.CounterEntry(counter_id=id_)) for id_ in self._names]
        request = p4r.ReadRequest(device_id=DEVICE_ID, entities=wanted)
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        stub = p4r_grpc.P4RuntimeStub(self._channel)
        try:
            for reply in stub.Read(request, timeout=5):
                for entry in (entity.counter_entry for entity in reply.entities):
                    counts[entry.index.index][self._names[entry.counter_id]] = (
                        entry.data.packet_count
                    )
        except grpc.RpcError:
            raise SwitchUnreachableError(f"no switch with a program at {self._address}") from None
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


async def reset_counters(switch: Connection) -> None:
    """Segments that still wait count as received and appended, so that the counters add up."""

    async def write() -> None:
        with closing(CounterReader(switch.address, switch.program)) as reader:
            by_job = await asyncio.to_thread(reader.by_job)
        await switch.write(_resets(by_job, job_counters(switch.schema)))

    await switch.as_primary(write)


def _resets(by_job: dict[int, Counter[str]], names: dict[int, str]) -> list[p4r.Update]:
    ids = {name: id_ for id_, name in names.items()}
    updates = []
    for job, counts in by_job.items():
        kept = dict.fromkeys(("received", "appended"), with_sums(counts)["waiting"])
        updates += [
            _set_counter(ids[name], job, kept.get(name, 0)) for name, n in counts.items() if n
        ]
    return updates


def _set_counter(counter_id: int, index: int, packets: int) -> p4r.Update:
    entry = p4r.CounterEntry(
        counter_id=counter_id,
        index=p4r.Index(index=index),
        data=p4r.CounterData(packet_count=packets),
    )
    return p4r.Update(type=p4r.Update.MODIFY, entity=p4r.Entity(counter_entry=entry))

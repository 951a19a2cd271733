"""One switch of a plan on a target, installed by the real controller."""

import asyncio
from collections import Counter
from contextlib import closing

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from olaf_controller.counters import CounterReader
from olaf_controller.entries import planned_members, switch_entries
from olaf_controller.install import connect, reconcile
from olaf_core.program import CPU_PORT
from olaf_core.sites import ACCESS_PORT, UPLINK_PORT
from olaf_core.wire import Kind, Olaf
from tests.bench.departures import Departures
from tests.bench.hosts import Host, Sender, Server
from tests.bench.plans import address

SWITCH_EPOCH = 9000


class Bench:
    """Time stands still, unless `now_us` is moved. Nothing is installed until `install`."""

    def __init__(self, target, plan, name="s1"):
        self.target, self.plan, self.name = target, plan, name
        self.site = plan.sites.switches[name]
        self.epoch = SWITCH_EPOCH
        self.now_us = 10_000_000
        self._hosts = {}
        self._counted = {}

    def install(self, plan=None, members=None):
        """Registers and counters stay as they are. Returns the number of updates written."""
        self.plan = plan or self.plan
        members = planned_members(self.plan) if members is None else members
        entries = switch_entries(self.plan, self.name, members, self.epoch)

        async def write():
            async with connect(self.target.address, self.target.program) as switch:
                return await reconcile(switch, entries)

        return asyncio.run(write())

    def restart(self):
        """The switch comes back blank at the same address."""
        self.target.close()
        self.target.start()
        self._counted = {}

    def inject(self, port, frame):
        """Runs a frame to completion. Its destination MAC is overwritten with the time."""
        return Departures.by_port(
            self.target.exchange(port, self.stamp(frame), self.now_us % 2**48)
        )

    def stamp(self, frame):
        frame = bytes(frame)
        return ((self.now_us % 2**48).to_bytes(6) + frame[6:])[: len(frame)]

    def counters(self, job=1):
        """Those that are not zero. Job 0 has what belongs to no job."""
        return self.counters_by_job().get(job, Counter())

    def news(self, job=1):
        """What the job's counters have gained since the last call."""
        before, self._counted[job] = self._counted.get(job, Counter()), self.counters(job)
        return self._counted[job] - before

    def counters_by_job(self):
        with closing(CounterReader(self.target.address, self.target.program)) as reader:
            return {job: +counts for job, counts in reader.by_job().items() if +counts}

    def peek(self, position=0):
        """The queue's pointers, and the headers of the segment at a position in line."""
        question = Olaf(kind=Kind.PEEK, words=0, seq=position)
        framing = Ether(src="00:00:00:00:00:00", dst="00:00:00:00:00:00") / IP(src="0.0.0.0")
        (answer,) = self.inject(CPU_PORT, framing / UDP(sport=1, dport=1) / question)
        assert answer.port == CPU_PORT
        return answer.message

    @property
    def waiting(self):
        pointers = self.peek()
        return (pointers.append_out_addr - pointers.read_ptr) % 2**32

    def worker(self, number=1, job=1):
        (planned,) = (w for w in self.plan.workers if (w.job, w.number) == (job, number))
        place = self._below(planned.name, self.plan.sites.workers[planned.name])
        sender = Sender(*place, job=job, cluster=planned.cluster, worker=number)
        return self._hosts.setdefault(planned.name, sender)

    def child(self, name):
        """A switch below this one."""
        place = self._below(name, self.plan.sites.switches[name].uplink)
        return self._hosts.setdefault(name, Sender(*place, job=1, cluster=1, worker=1))

    def stranger(self):
        """On the workers' side, and in no table."""
        sender = Sender(self, ACCESS_PORT, address(5, 1), self.site.access, cluster=1, worker=1)
        return self._hosts.setdefault("a stranger", sender)

    def server(self, job=1):
        """The job's next hop, which for a child switch is its parent."""
        parents = {switch.name: switch.parent for switch in self.plan.experiment.topology.switches}
        sites = self.plan.sites
        hop = sites.servers[job - 1].address
        hop = sites.switches[parents[self.name]].access if self.name in parents else hop
        server = Server(self, UPLINK_PORT, hop, self.site.uplink, job=job)
        return self._hosts.setdefault(f"server {job}", server)

    def beyond_uplink(self):
        """On the servers' side, and in no table."""
        return Host(self, UPLINK_PORT, address(5, 2), self.site.uplink)

    def _below(self, name, at):
        return self, self.site.port_of(name), at, self.site.access

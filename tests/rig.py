"""Real workers' sessions, the compiled P4 program and a real server, wired in virtual time."""

import heapq
import itertools
import random
import socket
import struct
from contextlib import ExitStack

import finsy as fy
import numpy as np
from finsy.proto import p4r
from scapy.utils import checksum

from olaf.launch.embedded import blank_switch
from olaf_controller.entries import planned_members, switch_entries
from olaf_core.checkpoint import Checkpoint
from olaf_core.experiment.files import validate
from olaf_core.model import Model, ModelShape
from olaf_core.plan import loopback_sites, make_plan
from olaf_core.program import Program
from olaf_core.server_api import CATCH_UP_HEADER, CATCH_UP_REQUEST
from olaf_core.sites import ACCESS_PORT, UPLINK_PORT
from olaf_ps.server import ParameterServer
from olaf_ps.service import Service
from olaf_switch.p4runtime import Device
from olaf_workers.session import Session

LOOPBACK = socket.inet_aton("127.0.0.1")


def plan_of(shape=ModelShape(2000, 3), **table):  # noqa: B008
    experiment = validate(table, "the test")
    return make_plan(experiment, [shape], loopback_sites(experiment, itertools.count(20000)))


def random_model(shape):
    weights = np.random.default_rng(0).normal(0, 0.1, shape.parameters).astype(np.float32)
    return Model(
        weights, np.zeros(shape.statistics, np.float32), np.ones(shape.statistics, np.float32)
    )


def installed_switch(plan):
    switch, program = blank_switch(), Program.at(None)
    schema, device = fy.P4Schema(program.p4info), Device(switch)
    device.install(schema.p4info, program.json.read_bytes())
    device.write(
        p4r.Update(
            type=p4r.Update.MODIFY if getattr(entry, "is_default_action", 0) else p4r.Update.INSERT,
            entity=entry.encode(schema),
        )
        for entry in switch_entries(plan, "s1", planned_members(plan), epoch=1)
    )
    return switch


def frame(datagram, source, destination):
    ip = struct.pack("!BBHIBB", 0x45, 0, 28 + len(datagram), 0, 64, 17)
    ip += struct.pack("!H", checksum(ip + 2 * LOOPBACK)) + 2 * LOOPBACK
    udp = struct.pack("!HHHH", source, destination, 8 + len(datagram), 0)
    return bytes(12) + b"\x08\x00" + ip + udp + datagram


class Wire:
    """One way of the bottleneck. `mangle` turns a datagram into those that arrive in its place."""

    def __init__(self, settings, rng):
        self.settings = settings
        self.mangle = lambda datagram: [datagram] * (rng.random() >= settings.loss)
        self.free_us = 0
        self.longest_wait_us = 0

    def carry(self, datagram, now_us):
        self.longest_wait_us = max(self.longest_wait_us, self.free_us - now_us)
        self.free_us = (
            max(self.free_us, now_us) + 8e6 * (42 + len(datagram)) / self.settings.bottleneck
        )
        return [
            (int(self.free_us + 1000 * self.settings.delay) + 1, d) for d in self.mangle(datagram)
        ]


class Rig:
    """`learn(rig, number, model)` returns (update, reward, plain), about every `compute_us`."""

    def __init__(self, plan, learn, *, compute_us=10_000, model=None, clock_lead_us=0):
        self.plan, self.job, self.now_us = plan, plan.jobs[0], 1_000_000
        self.rng = random.Random(plan.experiment.seed)
        self.switch = installed_switch(plan)
        self.up = Wire(plan.uplink("s1"), self.rng)
        self.down = Wire(plan.uplink("s1").downward, self.rng)
        self.start_server(Checkpoint.initial(model or random_model(plan.shapes[0])), epoch=1)
        self.sessions = {
            w.number: Session(self.job, w, 1, self.rng.getrandbits(32)) for w in plan.workers
        }
        self.is_learning = True
        self._learn, self._compute_us, self._clock_lead_us = learn, compute_us, clock_lead_us
        self._site = plan.sites.switches["s1"]
        self._ports = {w.number: plan.sites.workers[w.name].udp_port for w in plan.workers}
        self._events, self._order, self._wake_us = [], itertools.count(), {}
        self._serve()
        for number in self.sessions:
            self._attend(number)
            self._compute(number, None)

    def start_server(self, checkpoint, epoch):
        self.server = ParameterServer(self.job, checkpoint, epoch)

    def run(self, seconds):
        end_us = self.now_us + round(seconds * 1e6)
        while self._events[0][0] <= end_us:
            self.now_us, _, action, args = heapq.heappop(self._events)
            action(*args)
        self.now_us = end_us
        return self

    def settle(self):
        """Lets everything that is under way arrive."""
        self.is_learning = False
        return self.run(2)

    def status(self):
        return self.server.status(self.now_us + self._clock_lead_us)

    def count(self, counter):
        return self.switch.counter(counter).read(self.job.number).packets

    def _at(self, time_us, action, *args):
        heapq.heappush(self._events, (max(time_us, self.now_us), next(self._order), action, args))

    def _wake(self, time_us, action, *args):
        """Keeps one timer pending for each role."""
        if not self.now_us < self._wake_us.get(args, 0) <= time_us:
            self._wake_us[args] = max(time_us, self.now_us + 1)
            self._at(self._wake_us[args], action, *args)

    def _inject(self, port, datagram, source, destination):
        for out_port, data in self.switch.inject(
            port, frame(datagram, source, destination), self.now_us
        ):
            if out_port == UPLINK_PORT:
                for time_us, arriving in self.up.carry(data[42:], self.now_us):
                    self._at(time_us, self._serve, arriving)
            else:
                udp_port = int.from_bytes(data[36:38])
                number = next(n for n, own in self._ports.items() if own == udp_port)
                self._at(self.now_us + 50, self._attend, number, data[42:])

    def _serve(self, datagram=None):
        server_us = self.now_us + self._clock_lead_us
        if datagram:
            self.server.receive(datagram, server_us)
        ends = self.job.site.address.udp_port, self._site.uplink.udp_port
        for answer in self.server.poll(server_us):
            for time_us, arriving in self.down.carry(answer, self.now_us):
                self._at(time_us, self._inject, UPLINK_PORT, arriving, *ends)
        self._wake(self.server.wake_at_us - self._clock_lead_us, self._serve)

    def _attend(self, number, datagram=None):
        session = self.sessions[number]
        if datagram:
            session.receive(datagram, self.now_us)
        if session.is_admitted and session.follower.needs_catch_up(self.now_us):
            request = CATCH_UP_REQUEST.pack(session.follower.hash)
            reply = Service(self.server, ExitStack()).catch_up(request)
            _, version = CATCH_UP_HEADER.unpack_from(reply)
            session.follower.catch_up(version, reply[CATCH_UP_HEADER.size :], self.now_us)
        for outgoing in session.poll(self.now_us):
            self._inject(ACCESS_PORT, outgoing, self._ports[number], self._site.access.udp_port)
        self._wake(session.wake_at_us, self._attend, number)

    def _compute(self, number, begun):
        """Offers what was learnt from the model of one compute time ago, and takes the next."""
        session = self.sessions[number]
        if begun and self.is_learning and begun[0] == session.server_epoch:
            _, version, view = begun
            update, reward, plain = self._learn(
                self, number, Model.from_view(view, self.plan.shapes[0])
            )
            session.totals.reward = np.nan if reward is None else reward
            session.offer(update, version, reward, plain, self.now_us)
            self._attend(number)
        follower = session.follower
        taken = follower.version is not None and (
            session.server_epoch,
            follower.version,
            follower.view,
        )
        self._at(
            self.now_us + round(self._compute_us * self.rng.uniform(0.5, 1.5)),
            self._compute,
            number,
            taken,
        )

"""The simulator's hosts with scripted learners, and with ways for a test to make trouble."""

import math
import random
from functools import partial
from types import SimpleNamespace

from olaf.sim.learning.server_host import ServerHost
from olaf.sim.learning.worker_host import WorkerHost
from olaf.sim.network import Network
from olaf.sim.planning import simulated_plan
from olaf_core.model import Moments
from olaf_ps.server import ParameterServer
from olaf_workers.learning import Lesson
from olaf_workers.session import Session
from tests.planned import random_model


class Tap:
    """`mangle` turns a datagram into those that pass in its place."""

    def __init__(self, deliver):
        self.mangle = lambda datagram: [datagram]
        self.deliver = deliver

    def __call__(self, datagram):
        for passing in self.mangle(datagram):
            self.deliver(passing)


class ServersSide:
    """The network as the server sees it: through taps, and by a clock of its own."""

    def __init__(self, network, lead_us):
        self._network, self._lead_us = network, lead_us

    @property
    def now_us(self):
        return self._network.now_us + self._lead_us

    def at(self, time_us, action):
        self._network.at(time_us - self._lead_us, action)

    def attach_server(self, job, receive):
        self.up = Tap(receive)
        self.down = Tap(self._network.attach_server(job, self.up))
        return self.down


class WorkersSide:
    """The network as one worker sees it: through taps."""

    def __init__(self, network):
        self._network = network

    def __getattr__(self, name):
        return getattr(self._network, name)

    def attach_worker(self, worker, receive, **options):
        self.down = Tap(receive)
        self.up = Tap(self._network.attach_worker(worker, self.down, **options))
        return self.up


class Simulated:
    """`learn(simulated, number, model)` gives (update, reward, plain), about every `compute_us`."""

    def __init__(self, plan, learn, *, compute_us=10_000, model=None, clock_lead_us=0, start_us=0):
        self.plan = plan = simulated_plan(plan.experiment, list(plan.shapes), None)
        self.job, self.rng = plan.jobs[0], random.Random(plan.experiment.seed)
        self.network = Network(plan)
        self.network.handover.now_ns = 1000 * start_us
        self._side = side = ServersSide(self.network, clock_lead_us)
        self._host = ServerHost(side, self.job, model or random_model(plan.shapes[0]))
        self.up, self.down = side.up, side.down
        cadence = SimpleNamespace(next_us=lambda: round(compute_us * self.rng.uniform(0.5, 1.5)))
        self.links = {worker.number: WorkersSide(self.network) for worker in plan.workers}
        self.workers = {
            worker.number: WorkerHost(
                self.links[worker.number],
                self._host,
                worker,
                seed=self.rng.getrandbits(32),
                learn=partial(self._lesson, learn, worker.number),
                cadence=cadence,
                audience=None,
            )
            for worker in plan.workers
        }
        self.sessions = {number: host.session for number, host in self.workers.items()}

    @property
    def now_us(self):
        return self.network.now_us

    @property
    def server(self):
        return self._host.server

    def start_server(self, checkpoint, epoch):
        self._host.server = ParameterServer(self.job, checkpoint, epoch)

    def start_worker(self, number, epoch):
        session = Session(self.job, self.plan.worker(None, number), epoch, seed=number)
        self.workers[number].session = self.sessions[number] = session

    def run(self, seconds):
        self.network.run(self.now_us + round(seconds * 1e6))
        return self

    def settle(self):
        """Lets everything that is under way arrive."""
        for host in self.workers.values():
            host.is_learning = False
        return self.run(2)

    def status(self):
        return self.server.status(self._side.now_us)

    def count(self, counter):
        return self.network.job_counters(self.job.number)[counter]

    def _lesson(self, learn, number, model):
        update, reward, plain = learn(self, number, model)
        return Lesson(update, plain, reward, 0, 0, Moments.empty(len(model.mean)), math.nan)

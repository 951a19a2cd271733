"""A live worker's connection: follows the server's weights, and sends it updates."""

import logging
import math
import time
from contextlib import closing
from threading import Condition, Event, RLock, Thread
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from olaf_core.clock import now_us
from olaf_core.errors import InputError, RunError
from olaf_core.model import Model, Moments
from olaf_core.native import preload
from olaf_core.plan import JobPlan, Plan, WorkerPlan
from olaf_core.sealed_udp import open_socket, with_room_for_seals
from olaf_core.server_api import ServerClient, ServerUnreachableError
from olaf_core.wire.serial import new_epoch
from olaf_workers.session import Session, worker_seed

log = logging.getLogger(__name__)
_PATIENCE_S = 60
WARN_AFTER_S = 5.0
CATCH_UP_EVERY_S = 0.1
_FRESH_US = 1000  # A call so soon after another does not look at the socket again.
_MOST_DEAF_US = 60_000
_ALERT_US = 2_000_000  # After a loss it listens all the time, so that repairs do not wait.


def _deaf_us(job: JobPlan, room: int) -> float:
    """How long the socket may go unread: until patches could have filled half of it."""
    shards = job.sharding.view_shards
    by_link_us = 8e6 * job.sharding.frame_bytes / job.down_bps
    by_versions_us = job.sharding.version_gap_us(job.settings.server.publish_every) / shards
    is_burst_safe = shards < room / 4
    return min(room / 2 * max(by_link_us, by_versions_us * is_burst_safe), _MOST_DEAF_US)


class Client:
    """Use as a context manager. Each call keeps up with the network, and a thread does between.

    That thread must take the GIL from the learner, so it leaves the socket alone for as long as
    calls come often.
    """

    def __init__(self, plan: Plan, worker: WorkerPlan) -> None:
        preload()
        job = with_room_for_seals(plan.jobs[worker.job - 1])
        self.seed = worker_seed(plan.experiment.seed, worker)
        self._cluster = worker.cluster
        self._shape = job.sharding.shape
        self._session = Session(job, worker, new_epoch(), self.seed)
        self._switch = plan.sites.switches[worker.switch].access
        own = plan.sites.workers.get(worker.name)
        any_port = ("127.0.0.1" if self._switch.ip.startswith("127.") else "0.0.0.0", 0)
        self._udp = open_socket(own.socket if own else any_port, job)
        self._server_address = job.site.grpc
        self._lock = RLock()
        self._changed = Condition(self._lock)
        self._closing, self._behind = Event(), Event()
        self._attended_us, self._deaf_us = 0, _deaf_us(job, self._udp.room)
        self._failure: Exception | None = None
        self._source = (0, 0)
        self._has_fetch_failed = False
        self._thread = Thread(target=self._serve, name="olaf-client", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        Thread(target=self._keep_catching_up, name="olaf-catch-up", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._behind.set()
        self._udp.interrupt()
        self._thread.join()
        self._udp.close()

    @property
    def number(self) -> int:
        """Zero until the server has given one to a worker that the plan does not list."""
        return self._session.number

    @property
    def source(self) -> tuple[int, int]:
        """The server's epoch, and the version that `model` last returned."""
        return self._source

    def is_ready(self) -> bool:
        """Admitted, and with a model that is not far behind."""
        return self._session.is_admitted and not self._session.follower.needs_catch_up(now_us())

    def wait_for_model(self, stop: Event) -> bool:
        """Until `model` would not block, or False if told to stop first."""
        ready_s, has_warned = time.monotonic(), False
        with self._lock:
            while not (stop.is_set() or self._await_answer(0.1)):
                if self.is_ready():  # In `sync`, the slowest worker may take any time.
                    ready_s = time.monotonic()
                elif time.monotonic() > ready_s + _PATIENCE_S:
                    raise RunError(self._why_not_ready(_PATIENCE_S))
                elif time.monotonic() > ready_s + WARN_AFTER_S and not has_warned:
                    has_warned = self._warn_if_cut_off()
        return not stop.is_set()

    def model(self) -> Model:
        """The newest whole version. Waits while the worker is cut off, far behind or mid-round."""
        session = self._session
        with self._lock:
            if not (has_answer := self._await_answer(WARN_AFTER_S)):
                self._warn_if_cut_off()
                has_answer = self._await_answer(_PATIENCE_S - WARN_AFTER_S)
            if self._failure:
                raise self._failure
            if not has_answer or session.follower.version is None:
                raise RunError(self._why_not_ready(_PATIENCE_S))
            self._source = session.server_epoch, session.follower.version
            view = session.follower.view
        return Model.from_view(view, self._shape)

    def send(self, update: ArrayLike, *, reward: float | None = None, plain: bool = True) -> bool:
        """Offers a descent direction for the last `model()`. False if it is held back for now."""
        values = np.array(update, np.float32).reshape(-1)
        if len(values) != self._shape.parameters:
            raise self._refusal(f"it has {len(values)} values, not {self._shape.parameters}")
        if not (np.isfinite(values).all() and math.isfinite(reward or 0.0)):
            raise self._refusal("it or its reward is NaN or infinite")
        with self._lock:
            self._attended_us = now_us()
            self._take_arrivals()
            session, (server_epoch, version) = self._session, self._source
            session.totals.reward = math.nan if reward is None else reward
            if self._failure or server_epoch != session.server_epoch:
                return False
            is_sent = session.offer(values, version, reward, plain, now_us())
            self._send_what_is_due()
            if session.sender.wake_at_us < math.inf:
                self._udp.interrupt()
        return is_sent

    def record(
        self,
        *,
        env_steps: int,
        episodes: int = 0,
        loss: float = math.nan,
        moments: Moments | None = None,
    ) -> None:
        """Adds to the totals that the worker reports to the server."""
        with self._lock:
            self._session.totals.add(env_steps, episodes, loss, moments)

    def _refusal(self, fault: str) -> InputError:
        """The server never hears of such an update, so only this can name its worker."""
        worker = f"worker {self.number} of cluster {self._cluster}"
        return InputError(f"the update of {worker} was not sent: {fault}")

    def _has_answer(self) -> bool:
        return (self.is_ready() and self._session.may_compute) or self._failure is not None

    def _await_answer(self, timeout_s: float) -> bool:
        if now_us() > self._attended_us + _FRESH_US:
            self._attended_us = now_us()
            self._exchange()
        if self._has_answer():
            return True
        self._attended_us = 0
        self._udp.interrupt()
        return self._changed.wait_for(self._has_answer, timeout_s)

    def _exchange(self) -> None:
        if self._take_arrivals() or now_us() >= self._session.wake_at_us:
            self._send_what_is_due()

    def _take_arrivals(self) -> bool:
        arrivals = self._udp.arrivals_from(self._switch.socket)
        try:
            for datagram, arrived_us in arrivals:
                self._session.receive(datagram, arrived_us)
        except Exception as error:
            self._fail(error)
        return bool(arrivals)

    def _send_what_is_due(self) -> None:
        self._udp.send(self._session.poll(now_us()), self._switch.socket)
        if self._needs_catch_up():
            self._behind.set()

    def _serve(self) -> None:
        """Sends what is paced, and stands in for a caller that is slow or waiting."""
        try:
            while not (self._closing.is_set() or self._failure):
                if self._has_work():
                    with self._lock:
                        self._exchange()
                        self._changed.notify_all()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        """The caller's next call raises the first failure of any thread."""
        with self._lock:
            self._failure = self._failure or error
            self._changed.notify_all()

    def _has_work(self) -> bool:
        """Waits until it may have."""
        listen_at_us = self._attended_us + self._deaf_us
        if now_us() >= listen_at_us or now_us() < self._session.follower.asked_us + _ALERT_US:
            self._udp.wait(self._session.wake_at_us - now_us())
            return True
        self._udp.sleep(min(listen_at_us, self._paced_us) - now_us())
        return now_us() >= self._paced_us

    @property
    def _paced_us(self) -> float:
        return self._session.sender.wake_at_us if self._session.is_admitted else math.inf

    def _needs_catch_up(self) -> bool:
        return self._session.is_admitted and self._session.follower.needs_catch_up(now_us())

    def _keep_catching_up(self) -> None:
        """On a thread of its own, since a fetch may be slow and patches keep coming."""
        try:
            while not self._closing.is_set() and self._behind.wait():
                self._behind.clear()
                if self._needs_catch_up() and not self._closing.is_set():
                    self._catch_up()
                    self._closing.wait(CATCH_UP_EVERY_S)
        except Exception as error:
            self._fail(error)

    def _catch_up(self) -> None:
        try:
            with closing(ServerClient(self._server_address)) as server:  # Catch-ups are rare.
                reply = server.catch_up(self._session.follower.hash)
        except ServerUnreachableError:
            self._has_fetch_failed = True
            return
        with self._lock:
            self._has_fetch_failed = False
            if reply.server_epoch == self._session.server_epoch:
                self._session.follower.catch_up(reply.version, reply.patch, now_us())
                self._changed.notify_all()

    def _warn_if_cut_off(self) -> bool:
        """A long round or a long fetch is no cause."""
        if is_cut_off := not self._session.is_admitted or self._has_fetch_failed:
            log.warning("still waiting: %s", self._why_not_ready(WARN_AFTER_S))
        return is_cut_off

    def _why_not_ready(self, waited_s: float) -> str:
        switch = f"the switch at {self._switch.ip}:{self._switch.udp_port}"
        if not self._session.server_epoch:
            return (
                f"no server answered through {switch} in {waited_s:g} s; "
                "are both running, with the same plan and OLAF_SECRET?"
            )
        if not self._session.is_admitted:
            return f"no heartbeat comes through {switch}; is the run over, or its controller down?"
        if self.is_ready():
            return "the round has not ended, and `sync` waits for every worker of the cluster"
        return (
            "the server answers by UDP, but not over gRPC; "
            "is its TCP port open, and have both the same OLAF_TLS_ settings?"
        )

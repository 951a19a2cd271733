"""A run's roles on Ray: started, replaced when lost, resized, and never left behind."""

import logging
import time
from collections.abc import Callable

import ray

from olaf.launch.obituary import fate_of, obituary
from olaf.launch.ray.cargo import cargo_of
from olaf.launch.ray.cluster import Cluster, OneMachine
from olaf.launch.ray.remote import End, RemoteRole
from olaf.launch.ray.scaler import Scaler
from olaf.launch.restarts import MAX_RESTARTS, Restarts
from olaf.launch.role import (
    GRACE_S,
    WORKER_GRACE_S,
    Role,
    generator_role,
    network_roles,
    training_roles,
)
from olaf.stored.run_folder import RunFolder
from olaf_core.errors import RunError
from olaf_core.plan import JobPlan, Plan

_CHECK_EVERY_S = 0.1
_ANSWER_S = 5
log = logging.getLogger(__name__)


class RayRoles:
    def __init__(
        self, plan: Plan, folder: RunFolder, nodes: Cluster | OneMachine, modules: dict[str, bytes]
    ) -> None:
        self._plan = plan
        self._folder = folder
        self._nodes = nodes
        self._modules = modules
        self._restarts = Restarts()
        self._remotes: list[RemoteRole] = []
        self._scalers: dict[int, Scaler] = {}
        self._done_jobs: set[int] = set()
        self._told_of: set[str] = set()
        self._check_at_s = 0.0

    def start(self) -> None:
        """Those of the plan that are missing."""
        plan, path = self._plan, self._folder.plan
        self._cargo = ray.put(cargo_of(plan, path, self._modules))
        present = {remote.role.name for remote in self._remotes}
        for role in (*network_roles(plan, path), *training_roles(plan, path)):
            if role.name not in present and role.works_for not in self._done_jobs:
                self._add(role)
        for job in plan.jobs:
            if job.settings.scaling.max_generators and job.number not in self._done_jobs:
                self._scalers[job.number] = Scaler(job, self._folder.log(f"j{job.number}scaling"))

    def check(self) -> None:
        if time.monotonic() < self._check_at_s:
            return
        ends = self._take_ends(0)
        if any(end.status is None for _, end in ends) and self._nodes.has_lost_hub():
            self._move_hub(ends)
        else:
            for remote, end in ends:
                self._replace(remote, end)
        self._check_waiting()
        for number, scaler in self._scalers.items():
            self._scale(self._plan.jobs[number - 1], scaler)
        self._check_at_s = time.monotonic() + _CHECK_EVERY_S

    def stop_workers(self, job: int) -> None:
        self._done_jobs.add(job)
        if scaler := self._scalers.pop(job, None):
            scaler.close()
        self._dismiss(lambda role: role.works_for == job, WORKER_GRACE_S)

    def close(self) -> None:
        self._close_scalers()
        try:
            self._stop(lambda role: role.is_crew, WORKER_GRACE_S)
        finally:
            self._stop(lambda _: True, GRACE_S)

    def _add(self, role: Role) -> None:
        options = self._nodes.options(role)
        self._remotes.append(RemoteRole(role, self._folder, options, self._cargo))

    def _remove(self, remote: RemoteRole) -> None:
        remote.release()
        self._remotes.remove(remote)

    def _take_ends(self, timeout_s: float) -> list[tuple[RemoteRole, End]]:
        """Writes what the roles have said, and forgets those that ended when told to."""
        by_call = {remote.call: remote for remote in self._remotes}
        ready, _ = ray.wait(list(by_call), num_returns=len(by_call), timeout=timeout_s)
        ends = [(by_call[call], end) for call in ready if (end := by_call[call].take_answer())]
        for remote in [remote for remote, _ in ends if remote.is_leaving]:
            self._remove(remote)
        return [(remote, end) for remote, end in ends if not remote.is_leaving]

    def _replace(self, remote: RemoteRole, end: End) -> None:
        """A clean stop that we did not ask for is a loss too: its node is being shut down."""
        role, status = remote.role, end.status
        fate = "was lost with its actor or node" if status is None else fate_of(status)
        if (status or 0) <= 0 and self._restarts.grant(role, fate, time.monotonic()):
            remote.start()
            return
        self._remove(remote)
        if status is None:
            raise RunError(f"{role.title} {fate} over {MAX_RESTARTS} times; see {remote.log}")
        raise RunError(obituary(role, status, remote.log, remote.said.decode(errors="replace")))

    def _move_hub(self, ends: list[tuple[RemoteRole, End]]) -> None:
        """Servers stay, as they answer wherever they hear a switch. Others need its address."""
        log.warning("the switches' node was lost; starting them and the workers again on others")
        self._close_scalers()
        for remote, _ in ends:
            self._remove(remote)
        self._stop(lambda role: role.kind != "server", WORKER_GRACE_S)
        self._nodes.move_hub()
        self._plan = self._plan.model_copy(update={"sites": self._nodes.sites})
        self._plan.save(self._folder.plan)
        self.start()

    def _check_waiting(self) -> None:
        """A run can do without a worker or a generator, while its job has another."""
        for remote in self._remotes:
            role, since_s = remote.role, remote.waiting_since_s
            if since_s is None:
                self._told_of.discard(role.name)
                continue
            job = self._plan.experiment.jobs[(role.works_for or 1) - 1]
            if time.monotonic() - since_s < job.scaling.patience / 1000:
                continue
            news = f"no node has had room for {role.title} in {job.scaling.patience / 1000:g} s"
            peers = self._staff(role.works_for, role.kind)
            if not (role.works_for and any(peer.is_running for peer in peers)):
                raise RunError(f"{news}; add nodes, stop what else runs, or raise scaling.patience")
            if role.name not in self._told_of:
                log.warning("%s; training goes on, and it starts when one has", news)
                self._told_of.add(role.name)

    def _scale(self, job: JobPlan, scaler: Scaler) -> None:
        """Generators that wait for room are what makes Ray's own autoscaler add nodes."""
        waiting = (r.role for r in self._remotes if not r.is_running)
        if any(role.name not in self._told_of for role in waiting):
            scaler.unsettle()
            return
        wanted, staff = scaler.generators(time.monotonic()), self._staff(job.number, "generator")
        staff.sort(key=lambda remote: not remote.is_running)
        if surplus := [remote.role for remote in staff[wanted:]]:
            self._dismiss(surplus.__contains__, WORKER_GRACE_S)
        taken = {remote.role.name for remote in self._remotes}
        number, missing = 0, wanted - len(staff)
        while missing > 0:
            number += 1
            role = generator_role(job.settings, job.number, number, self._folder.plan)
            if role.name not in taken:
                self._add(role)
                missing -= 1

    def _staff(self, job: int | None, kind: str) -> list[RemoteRole]:
        staying = (remote for remote in self._remotes if not remote.is_leaving)
        return [r for r in staying if (r.role.works_for, r.role.kind) == (job, kind)]

    def _dismiss(self, is_chosen: Callable[[Role], bool], grace_s: float) -> None:
        for remote in [remote for remote in self._remotes if is_chosen(remote.role)]:
            if remote.is_running:
                remote.stop(grace_s)
            else:
                self._remove(remote)

    def _stop(self, is_chosen: Callable[[Role], bool], grace_s: float) -> None:
        """Waits for them. Another role that ends meanwhile is only forgotten."""
        self._dismiss(is_chosen, grace_s)
        deadline_s = time.monotonic() + grace_s + _ANSWER_S
        while any(is_chosen(r.role) for r in self._remotes) and time.monotonic() < deadline_s:
            for remote, _ in self._take_ends(_CHECK_EVERY_S):
                self._remove(remote)
        for remote in [remote for remote in self._remotes if is_chosen(remote.role)]:
            self._remove(remote)

    def _close_scalers(self) -> None:
        while self._scalers:
            self._scalers.popitem()[1].close()

"""A live run of CartPole that cannot end until a test lets it, and the checks that all share."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path

from olaf.experiments.configuration import configure
from olaf.stored.run_folder import RunFolder
from olaf_controller.survey import survey
from olaf_core.experiment import to_toml
from olaf_core.plan import Plan
from olaf_core.server_api import ServerClient
from tests.faults.detour import Detour
from tests.live import OLAF, is_running

ENVIRONMENT = os.environ | {
    "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path]),
    "OMP_NUM_THREADS": "1",
}
_PATIENCE_S = 400  # Only there to end a test that has failed, however busy the machine is.


class HeldRun:
    """`command` takes the arguments of `olaf train`. Two clusters of two workers, by default."""

    def __init__(self, directory, command=(OLAF, "train"), held=(), **settings):
        self.folder, self.command = RunFolder(directory / "run"), command
        self._hold, self.config = directory / "hold", directory / "experiment.toml"
        self._said = directory / "stderr"
        self._hold.touch()
        arguments = {"hold": str(self._hold), "step_s": 0.002} | dict(held)
        wrapper = {"name": "tests.faults.envs:Held", "args": arguments}
        settings = {"server": {"checkpoint_every": "500ms"}, "max_steps": 10**8} | settings
        self.experiment = configure("CartPole-v1", wrappers=[wrapper], **settings)
        self.config.write_text(to_toml(self.experiment))
        self._stack = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, *flags):
        self.__dict__.pop("plan", None)
        self.__dict__.pop("_server", None)
        before = self._plan_text()
        arguments = ["--config", self.config, "--out", self.folder.path, *flags]
        self.process = self.spawn([*self.command, *arguments], self._said)
        self.until(lambda: self._plan_text() != before, "a plan")
        return self

    def spawn(self, command, log):
        """A process that ends with the test at the latest."""
        with log.open("a") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, env=ENVIRONMENT)
        self._stack.callback(_end, process)
        return process

    def role(self, kind, *options, plan=None):
        """One that somebody starts by hand. Its output is in `said_by(kind)`."""
        command = [OLAF, "role", kind, plan or self.folder.plan, *options]
        return self.spawn(command, self._said.with_name(kind))

    def said_by(self, kind):
        return self._said.with_name(kind).read_text()

    @property
    def said(self):
        return self._said.read_text()

    @cached_property
    def plan(self):
        return Plan.load(self.folder.plan)

    @cached_property
    def _server(self):
        return self._stack.enter_context(closing(ServerClient(self.plan.sites.servers[0].grpc)))

    def status(self):
        return self.until(self._server.status, "the server")

    def roster(self):
        return [member.number for member in self._server.roster() if not member.is_shut_out]

    def admitted(self):
        """As the switch has them."""
        (job,) = asyncio.run(survey(self.plan)).jobs.values()
        return [worker.number for worker in job.workers if worker.state == "admitted"]

    def pids(self):
        """Of the launcher's roles: `switch`, `controller`, `server`, `worker1` and so on."""
        pid, found = self.process.pid, {}
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                for child in (task / "children").read_text().split():
                    words = Path(f"/proc/{child}/cmdline").read_text().replace("\0", " ").split()
                    if "role" in words:
                        number = [w.partition("=")[2] for w in words if w.startswith("--number=")]
                        found["".join([words[words.index("role") + 1], *number])] = int(child)
        return found

    def kill(self, role):
        """Returns once the launcher has started it again."""
        pid = self.pids()[role]
        os.kill(pid, signal.SIGKILL)
        self.until(lambda: not is_running(pid) and self.pids().get(role, pid) != pid, f"a {role}")

    def until(self, condition, what):
        deadline_s = time.monotonic() + _PATIENCE_S
        while True:
            with suppress(ConnectionError):
                if found := condition():
                    return found
            assert self.process.poll() is None, f"it ended while waiting for {what}:\n{self.said}"
            assert time.monotonic() < deadline_s, f"waited in vain for {what}:\n{self.said}"
            time.sleep(0.1)

    def expect_training(self, workers=(1, 2, 3, 4)):
        """Until each has sent more updates, from newer weights that hash to the server's."""
        first = self.status()
        before = {worker.number: worker for worker in first.workers}

        def has_moved(worker):
            old = before.setdefault(worker.number, worker)
            if worker.hashes_matched < old.hashes_matched:  # It is another life.
                old = before[worker.number] = worker
            return (
                worker.version > old.version
                and worker.updates_sent > old.updates_sent + 1
                and worker.hashes_matched > old.hashes_matched + 1
            )

        def all_have_moved():
            status = self._server.status()
            assert not any(worker.hashes_mismatched for worker in status.workers)
            moved = {worker.number for worker in status.workers if has_moved(worker)}
            return moved >= set(workers) and status.version > first.version and status

        return self.until(all_have_moved, f"workers {workers} to train")

    def expect_updates_applied(self):
        """Reports skip the queue, so only each cluster's age shows that its updates are applied."""
        since_s = time.monotonic()

        def all_are_newer():
            waited_ms = 1000 * (time.monotonic() - since_s)
            newer = [teeth for teeth in self._server.teeth() if teeth.aom_ms[-1] < waited_ms]
            return len(newer) == len(self.experiment.jobs[0].clusters)

        self.until(all_are_newer, "every cluster's updates to be applied")

    def finish(self):
        """Lets the run go on at full speed. It must reach its target, in step to the end."""
        assert not self.folder.summary.exists() or not self.summary()["reached_target"]
        held = self.status()
        self._hold.unlink()
        assert self.process.wait(2 * _PATIENCE_S) == 0, self.said
        summary = self.summary()
        (job,) = summary["jobs"].values()
        assert summary["reached_target"]
        assert summary["eval_reward"] >= 475
        assert summary["model_version"] >= held.version > 0
        for worker in job["server"]["workers"]:
            assert worker["hashes_matched"] or worker["has_left"]
            assert not worker["hashes_mismatched"]
        assert "Traceback" not in self.said
        return job

    def summary(self):
        return json.loads(self.folder.summary.read_text())

    def _plan_text(self):
        return self.folder.plan.read_text() if self.folder.plan.exists() else None


def detoured(directory, stack, roles_by="olaf", **settings):
    run = HeldRun(directory, **settings)
    detour = Detour(run.experiment, directory, stack, roles_by)
    run.command = detour.command
    return stack.enter_context(run), detour


def _end(process):
    process.send_signal(signal.SIGCONT)
    process.send_signal(signal.SIGINT)
    try:
        process.wait(60)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()

"""A kill in mid-checkpoint and a full disk, after each of which `--resume` must lose little."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from olaf.report.history import live_history
from olaf_core.checkpoint import Checkpoint
from olaf_core.server_api import ServerClient
from tests.faults.runs import ENVIRONMENT, HeldRun
from tests.live import is_running

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
_OWN_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]


def started(run):
    """Returns the path of its checkpoint, once that has had some training."""
    run.start().expect_training([1, 2])
    path = run.folder.last_checkpoint(run.experiment.jobs[0])
    run.until(lambda: Checkpoint.load(path).env_steps > 2000, "a checkpoint")
    return path


def resume_and_finish(run, path):
    saved = Checkpoint.load(path)
    assert saved.mean_square.any()
    assert saved.moments.count > 2000
    run.start("--resume")
    with closing(ServerClient(run.plan.sites.servers[0].grpc)) as server:
        resumed = run.until(server.checkpoint, "the server")
    steps = resumed.shard_steps - saved.shard_steps
    assert steps.min() >= 0
    assert resumed.moments.count >= saved.moments.count
    # A step of Adam's lowers a mean square by a thousandth at most.
    assert (resumed.mean_square >= 0.998 ** (steps.max() + 1) * saved.mean_square).all()
    run.expect_training([1, 2])
    assert run.finish()["env_steps"] > saved.env_steps
    assert [file.name for file in path.parent.glob(".last*")] == []
    assert live_history(run.folder.path)


def catch_in_mid_write(run, draft, stack):
    """Puts a pipe in the draft's place, and reads only a little, so that the writer is stuck."""
    pipes = []

    def has_begun():
        with suppress(FileExistsError, FileNotFoundError):
            os.mkfifo(draft)  # Again, if the write before has cleared it away.
            pipes.append(os.open(draft, os.O_RDONLY | os.O_NONBLOCK))
            stack.callback(os.close, pipes[-1])
        with suppress(BlockingIOError):
            return pipes and os.read(pipes[-1], 100)

    run.until(has_begun, "a checkpoint to begin")


def test_a_run_that_is_killed_in_mid_checkpoint_resumes_from_the_one_before(tmp_path):
    with HeldRun(tmp_path, workers=1) as run:
        path = started(run)
        pids = [run.process.pid, *run.pids().values()]
        draft = path.with_name(f".last.{run.pids()['server']}.safetensors")
        with ExitStack() as stack:
            catch_in_mid_write(run, draft, stack)
            before = path.read_bytes()
            run.expect_training([1, 2])
            for pid in pids:
                os.kill(pid, signal.SIGKILL)
            run.process.wait()
            while any(map(is_running, pids)):
                time.sleep(0.01)
        assert (path.read_bytes(), draft.exists()) == (before, True)
        resume_and_finish(run, path)


def test_a_full_disk_ends_the_run_with_one_line_and_it_resumes(tmp_path):
    if subprocess.run([*_OWN_MOUNTS, "true"], capture_output=True).returncode:
        assert not os.environ.get("CI"), "this needs a mount namespace"
        pytest.skip("this needs a mount namespace")
    command = [*_OWN_MOUNTS, sys.executable, "-m", "tests.faults.test_disk", tmp_path]
    subprocess.run(command, env=ENVIRONMENT, check=True)


def _fill_a_small_disk(directory):
    with HeldRun(directory, workers=1) as run:
        run.folder.path.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", run.folder.path]
        subprocess.run(mount, check=True)
        path, ballast = started(run), run.folder.path / "ballast"
        with ballast.open("wb", buffering=0) as file:
            while run.process.poll() is None:
                try:
                    file.write(bytes(2**16))
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                    with suppress(subprocess.TimeoutExpired):
                        run.process.wait(0.1)
        assert run.process.returncode == 1, run.said
        assert "is full; make room, and go on" in run.said.splitlines()[-1], run.said
        ballast.unlink()
        resume_and_finish(run, path)


if __name__ == "__main__":
    _fill_a_small_disk(Path(sys.argv[1]))

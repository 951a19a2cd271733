"""A forked role is as separate a process as one that was started from scratch."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from olaf import RunError
from olaf.launch.forking.client import ForkServer
from olaf.launch.processes import start_processes
from olaf.launch.role import Role, role_command
from tests.live import olaf

WITNESS = """
import atexit, json, os, pathlib, random, sys, gymnasium, numpy

if "worker" in sys.argv:
    seen = {
        "has_own_group": os.getpgrp() == os.getpid(),
        "is_forked": pathlib.Path("/proc/self/cmdline").read_text().startswith("olaf role worker"),
        "draws": [random.random(), numpy.random.random()],
    }
    pathlib.Path(f"{os.getpid()}.seen").write_text(json.dumps(seen))
    atexit.register(print, "goodbye", end="")

gymnasium.register("Witness-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=9)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="roles are forked only on Linux")
def test_each_worker_imports_the_users_env_itself_and_draws_its_own_numbers(tmp_path):
    (tmp_path / "witness.py").write_text(WITNESS)
    # In `sync`, nothing is applied until both workers are there.
    options = ("--clusters=1", "--workers=2", "--queue=sync", "--target-reward=1", "--out=run")
    result = olaf("train", "witness:Witness-v0", *options, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    workers = [json.loads(path.read_text()) for path in tmp_path.glob("*.seen")]
    assert [(seen["has_own_group"], seen["is_forked"]) for seen in workers] == [(True, True)] * 2
    assert len({draw for seen in workers for draw in seen["draws"]}) == 4
    assert (tmp_path / "run/logs/j1w1.log").read_text().endswith("goodbye")


@pytest.mark.parametrize("server_is_broken", [False, True])
def test_a_role_runs_and_its_end_is_noticed_whatever_becomes_of_the_fork_server(
    tmp_path, monkeypatch, server_is_broken
):
    with monkeypatch.context() as patch:
        if server_is_broken:
            patch.setattr(sys, "executable", "false")
        forks = ForkServer.spawn()
    role = Role("c", "the controller", role_command("controller", tmp_path / "none.json"))

    def supervise():
        with ExitStack() as stack:
            processes = start_processes([role], lambda name: tmp_path / name, stack, forks)
            while True:
                processes.check()

    with pytest.raises(RunError, match=r"the controller failed.*\nolaf: .*none\.json"):
        supervise()


def test_a_run_imports_nothing_slow_that_it_does_not_need():
    code = (
        "import sys, olaf.cli.progress, olaf.training.run\n"
        "from olaf.launch.forking.preload import preload, preload_network\n"
        "preload_network()\n"
        "for kind in ('server', 'buffer', 'generator', 'worker'): preload(kind, [])\n"
        "print(*sys.modules)"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "olaf_workers.role" in imported
    assert not imported & {"matplotlib", "numba", "ray", "redis", "scapy", "scipy", "torch"}

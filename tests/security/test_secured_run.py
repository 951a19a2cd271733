"""A run that is set up as docs/security.md says, and what a stranger gets out of it."""

import asyncio
import os
import re
import shutil
import socket
import subprocess
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

from olaf.doctor.examination import examine
from olaf_controller.survey import survey
from olaf_core.plan import Plan
from olaf_core.server_api import ServerClient, ServerUnreachableError
from olaf_core.wire import Kind
from olaf_core.wire.layouts import JOIN
from tests.live import LiveRun
from tests.servers import missing

PAGE = Path(__file__).parents[2] / "docs" / "security.md"


@pytest.fixture
def credentials(tmp_path_factory):
    if not shutil.which("openssl"):
        missing("openssl")
    recipe = re.search(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    said = subprocess.check_output(
        ["bash", "-ec", recipe + "env"], cwd=tmp_path_factory.mktemp("keys"), text=True
    )
    return dict(re.findall(r"^(OLAF_TLS_\w+|\w+_SECRET)=(.*)", said, re.MULTILINE))


def listening_hosts(pids):
    sockets = (one for pid in pids for one in psutil.Process(pid).net_connections())
    return {one.laddr.ip.removeprefix("::ffff:") for one in sockets}


def test_a_secured_run_learns_keeps_strangers_out_and_stores_no_credential(
    credentials, tmp_path, caplog
):
    out, store = tmp_path / "run", tmp_path / "store"
    settings = ["--target-reward=1000", f"--set=server.store={store}", "--metrics"]
    with patch.dict(os.environ, credentials):
        run = LiveRun(out, "CartPole-v1", "--clusters=1", *settings)
    with run, socket.socket(type=socket.SOCK_DGRAM) as stranger:
        before = run.wait_for(lambda job: job["version"] > 10)
        plan = Plan.load(out / "plan.json")
        site, shape = plan.sites.servers[0], plan.shapes[0]
        size = {"parameters": shape.parameters, "statistics": shape.statistics}
        join = JOIN.pack(kind=Kind.JOIN, job=1, cluster=1, **size)
        stranger.sendto(join, plan.sites.switches["s1"].access.socket)
        with closing(ServerClient(site.grpc)) as client, pytest.raises(ServerUnreachableError):
            client.checkpoint()
        assert "OLAF_TLS_" in examine(out)[-1].fix
        (surveyed,) = asyncio.run(survey(plan)).jobs.values()
        assert [worker.state for worker in surveyed.workers] == ["unknown"] * 2
        assert "OLAF_TLS_" in caplog.text
        job = run.wait_for(
            lambda job: (
                job["counts"].get("unknown")
                and job["version"] > before["version"]
                and all(worker["hashes_matched"] for worker in job["workers"])
                and any(store.glob("versions/*.json"))
            )
        )
        with patch.dict(os.environ, credentials), closing(ServerClient(site.grpc)) as client:
            assert sorted(member.number for member in client.roster()) == [1, 2]
        assert listening_hosts([run.process.pid, *run.children().values()]) == {"127.0.0.1"}
    assert all(w["patch_bytes"] and not w["hashes_mismatched"] for w in job["workers"])
    assert "without a valid seal" in (out / "logs" / "j1server.log").read_text()
    assert (store / "pulse-store.json").read_bytes().startswith(b"\x01SIG")
    key = Path(credentials["OLAF_TLS_KEY"]).read_text().splitlines()[1]
    written = b"".join(p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
    for secret in (key, credentials["OLAF_SECRET"], credentials["PULSE_SECRET"]):
        assert secret.encode() not in written + run.stderr.encode()

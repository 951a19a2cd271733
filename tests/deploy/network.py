"""Hosts in network namespaces of their own, which end with the test however it ends."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from olaf_core.status import ServerStatus

REPO = Path(__file__).parents[2]
PATIENCE_S = 400
_BASICS = ("ip", "nsenter", "setpriv", "unshare")


def needs(*tools):
    missing = [tool for tool in (*_BASICS, *tools) if not shutil.which(tool)]
    if sys.platform != "linux" or os.geteuid() != 0:
        return pytest.mark.skip(reason="network namespaces need root on Linux")
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPO / "docs" / page).read_text(), re.DOTALL)


class Network(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.logs = {}
        self.lasting = []

    def host(self, name, clock_ahead_s=0):
        """A namespace has no name outside. It lasts while a `cat` holds it, which reads from us."""
        own_sysfs = "mount -t sysfs sysfs /sys && exec cat"  # BMv2 reads its links' state there.
        command = ["unshare", "--net", "--mount", "sh", "-c", own_sysfs]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.enter_context(holder)
        holder.stdin.write(b"!")
        assert holder.stdout.read(1) == b"!", "cannot make a network namespace"
        host = Host(self, name, holder.pid, clock_ahead_s)
        host.run("ip link set lo up")
        return host

    def until(self, what, condition):
        """Fails at once if a process that should last has ended."""
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            ended = [process.args[-4:] for process in self.lasting if process.poll() is not None]
            if ended or time.monotonic() > deadline_s:
                pytest.fail(f"gave up waiting until {what}; ended: {ended}\n{self.all_logs()}")
            time.sleep(0.2)
        return result

    def exit_status(self, process):
        with suppress(ValueError):
            self.lasting.remove(process)
        self.until(f"{process.args[-4:]} ends", lambda: process.poll() is not None)
        return process.returncode

    def all_logs(self):
        return "\n".join(
            f"--- {shlex.join(process.args[-5:])}\n{log.read_text()[-1500:]}"
            for process, log in self.logs.items()
        )


class Host:
    def __init__(self, network, name, pid, clock_ahead_s):
        self.pid = pid
        self.folder = network.folder / name
        self.folder.mkdir(exist_ok=True)
        self._network = network
        # Should pytest be killed, whatever it started here is killed too.
        self._enter = ["setpriv", "--pdeathsig=KILL", "nsenter", f"--target={pid}"]
        self._enter += ["--net", "--mount", f"--wd={self.folder}"]
        if clock_ahead_s:
            self._enter += ["unshare", "--time", f"--monotonic={clock_ahead_s}"]

    def attempt(self, command, **options):
        return subprocess.run(**self._call(command), capture_output=True, text=True, **options)

    def run(self, command, **options):
        result = self.attempt(command, **options)
        assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
        return result.stdout

    def start(self, command):
        network = self._network
        log = network.folder / f"{len(network.logs)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                **self._call(command), stdout=output, stderr=output, process_group=0
            )
        network.callback(_kill, process)
        network.logs[process] = log
        network.lasting.append(process)
        return process

    @contextmanager
    def server_at(self, address):
        """A function that gives the status of a server as seen from here, or None."""
        call = self._call(["python", Path(__file__).with_name("ask_status.py"), address])
        with subprocess.Popen(**call, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as asker:

            def status():
                os.write(asker.stdin.fileno(), b"\n")
                line = asker.stdout.readline().strip()
                return ServerStatus.model_validate_json(line) if line else None

            yield status

    def _call(self, command):
        words = shlex.split(command) if isinstance(command, str) else map(str, command)
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"}
        return {"args": [*self._enter, *words], "env": environment}


def cable(one, one_name, other, other_name):
    one.run(f"ip link add {one_name} type veth peer name {other_name} netns {other.pid}")
    one.run(f"ip link set {one_name} up")
    other.run(f"ip link set {other_name} up")


def _kill(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()

"""Ray nodes in network namespaces with no way out, and `olaf train` on one of them."""

import json
import os
import re
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.deploy.network import cable

HEAD_IP = "10.9.0.1"
ADDRESS = f"{HEAD_IP}:6379"
# Slows CartPole for as long as a file exists. Only the head has this module.
BRAKE_MODULE = """
import os, time
import gymnasium as gym

class Brake(gym.Wrapper):
    def __init__(self, env, path):
        super().__init__(env)
        self.path = path

    def step(self, action):
        if os.path.exists(self.path):
            time.sleep(0.002)
        return super().step(action)
"""


def machine(network, name):
    """With a temporary folder that no other sees. Whatever runs on it ends with us."""
    host = network.host(name)
    host.private = Path(network.enter_context(tempfile.TemporaryDirectory("", "node-", "/tmp")))
    host.run(f"mount -t tmpfs tmpfs {host.private}")
    host.env = ["env", f"TMPDIR={host.private}", f"RAY_TMPDIR={host.private}"]
    network.callback(power_off, host)
    return host


def processes_on(host):
    """Their command lines by their ids, but for the one that holds the namespace."""
    namespace, found = Path(f"/proc/{host.pid}/ns/net").readlink(), {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (entry / "ns/net").readlink() == namespace and int(entry.name) != host.pid:
                found[int(entry.name)] = (entry / "cmdline").read_text().replace("\0", " ")
    return found


def roles_on(host):
    lines = processes_on(host).values()
    return [line for line in lines if " olaf role " in line or "RoleActor" in line]


def power_off(host):
    while found := processes_on(host):
        for pid in found:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def attempts_to_leave(host):
    """The kernel counts each try to reach an address to which it has no route."""
    names, values = map(str.split, Path(f"/proc/{host.pid}/net/snmp").read_text().split("\n")[:2])
    return int(values[names.index("OutNoRoutes")])


class RayCluster:
    def __init__(self, network):
        self._network = network
        self.head = machine(network, "head")
        self.head.run(f"ip address add {HEAD_IP}/32 dev lo")

    def start_head(self, cpus, **resources):
        options = ["--head", "--port=6379", "--include-dashboard=false"]
        self._start(self.head, HEAD_IP, cpus, resources, options)

    def add_node(self, number, cpus, **resources):
        """It reaches only the head, and cannot see the head's files."""
        node, ip = machine(self._network, f"node{number}"), f"10.9.0.{number}"
        cable(self.head, f"to{number}", node, "eth")
        node.run(f"ip address add {ip}/32 dev eth")
        node.run(f"ip route add {HEAD_IP} dev eth")
        self.head.run(f"ip route add {ip} dev to{number} src {HEAD_IP}")
        node.run(f"mount -t tmpfs tmpfs {self.head.folder}")
        node.ray = self._start(node, ip, cpus, resources, [f"--address={ADDRESS}"])
        return node

    def lose(self, node):
        self._network.lasting.remove(node.ray)
        power_off(node)

    def _start(self, host, ip, cpus, resources, options):
        command = [*host.env, "python", Path(__file__).with_name("ray_node.py"), ip, *options]
        command += [f"--num-cpus={cpus}", "--num-gpus=0", "--object-store-memory=80000000"]
        command += [f"--resources={json.dumps({'TPU': 0} | resources)}"]
        process = host.start(command)
        log = self._network.logs[process]
        self._network.until(f"Ray is up at {ip}", lambda: "Ray runtime started" in log.read_text())
        return process


class Training:
    """`olaf train --launcher ray` of an experiment, with a brake on its env that starts on."""

    def __init__(self, network, host, experiment, *options):
        self._network = network
        self.folder = host.folder / "run"
        self.brake = network.folder / "brake"
        self.brake.touch()
        (host.folder / "brake.py").write_text(BRAKE_MODULE)
        (host.folder / "experiment.toml").write_text(experiment)
        wrapper = f"wrappers=[{{name='brake:Brake', args={{path='{self.brake}'}}}}]"
        command = ["olaf", "train", "--config=experiment.toml", "--launcher=ray", "--out=run"]
        self.process = host.start([*host.env, *command, "--set", wrapper, *options])

    @property
    def said(self):
        return self._network.logs[self.process].read_text()

    def lives(self, role):
        """The IP and the process id of each of its starts."""
        log = self.folder / "logs" / f"{role}.log"
        text = log.read_text() if log.exists() else ""
        starts = re.findall(r"olaf: started on (\S+) as process (\d+)", text)
        return [(ip, int(pid)) for ip, pid in starts]

    def job(self):
        """Its latest progress, if it has any."""
        metrics = self.folder / "metrics.jsonl"
        lines = metrics.read_text().split("\n")[:-1] if metrics.exists() else []
        return next(iter(json.loads(lines[-1])["jobs"].values())) if lines else None

    def until_updates_arrive(self, clusters):
        """Until the switch has let through an update of each cluster that was made after now."""
        metrics = self.folder / "metrics.jsonl"
        self._network.until("the run has begun", self.job)

        def latest():
            progress = json.loads(metrics.read_text().split("\n")[-2])
            (job,) = progress["jobs"].values()
            return progress["seconds"], [one["aom"]["now_ms"] / 1000 for one in job["clusters"]]

        earlier_s, _ = latest()
        self._network.until("progress goes on", lambda: latest()[0] > earlier_s)
        since_s, _ = latest()

        def have_arrived():
            now_s, ages_s = latest()
            return len(ages_s) == clusters and max(ages_s) < now_s - since_s

        self._network.until("updates arrive", have_arrived)

    def interrupt(self):
        os.killpg(self.process.pid, signal.SIGINT)
        return self._network.exit_status(self.process)

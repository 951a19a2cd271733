"""As much of a container engine as docker-compose.yml needs: its networks, volumes and order."""

import re
import shlex
from ipaddress import IPv4Network

import yaml

from tests.deploy.network import REPO, cable

WORKDIR = "/olaf/"


def read_compose_file(**variables):
    text = (REPO / "docker-compose.yml").read_text()
    return yaml.safe_load(re.sub(r"\$\{(\w+):-(.*?)\}", lambda m: variables.get(m[1], m[2]), text))


class Engine:
    def __init__(self, network, experiment, **variables):
        self._network = network
        self._experiment = experiment
        self._file = read_compose_file(**variables)
        self._bridges = network.host("bridges")
        self._free = {}
        self._cables = 0
        self._healthy = set()
        self.services = self._file["services"]
        self.containers = {name: [] for name in self.services}
        """For each service, pairs of a host and its process."""
        for name, settings in self._file["networks"].items():
            self._bridges.run(f"ip link add {name} up type bridge")
            self._free[name] = IPv4Network(settings["ipam"]["config"][0]["ip_range"]).hosts()

    def up(self, name):
        for needed, how in self.services[name].get("depends_on", {}).items():
            self.up(needed)
            waits = {
                "service_healthy": self.await_health,
                "service_completed_successfully": self.wait,
            }
            waits[how["condition"]](needed)
        while len(self.containers[name]) < self.services[name].get("scale", 1):
            self.add(name)

    def add(self, name):
        host = self.container(name)
        service = self.services[name]
        variables = [each for each in service.get("environment", []) if "=" in each]
        command = ["env", *variables, *shlex.split(service["command"])]
        self.containers[name].append((host, host.start(command)))

    def container(self, name):
        """One in which nothing runs yet."""
        service = self.services[name]
        if shared := re.fullmatch(r"service:(.*)", service.get("network_mode", "")):
            return self.containers[shared[1]][0][0]
        host = self._network.host(f"{name}-{self._cables}")
        networks = service.get("networks", {})
        for index, joined in enumerate(networks):
            settings = networks[joined] if isinstance(networks, dict) else {}
            self._attach(host, joined, f"eth{index}", settings)
        (host.folder / "deploy").symlink_to(REPO / "deploy")
        for volume in service.get("volumes", []):
            self._mount(host, volume)
        return host

    def is_healthy(self, name, host):
        return (
            host.attempt(["sh", "-c", self.services[name]["healthcheck"]["test"]]).returncode == 0
        )

    def await_health(self, name):
        for host, _ in self.containers[name]:
            if (name, host) not in self._healthy:
                self._network.until(f"{name} is healthy", lambda h=host: self.is_healthy(name, h))
                self._healthy.add((name, host))

    def wait(self, name):
        for _, process in self.containers[name]:
            assert self._network.exit_status(process) == 0, self._network.all_logs()

    def _attach(self, host, joined, interface, settings):
        self._cables += 1
        cable(host, interface, self._bridges, f"veth{self._cables}")
        self._bridges.run(f"ip link set veth{self._cables} master {joined}")
        subnet = IPv4Network(self._file["networks"][joined]["ipam"]["config"][0]["subnet"])
        ip = settings.get("ipv4_address") or next(self._free[joined])
        if mac := settings.get("mac_address"):
            host.run(f"ip link set {interface} address {mac}")
        host.run(f"ip address add {ip}/{subnet.prefixlen} dev {interface}")

    def _mount(self, host, volume):
        if isinstance(volume, str):
            name, target = volume.split(":")
            source = self._network.folder / name
            source.mkdir(exist_ok=True)
        else:
            source, target = self._network.folder / "bound.toml", volume["target"]
            source.write_text(self._experiment((REPO / volume["source"]).read_text()))
        assert target.startswith(WORKDIR)
        (host.folder / target.removeprefix(WORKDIR)).symlink_to(source)

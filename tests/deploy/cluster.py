"""As much of Kubernetes as the chart needs: pods in network namespaces, behind a router that
translates Services' addresses and enforces the network policies, with nftables."""

import ctypes
import itertools
import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

from tests.deploy.chart import ROLE, expanded, of_kind, permissions, selects, workload
from tests.deploy.network import cable
from tests.scraping import get, parsed

_MOUNTS = "/olaf/"
_ROLES = ("server", "switch", "buffer", "worker", "generator")
# These would only make every pod compile the switch and the learner anew.
_UNSET = ("HOME", "TMPDIR")


class Cluster:
    def __init__(self, network, objects, secrets):
        """`secrets` has the keys and values of each Secret, by its name."""
        self.network, self.objects, self.secrets = network, objects, secrets
        self.node = network.host("node")
        self.node.run(["sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward"])
        self._numbers = itertools.count(1)
        self._services = {f"10.96.0.{n}": s for n, s in enumerate(of_kind(objects, "Service"), 1)}
        self.hosts_file = network.folder / "hosts"
        names = [f"{ip} {service['metadata']['name']}\n" for ip, service in self._services.items()]
        self.hosts_file.write_text("127.0.0.1 localhost\n" + "".join(names))
        self.resolver_file = network.folder / "resolv.conf"
        self.resolver_file.write_text("nameserver 127.0.0.1\n")  # Each pod's own, where none runs.
        self._nft(self._firewall())

    def start(self, role, index=0):
        """A new pod has a new address, as it has in a cluster."""
        template = workload(self.objects, role)["spec"]["template"]
        pod = Pod(self, template, next(self._numbers), index)
        self._nft(f"add element ip cluster {role} {{ {pod.ip} }}")
        for ip, service in self._services.items():
            if selects(service["spec"]["selector"], template["metadata"]["labels"]):
                self._lead(ip, service["spec"]["ports"], pod)
        pod.run()
        return pod

    def packets(self):
        """Of each flow that the policies let in, and of those `refused`: how many began."""
        listing = json.loads(self.node.run("nft --json list chain ip cluster policies"))
        rules = [entry["rule"] for entry in listing["nftables"] if "rule" in entry]
        return {
            rule["comment"]: part["counter"]["packets"]
            for rule in rules
            for part in rule["expr"]
            if "counter" in part
        }

    def _firewall(self):
        leaving = permissions(self.objects, "egress")
        allowed = [
            f"ip saddr @{peer} ip daddr @{role} {protocol.lower()} dport {port} counter accept "
            f'comment "{peer} {role} {protocol}"'
            for role, peer, protocol, port in permissions(self.objects, "ingress")
            if (peer, role, protocol, port) in leaving
        ]
        lines = [
            "table ip cluster {",
            *(f"set {role} {{ type ipv4_addr; }}" for role in _ROLES),
            "chain services { type nat hook prerouting priority -100; }",
            "chain policies { type filter hook forward priority 0;",
            "ct state established,related accept",
            *allowed,
            'counter drop comment "refused"',
            "}\n}",
        ]
        return "\n".join(lines)

    def _lead(self, ip, ports, pod):
        """Like kube-proxy, it forgets the UDP flows that led to the last pod."""
        for port in ports:
            match = f"ip daddr {ip} {port['protocol'].lower()} dport {port['port']}"
            self._nft(f"insert rule ip cluster services {match} dnat to {pod.ip}")
        self.node.attempt(["conntrack", "--delete", "--proto=udp", f"--orig-dst={ip}"])

    def _nft(self, text):
        self.node.run("nft --file -", input=text + "\n")


class Pod:
    def __init__(self, cluster, template, number, index):
        self._cluster, self.spec, self._index = cluster, template["spec"], index
        self.role, self.ip = template["metadata"]["labels"][ROLE], f"10.244.{number}.2"
        self.host = cluster.network.host(f"{self.role}-{number}")
        self.processes = {}
        cable(self.host, "eth0", cluster.node, f"pod{number}")
        cluster.node.run(f"ip address add 10.244.{number}.1/24 dev pod{number}")
        self.host.run(f"ip address add {self.ip}/24 dev eth0")
        self.host.run(f"ip route add default via 10.244.{number}.1")
        self.host.run(["mount", "--bind", cluster.hosts_file, "/etc/hosts"])
        self.host.run(["mount", "--bind", cluster.resolver_file, "/etc/resolv.conf"])
        for mount in self.spec["containers"][0]["volumeMounts"]:
            (volume,) = (v for v in self.spec["volumes"] if v["name"] == mount["name"])
            Path(self._local(mount["mountPath"])).symlink_to(self._filled(volume, number))

    def run(self):
        for container in self.spec["initContainers"]:
            self.host.run(self._command(container))
        for container in self.spec["containers"]:
            self.processes[container["name"]] = self.host.start(self._command(container))

    def passes(self, probe):
        """Whether every container does, as the kubelet on the node sees it."""
        return all(self._passes(container[probe]) for container in self.spec["containers"])

    def samples(self, name):
        (container,) = (c for c in self.spec["containers"] if c["name"] == name)
        return parsed(self._ask("/metrics", container["ports"][0]["containerPort"])[1])

    def reaches(self, ip, port):
        with _socket_of(self.host) as probe:
            probe.settimeout(3)
            return probe.connect_ex((ip, port)) == 0

    def terminate(self):
        """Each container's exit status. One that outlasts the grace period raises."""
        for process in self.processes.values():
            self._may_end(process)
            process.send_signal(signal.SIGTERM)
        grace_s = self.spec["terminationGracePeriodSeconds"]
        return {name: process.wait(grace_s) for name, process in self.processes.items()}

    def _may_end(self, process):
        with suppress(ValueError):
            self._cluster.network.lasting.remove(process)

    def _passes(self, probe):
        if "httpGet" in probe:
            return self._ask(**probe["httpGet"])[0] == 200
        with _socket_of(self._cluster.node) as kubelet:
            return kubelet.connect_ex((self.ip, probe["tcpSocket"]["port"])) == 0

    def _ask(self, path, port):
        connection = HTTPConnection(self.ip, port)
        connection.sock = _socket_of(self._cluster.node)
        with connection.sock, suppress(ConnectionError):
            connection.sock.connect((self.ip, port))
            return get(None, path, connection)
        return None, ""

    def _command(self, container):
        variables = {}
        for source in container.get("envFrom", []):
            variables |= self._cluster.secrets[source["secretRef"]["name"]]
        for variable in container["env"]:
            if "valueFrom" in variable:
                assert "job-completion-index" in variable["valueFrom"]["fieldRef"]["fieldPath"]
            variables[variable["name"]] = expanded(
                variable.get("value", str(self._index)), variables
            )
        words = [expanded(word, variables) for word in container["command"] + container["args"]]
        settings = [f"{name}={value}" for name, value in variables.items() if name not in _UNSET]
        return [self._local(word) for word in ["env", *settings, *words]]

    def _local(self, text):
        return text.replace(_MOUNTS, f"{self.host.folder}/")

    def _filled(self, volume, number):
        claim, files = volume.get("persistentVolumeClaim"), {}
        name = claim["claimName"] if claim else f"{volume['name']}-{number}"
        if "secret" in volume:
            files = self._cluster.secrets[volume["secret"]["secretName"]]
        for config in of_kind(self._cluster.objects, "ConfigMap"):
            if volume.get("configMap") == {"name": config["metadata"]["name"]}:
                files = config["data"]
        folder = self._cluster.network.folder / name
        folder.mkdir(exist_ok=True)
        for file_name, text in files.items():
            (folder / file_name).write_text(text)
        return folder


def _socket_of(host):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_socket_in, host.pid).result()


def _socket_in(pid):
    """It moves the calling thread into that process's network namespace for good."""
    namespace = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    try:
        assert ctypes.CDLL(None).setns(namespace, 0) == 0
    finally:
        os.close(namespace)
    return socket.socket()

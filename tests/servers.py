"""Real Redis, Valkey and S3 servers for tests. Only in CI does a missing one fail, and not skip.

Each listens on loopback, or on `ip` in the network namespace that the command `enter` enters.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

REDIS_PROGRAMS = ("redis-server", "valkey-server")
S3_KEYS = {"AWS_ACCESS_KEY_ID": "test-key-id", "AWS_SECRET_ACCESS_KEY": "test-secret"}
_S3_SERVICES = ("master", "volume", "filer", "s3")
_PATIENCE_S = 120


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def free_ports(count):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


@contextmanager
def redis_server(folder, *flags, program="redis-server", port=None, ip="127.0.0.1", enter=()):
    """Gives its URL. It saves nothing, and with `--tls-cert-file` it speaks only TLS."""
    port = port or free_ports(1)[0]
    is_tls = "--tls-cert-file" in flags
    ports = ("--port", 0, "--tls-port", port) if is_tls else ("--port", port)
    command = [_found(program), "--bind", ip, *ports, "--save", "", "--protected-mode", "no"]
    with _running([*command, *flags], folder, enter, ip, port):
        yield f"{'rediss' if is_tls else 'redis'}://{ip}:{port}"


@contextmanager
def s3_server(folder, *extra_flags, ip="127.0.0.1", enter=()):
    """Gives the address of SeaweedFS, which takes `S3_KEYS`. A first write may need retrying."""
    credentials = [dict(zip(("accessKey", "secretKey"), S3_KEYS.values(), strict=True))]
    user = {
        "name": "test",
        "credentials": credentials,
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    flags = [f"{service}.{port}" for service in _S3_SERVICES for port in ("port", "port.grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = [
        *(_found("weed"), "server", "-s3", f"-dir={folder}", f"-s3.config={folder}/s3.json"),
        *(f"-ip={ip}", f"-ip.bind={ip}", "-s3.port.iceberg=0", "-volume.minFreeSpace=0"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-master.telemetry=false"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=32"),
        *(f"-{flag}={port}" for flag, port in ports.items()),
        *extra_flags,
    ]
    with _running(command, folder, enter, ip, ports["s3.port"]):
        yield f"http://{ip}:{ports['s3.port']}"


def _found(program):
    return shutil.which(program) or missing(f"`{program}` on PATH")


@contextmanager
def _running(command, folder, enter, ip, port):
    """With a home of its own, so that it finds none of the user's settings or keys."""
    words = [*enter, "sh", "-c", 'cd "$HOME" && exec "$@"', "sh", *command]
    environment = {"HOME": str(folder), "PATH": os.environ["PATH"]}
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(list(map(str, words)), env=environment, stdout=log, stderr=log)
    try:
        deadline_s = time.monotonic() + _PATIENCE_S
        while not _listens(enter, ip, port):
            assert server.poll() is None, (folder / "log").read_text()
            assert time.monotonic() < deadline_s, (folder / "log").read_text()
            time.sleep(0.2 if enter else 0.02)
        yield
    finally:
        server.kill()
        server.wait()


def _listens(enter, ip, port):
    if enter:
        probe = [*enter, "bash", "-c", f": < /dev/tcp/{ip}/{port}"]
        return subprocess.run(probe, capture_output=True).returncode == 0
    with socket.socket() as probe:
        return probe.connect_ex((ip, port)) == 0

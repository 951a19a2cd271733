"""What is known of a running network, and the folder in which it is kept."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from pydantic import BaseModel

from olaf.network.layout import Layout
from olaf_core.errors import InputError, suggest

SwitchKind = Literal["bmv2", "embedded"]
Impairer = Literal["netem", "switch", "wire"]
"""What delays and loses packets on a link. tc limits its rate in any case."""


class Network(BaseModel, frozen=True):
    layout: Layout
    switch: SwitchKind
    impairer: Impairer
    switch_grpc: list[str]
    job_grpc: list[str]
    pids: dict[str, int] = {}
    """A process in each node's namespace. Empty until the network is ready."""

    def pid_of(self, node: str) -> int:
        if node not in self.pids:
            raise InputError(f"the network has no '{node}'; {suggest(node, self.pids)}")
        return self.pids[node]


@dataclass(frozen=True)
class NetworkFolder:
    """The keeper holds `lock` for as long as it lives, so no file can outlast the truth."""

    path: Path = Path("runs/network")

    @property
    def plan(self) -> Path:
        return self.path / "plan.json"

    @property
    def state(self) -> Path:
        return self.path / "network.json"

    @property
    def lock(self) -> Path:
        return self.path / "keeper.pid"

    def log(self, name: str) -> Path:
        return self.path / "logs" / f"{name}.log"

    @property
    def is_kept(self) -> bool:
        try:
            with self.lock.open() as file:
                return not try_lock(file, fcntl.LOCK_SH)
        except (FileNotFoundError, NotADirectoryError):
            return False

    def save(self, network: Network) -> None:
        draft = self.state.with_suffix(".partial")
        draft.write_text(network.model_dump_json(indent=2, exclude_none=True) + "\n")
        draft.replace(self.state)

    def load(self) -> Network:
        return Network.model_validate_json(self.state.read_bytes())

    def running(self) -> Network:
        if self.is_kept:
            if self.state.exists() and (network := self.load()).pids:
                return network
            raise InputError(f"the network in {self.path} is starting or stopping; wait for it")
        if self.state.exists():
            raise InputError(
                f"the network in {self.path} has crashed, see {self.log('keeper')}; "
                "start it again with `olaf network up`"
            )
        raise InputError(f"no network is up in {self.path}; start one with `olaf network up`")

    def forget(self) -> None:
        """Logs stay."""
        self.plan.unlink(missing_ok=True)
        self.state.unlink(missing_ok=True)

    @contextmanager
    def claimed(self) -> Iterator[bool]:
        """Whether the servers' addresses were free. If so, they are ours within the block."""
        with (self.path / "training.lock").open("a") as file:
            yield try_lock(file, fcntl.LOCK_EX)


def try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

"""What is known of a running network, and the folder in which it is kept."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from olaf.network import DEFAULT_FOLDER
from olaf.network.layout import Layout
from olaf.stored.locks import is_locked, locking
from olaf.stored.run_folder import RunFolder
from olaf_core.errors import InputError, suggest
from olaf_core.files import replacing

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

    path: Path = DEFAULT_FOLDER

    @property
    def plan(self) -> Path:
        return RunFolder(self.path).plan

    @property
    def state(self) -> Path:
        return self.path / "network.json"

    @property
    def loan(self) -> Path:
        return self.path / "loan.json"

    @property
    def lock(self) -> Path:
        return self.path / "keeper.pid"

    def log(self, name: str) -> Path:
        return self.path / "logs" / f"{name}.log"

    @property
    def is_kept(self) -> bool:
        return is_locked(self.lock)

    def refuse_if_foreign(self) -> None:
        """Before anything in it is replaced or deleted, which is done as root."""
        if self.path.is_dir() and any(self.path.iterdir()) and not self._is_a_networks():
            raise InputError(
                f"{self.path} holds files that are not a network's; "
                "move that folder, or work in another directory"
            )

    def _is_a_networks(self) -> bool:
        """`lock` is a network's first file, and outlasts it. Its plan never outlasts `state`."""
        has_foreign_plan = self.plan.exists() and not self.state.exists()
        has_run = RunFolder(self.path).config.exists()
        return self.lock.is_file() and not (has_foreign_plan or has_run)

    def save(self, network: Network) -> None:
        with replacing(self.state) as draft:
            draft.write_text(network.model_dump_json(indent=2, exclude_none=True) + "\n")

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
        for path in (self.loan, self.plan, self.state):
            path.unlink(missing_ok=True)

    def claimed(self) -> AbstractContextManager[bool]:
        """Whether the servers' addresses were free. If so, they are ours within the block."""
        return locking(self.path / "training.lock")

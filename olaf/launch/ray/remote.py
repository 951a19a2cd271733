"""One role as the launcher sees it: its actor, the one call that is out to it, and its log."""

import secrets
import time
from contextlib import ExitStack
from typing import Any, NamedTuple

import ray

from olaf.launch.ray.actor import RoleActor, Started
from olaf.launch.ray.cluster import Options
from olaf.launch.role import Role
from olaf.monitoring.targets import announcing
from olaf.stored.run_folder import RunFolder
from olaf_core.errors import RunError

_KEPT_BYTES = 2**16
_Actor: Any = ray.remote(RoleActor)


class End(NamedTuple):
    status: int | None
    """None if the actor or its node was lost."""


class RemoteRole:
    def __init__(self, role: Role, folder: RunFolder, options: Options, cargo: Any) -> None:
        self.role = role
        self.log = folder.log(role.name)
        self.is_leaving = False
        self._run_path = folder.path
        self._announcement = ExitStack()
        self._options = options
        self._cargo = cargo
        self._actor: Any = None
        self._folder_name = _new_folder_name()
        self.start()

    def start(self) -> None:
        """In the same actor, unless that was lost."""
        self._actor = self._actor or _Actor.options(max_concurrency=2, **self._options).remote()
        self.call = self._actor.start.remote(self.role.command, self._cargo, self._folder_name)
        self.waiting_since_s: float | None = time.monotonic()
        self.said = b""

    @property
    def is_running(self) -> bool:
        return self.waiting_since_s is None

    def take_answer(self) -> End | None:
        """For when `call` is ready."""
        try:
            answer = ray.get(self.call)
        except ray.exceptions.RayTaskError as error:
            raise RunError(f"{self.role.title} cannot run on its node\n{error}") from None
        except ray.exceptions.RayError as error:
            self._write(f"olaf: lost: {error}\n".encode())
            self.release()
            return End(None)
        if isinstance(answer, Started):
            self._note_start(answer)
        else:
            self._write(answer.text)
            if answer.status is not None:
                self._folder_name = _new_folder_name()
                return End(answer.status)
        self.call = self._actor.follow.remote()
        return None

    def stop(self, grace_s: float) -> None:
        """Its end comes as an answer. One that has not started needs only `release`."""
        self.is_leaving = True
        self._actor.stop.remote(grace_s)

    def release(self) -> None:
        if self._actor is not None:
            ray.kill(self._actor)
        self._actor = None
        self._announcement.close()

    def _note_start(self, started: Started) -> None:
        self.waiting_since_s = None
        self._write(f"olaf: started on {started.ip} as process {started.pid}\n".encode())
        if started.metrics:
            target = announcing(self._run_path, self.role.name, started.metrics)
            self._announcement.enter_context(target)

    def _write(self, text: bytes) -> None:
        self.said = (self.said + text)[-_KEPT_BYTES:]
        self.log.parent.mkdir(exist_ok=True)
        with self.log.open("ab") as log:
            log.write(text)


def _new_folder_name() -> str:
    """Nobody else on a node can guess it, and so make it first."""
    return f"olaf-{secrets.token_hex(8)}"

"""The worker that a user's training loop drives."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import SupportsFloat

from torch import nn

from olaf.own.parameters import Parameters
from olaf.own.stored import served_folder
from olaf.stored.run_folder import RunFolder
from olaf_core.errors import InputError, JobFinishedError
from olaf_core.experiment.job import ServerSettings
from olaf_core.model import Floats
from olaf_core.plan import Plan
from olaf_workers.client import Client

_LOOK_EVERY_S = 0.1


class Worker:
    """Ties a module to a run's server. `olaf.join` makes one."""

    def __init__(
        self, client: Client, parameters: Parameters, server: ServerSettings, run_ended: Event
    ) -> None:
        self._client = client
        self._parameters = parameters
        self._server = server
        self._run_ended = run_ended
        self._base: Floats | None = None

    def pull(self) -> bool:
        """Loads the server's newest weights and clears the gradients. False once the run is over.

        It waits for the first version only.
        """
        try:
            if not self._client.wait_for_model(self._run_ended):
                return False
            self._parameters.assign(self._client.model().weights)
        except JobFinishedError:
            self._run_ended.wait()  # By then the last checkpoint is there for `olaf.load`.
            return False
        self._rebase()
        return True

    def push(self, *, reward: SupportsFloat | None = None, env_steps: int = 1) -> None:
        """Sends the gradient that `backward()` left, and clears it.

        `reward` is the mean return of recent episodes, and `env_steps` what this update cost.
        """
        self._pulled()
        self._send(self._parameters.gradient(), reward, env_steps, plain=True)

    def push_change(self, *, reward: SupportsFloat | None = None, env_steps: int = 1) -> None:
        """Sends what your own optimiser has changed since the last pull or push."""
        if self._server.optimiser is None:
            raise InputError(
                "the server takes Adam steps, which suit gradients; for weight changes, "
                "give olaf.serve server={'optimiser': 'sgd'}"
            )
        self._send(self._pulled() - self._parameters.weights(), reward, env_steps, plain=False)

    def _send(
        self, update: Floats, reward: SupportsFloat | None, env_steps: int, *, plain: bool
    ) -> None:
        if env_steps < 0:
            raise InputError(f"env_steps is {env_steps}; give the steps that this update took")
        rating = None if reward is None or math.isnan(reward) else float(reward)
        self._client.send(update, reward=rating, plain=plain)
        self._client.record(env_steps=int(env_steps))
        self._rebase()

    def _pulled(self) -> Floats:
        if self._base is None:
            raise InputError("the module has not had the server's weights yet; call pull() first")
        return self._base

    def _rebase(self) -> None:
        # Read back, since a float16 parameter does not hold exactly what was assigned to it.
        self._base = self._parameters.weights()
        self._parameters.clear_gradient()


@contextmanager
def join(folder: str | Path, module: nn.Module, *, cluster: int = 1) -> Iterator[Worker]:
    """Makes `module` a worker of the run that `olaf.serve` keeps in `folder`, from any process."""
    run, parameters = served_folder(folder), Parameters(module)
    parameters.adopt_layout(run.module)
    plan = Plan.load(run.plan)
    with Client(plan, plan.further_worker(None, cluster)) as client, _end_of(run) as run_ended:
        yield Worker(client, parameters, plan.experiment.jobs[0].server, run_ended)


@contextmanager
def _end_of(run: RunFolder) -> Iterator[Event]:
    """The folder's lock goes even if the serving process is killed, so no worker outlives it."""
    ended = Event()

    def watch() -> None:
        while run.is_locked() and not ended.wait(_LOOK_EVERY_S):
            pass
        ended.set()

    thread = Thread(target=watch, name="olaf-run-end", daemon=True)
    thread.start()
    try:
        yield ended
    finally:
        ended.set()
        thread.join()

"""What a model must know of a task: the layouts of its observations and its actions."""

from contextlib import closing
from dataclasses import dataclass
from typing import Self

from olaf_core.errors import InputError
from olaf_core.experiment import Job
from olaf_workers.learning.task.actions import ActionLayout
from olaf_workers.learning.task.making import Env, make_env
from olaf_workers.learning.task.observations import ObservationLayout


@dataclass(frozen=True)
class Layout:
    observations: ObservationLayout
    actions: ActionLayout

    @classmethod
    def of(cls, env: Env, name: str) -> Self:
        try:
            layout = cls(ObservationLayout(env.observation_space), ActionLayout(env.action_space))
        except InputError as error:
            raise InputError(f"env '{name}': {error}") from None
        except AttributeError as error:
            raise InputError(f"env '{name}' has no {error.name}; set it in __init__") from None
        if not layout.observations.width or not layout.actions.width:
            raise InputError(f"env '{name}' has an empty space; give it at least one element")
        return layout


def read_layout(job: Job) -> Layout:
    with closing(make_env(job)) as env:
        return Layout.of(env, job.env)

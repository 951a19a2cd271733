"""What is done once before a job trains: checking it, and drawing its first model."""

from contextlib import closing

import numpy as np

from olaf_core.experiment import Job
from olaf_core.model import Model, ModelShape
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.task.flat_env import FlatEnv
from olaf_workers.learning.task.layout import read_layout
from olaf_workers.learning.threads import one_thread


def resolve(job: Job) -> Job:
    """`job` with its target filled in. Raises InputError if its env or model cannot be used."""
    with closing(FlatEnv(job)) as env:
        Policy(job, env.layout)
        spec = env.env.unwrapped.spec
    if job.target_reward is not None or spec is None or spec.reward_threshold is None:
        return job
    return job.model_copy(update={"target_reward": float(spec.reward_threshold)})


def model_shape(job: Job) -> ModelShape:
    """Without drawing the weights, which takes minutes for wide layers."""
    return Policy(job, read_layout(job)).shape


def initial_model(job: Job, seed: int) -> Model:
    policy = Policy(job, read_layout(job))
    with one_thread():
        weights = policy.network.initial_weights(seed)
    statistics = policy.shape.statistics
    return Model(weights, np.zeros(statistics, np.float32), np.ones(statistics, np.float32))

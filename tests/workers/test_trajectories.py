from dataclasses import replace

import numpy as np
import pytest

from olaf_workers.learning import initial_model
from olaf_workers.trajectories import Trajectories
from tests.workers.learning.fixtures import job_for
from tests.workers.offpolicy.played import bundle_of, received

LIMITED = job_for("Counter", env_args={"max_episode_steps": 3}, ppo={"envs": 2, "steps": 4})


def test_joined_trajectories_keep_the_last_observations_of_their_own_episodes():
    played = received(bundle_of(LIMITED, initial_model(LIMITED, 0), rollouts=2))
    rollout = Trajectories.joined([played, played]).rollout
    assert rollout.observations[0, :, 0].tolist() == [0, 0, 1, 1] * 2
    assert set(rollout.cut_short) == set(zip(*rollout.ended.nonzero(), strict=True))
    assert [row.tolist() for row in rollout.cut_short.values()] == [[3]] * 8


def test_each_trajectory_keeps_its_own_time_on_another_clock():
    bundle = bundle_of(LIMITED, initial_model(LIMITED, 0), rollouts=2)
    here = received(bundle).ended_us
    assert here[0] == here[1] < here[2] == here[3] == bundle.ended_us
    there = received(replace(bundle, ended_us=bundle.ended_us + 10**12)).ended_us
    assert (there - here).tolist() == [10**12] * 4


def test_a_pixel_takes_one_byte():
    job = job_for("Sampler", env_args={"observations": "image"}, ppo={"envs": 1, "steps": 99})
    bundle = bundle_of(job, initial_model(job, 0))
    assert len(bundle.encode()) < 1.9 * np.prod((100, 8, 6, 3))


@pytest.mark.parametrize(
    "limit", [{"generation": {"batch_steps": 20}}, {"buffer": {"capacity": 5}}]
)
def test_a_quick_env_plays_no_more_than_a_worker_or_the_buffer_takes(limit):
    job = job_for("Counter", ppo={"envs": 2, "steps": 4}, **limit)
    bundle = bundle_of(job, initial_model(job, 0), rollouts=10)
    assert (bundle.trajectories, bundle.steps) == (4, 16)

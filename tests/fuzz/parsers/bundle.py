"""Bundles of trajectories, with their checksum set right. A worker learns from what it accepts."""

import numpy as np

from olaf_workers.experience import Bundle, BundleError
from olaf_workers.learning import initial_model
from olaf_workers.offpolicy.learner import OffPolicyLearner
from olaf_workers.offpolicy.vetting import vet
from olaf_workers.trajectories import Trajectories
from tests.fuzz.mutations import mutated_bytes
from tests.workers.experience.samples import sealed
from tests.workers.learning.fixtures import job_for
from tests.workers.offpolicy.played import bundle_of

SPACES = {"observations": "tuple", "actions": "tuple", "max_episode_steps": 3}
JOB = job_for("Sampler", env_args=SPACES, ppo={"envs": 2, "steps": 8}, model={"hidden": [4]})
MODEL = initial_model(JOB, 0)
BODY = bundle_of(JOB, MODEL).encode()[:-8]


def make(rng):
    if rng.random() < 0.3:
        return sealed(mutated_bytes(rng, BODY, head=104))
    at = 4 * rng.randrange(len(BODY) // 4)
    odd = np.float32(rng.choice([np.nan, np.inf, -1, 0.5, 4, 3e38])).tobytes()
    return sealed(BODY[:at] + rng.choice([odd, rng.randbytes(4)]) + BODY[at + 4 :])


def feed(data):
    learner = OffPolicyLearner(JOB, 0)
    try:
        vet(bundle := Bundle.decode(data), JOB, learner.layout)
    except BundleError:
        return
    with np.errstate(all="ignore"):
        lesson = learner.learn(MODEL, Trajectories.of(bundle))
    parts = lesson.update, lesson.reward or 0, *lesson.moments.mean_and_variance()
    assert all(np.isfinite(part).all() for part in parts)

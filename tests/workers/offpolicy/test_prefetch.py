from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from olaf_core.experiment import Job
from olaf_workers.experience import Buffer, Delivery
from olaf_workers.experience.backend import Limits
from olaf_workers.experience.memory import MemoryBackend
from olaf_workers.learning import initial_model
from olaf_workers.learning.task.layout import read_layout
from olaf_workers.offpolicy import prefetch
from olaf_workers.offpolicy.prefetch import Fetched, Prefetcher
from tests.planned import plan_of
from tests.workers.offpolicy.played import bundle_of, received
from tests.workers.waiting import until


def filled(rollouts, buffer=None, first=None, **generation):
    """A prefetcher, and its buffer with so many rollouts of 8 steps, after a changed one."""
    settings = {"generators": 1, "ppo": {"envs": 2, "steps": 4}, "generation": generation}
    [job] = plan_of(jobs=[settings | {"buffer": buffer or {}}]).jobs
    buffer, stop = Buffer(MemoryBackend(Limits.of(job)), Limits.of(job)), Event()
    bundle = bundle_of(job.settings, initial_model(job.settings, 0))
    stop.set()
    if first:
        buffer.put(replace(bundle, arrays={**bundle.arrays, **first}), stop)
    for _ in range(rollouts):
        buffer.put(bundle, stop)
    return Prefetcher(job.settings, read_layout(job.settings), buffer, lambda: (1, 0)), buffer


def steps_of(fetched):
    return fetched.trajectories.rollout.rewards.size


def test_a_batch_is_whole_while_there_is_a_backlog_and_shrinks_with_it():
    batches, _ = filled(9, batch_steps=32)
    with batches:
        assert [steps_of(batches.next(60)) for _ in range(3)] == [32, 32, 8]


@pytest.mark.parametrize(("patience", "steps"), [("1ms", 8), ("60s", None)])
def test_less_than_the_least_is_taken_only_when_patience_ends(patience, steps):
    batches, _ = filled(1, min_batch_steps=16, batch_patience=patience)
    with batches:
        fetched = batches.next(60 if steps else 0.05)
    assert (fetched and steps_of(fetched)) == steps


def test_one_batch_is_fetched_ahead_and_only_what_was_learnt_is_acknowledged():
    batches, buffer = filled(5, batch_steps=8)
    with batches:
        fetched = batches.next(60)
        until(lambda: buffer.backlog().held == 4)
        assert buffer.backlog().acknowledged == 0
        batches.acknowledge(fetched)
        until(lambda: buffer.backlog().acknowledged)
    backlog = buffer.backlog()
    assert (backlog.acknowledged, backlog.held, backlog.trajectories) == (2, 2, 6)


def test_a_bundle_with_nan_is_left_out_of_the_batch(caplog):
    batches, _ = filled(2, first={"features": np.full((5, 2, 4), np.nan, np.float32)})
    with batches:
        fetched = batches.next(60)
    assert steps_of(fetched) == 16
    assert np.isfinite(fetched.trajectories.rollout.observations).all()
    assert "from generator 1 came NaN or infinity in 'features'" in caplog.text


def test_the_batch_in_hand_and_the_next_are_renewed_until_learnt_from():
    batches, buffer = filled(2, buffer={"redeliver_after": "10min"}, batch_steps=8)
    batches._renew_every_s, renewed = 0.001, []
    buffer.renew = lambda delivery: renewed.extend(delivery.receipts)
    with batches:
        fetched = batches.next(60)
        until(lambda: len(set(renewed)) == 2)
        batches.acknowledge(fetched)
        count = len(renewed)
        until(lambda: len(renewed) > count + 4)
    assert fetched.delivery.receipts[0] not in renewed[-2:]


def test_each_trajectory_has_an_age_and_a_lag_even_where_versions_wrap(monkeypatch):
    job = Job(ppo={"envs": 2, "steps": 1})
    bundle = replace(bundle_of(job, initial_model(job, 0)), version=2**32 - 1, ended_us=1_000_000)
    fetched = Fetched(received(bundle), Delivery([bundle]))
    monkeypatch.setattr(prefetch, "now_us", lambda: 1_250_000)
    assert fetched.ages_s().tolist() == [0.25, 0.25]
    assert list(fetched.lags(2**32 + 2)) == [3, 3]
    assert list(fetched.lags(2**32 - 9)) == [0, 0]

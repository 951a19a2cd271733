import time
from contextlib import closing
from dataclasses import replace

import pytest

from olaf.training import judge, referee
from olaf_core.checkpoint import Checkpoint
from olaf_core.experiment import Job
from olaf_core.server_api import ServerUnreachableError
from olaf_workers.learning import initial_model

JOB = Job(target_reward=200)


class Server:
    """Hands out a version for each of `rewards`, which is what its episodes return. None fails."""

    def __init__(self, rewards):
        self.left = list(rewards)
        self._version, self._reward = 0, 0

    def checkpoint(self):
        if self.left:
            if (reward := self.left.pop(0)) is None:
                raise ServerUnreachableError("no server answers")
            self._version, self._reward = self._version + 1, reward
        model = initial_model(JOB, 0)
        model.weights[0] = self._reward
        return replace(Checkpoint.initial(model), version=self._version)


@pytest.fixture
def played(monkeypatch):
    returns = []

    def play(_evaluator, model, episodes, _seed):
        returns.extend([float(model.weights[0])] * episodes)
        return returns[-episodes:]

    monkeypatch.setattr(referee.Evaluator, "play", play)
    monkeypatch.setattr(judge, "_MIN_REST_S", 0)
    monkeypatch.setattr(judge, "_RANK_EVERY_S", 1e6)
    return returns


def best_after(server, path, concludes_at_once=False):
    with closing(judge.Judge(JOB, server, path, seed=0)) as judging:
        if concludes_at_once:
            judging.conclude()
        judging.start()
        while not judging.has_concluded:
            judging.check()
            if not server.left:
                judging.conclude()
            time.sleep(0.001)
    return Checkpoint.load(path).model.weights[0]


def test_models_far_from_the_target_play_one_episode_each(played, tmp_path):
    assert best_after(Server([10, 20, 30, 250]), tmp_path / "best.safetensors") == 250
    assert played == [10, 20, 30] + [250] * 108


def test_the_best_is_never_chosen_on_part_of_a_screening(played, tmp_path):
    assert best_after(Server([90, 20]), tmp_path / "best.safetensors") == 20


def test_when_ranking_is_due_the_best_so_far_is_kept(played, monkeypatch, tmp_path):
    monkeypatch.setattr(judge, "_RANK_EVERY_S", 0)
    assert best_after(Server([10, 90, 20]), tmp_path / "best.safetensors") == 90


def test_the_last_checkpoint_is_waited_for_while_its_server_restarts(played, tmp_path):
    server = Server([None, None, 250])
    assert best_after(server, tmp_path / "best.safetensors", concludes_at_once=True) == 250


def test_a_stored_best_that_meets_the_target_ends_the_job_with_no_new_checkpoint(played, tmp_path):
    path, draft = tmp_path / "best.safetensors", tmp_path / ".best.77.safetensors"
    Server([250]).checkpoint().save(path)
    draft.touch()
    assert best_after(Server([]), path) == 250
    assert (played, draft.exists()) == ([250] * 108, False)


def test_a_stored_best_that_falls_short_is_screened_in_full_and_kept(played, tmp_path):
    path = tmp_path / "best.safetensors"
    Server([90]).checkpoint().save(path)
    assert best_after(Server([20]), path) == 90
    assert played[:9] == [90] * 8 + [20]

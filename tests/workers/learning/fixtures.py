"""Small envs, wrappers and jobs for the learning tests. It does not import torch."""

from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from olaf_core.experiment import Job
from olaf_core.model import Model, Moments
from olaf_workers.learning import initial_model, make_learner

MODULE = "tests.workers.learning.fixtures"

SPACES = {
    "box": spaces.Box(-3, 5, (3,)),
    "matrix": spaces.Box(0, 100, (2, 2), np.float64),
    "integers": spaces.Box(-2, 4, (2,), np.int32),
    "unbounded": spaces.Box(np.float32([-np.inf, 2]), np.float32([np.inf, np.inf])),
    "discrete": spaces.Discrete(4, start=-2),
    "multi_discrete": spaces.MultiDiscrete([[2, 5], [3, 1]], start=[[1, 0], [-1, 7]]),
    "multi_binary": spaces.MultiBinary((2, 2)),
    "image": spaces.Box(0, 255, (8, 6, 3), np.uint8),
}
SPACES["tuple"] = spaces.Tuple([SPACES["box"], SPACES["discrete"]])
SPACES["dict"] = spaces.Dict(
    {name: SPACES[name] for name in ("integers", "multi_binary", "multi_discrete", "tuple")}
)
SPACES["everything"] = spaces.Dict({"camera": SPACES["image"], "rest": SPACES["dict"]})


def job_for(env, **settings):
    return Job(env=f"{MODULE}:{env}", **settings)


def random_model(job, seed=0):
    """Far from the initial one, whose outputs are all near zero."""
    rng, model = np.random.default_rng(seed), initial_model(job, seed)
    return Model(
        model.weights + rng.normal(0, 0.1, len(model.weights)).astype(np.float32),
        rng.normal(0, 1, len(model.mean)).astype(np.float32),
        rng.uniform(0.01, 4, len(model.mean)).astype(np.float32),
    )


def one_lesson(job, model=None, seed=0):
    with closing(make_learner(job, seed)) as learner:
        return learner.learn(model or initial_model(job, 0))


def train(job, updates, rate):
    """The least that a server does: subtract updates, and publish the statistics."""
    model = initial_model(job, 0)
    moments = Moments.empty(model.shape.statistics)
    with closing(make_learner(job, 0)) as learner:
        for _ in range(updates):
            lesson = learner.learn(Model.from_view(model.view(), model.shape))
            moments += lesson.moments
            model = Model(model.weights - rate * lesson.update, *moments.mean_and_variance())
    return model


def with_variance(model, variance):
    return replace(model, variance=np.full_like(model.variance, variance))


class Sampler(gym.Env):
    """Gives random observations of any space, and insists on actions of any other."""

    played: ClassVar[list] = []
    """(observation, action) of every step of every instance."""

    def __init__(self, observations="box", actions="discrete"):
        self.observation_space = deepcopy(SPACES[observations])
        self.action_space = SPACES[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.steps, self.shown = 0, self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.played.append((self.shown, action))
        self.steps, self.shown = self.steps + 1, self.observation_space.sample()
        return self.shown, self.np_random.normal(), self.steps == 5, False, {}


class Counter(gym.Env):
    """Shows how many steps its episode has taken, and pays 1 for each."""

    observation_space = spaces.Box(0, np.inf, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=None):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.float32([0]), {}

    def step(self, action):
        self.steps += 1
        return np.float32([self.steps]), 1.0, self.steps == self.length, False, {}


class ShortOrLong(Counter):
    def reset(self, *, seed=None, options=None):
        start = super().reset(seed=seed)
        self.length = self.np_random.choice([1, 50])
        return start


class Faulty(Counter):
    """Goes wrong in its third step."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if self.steps < 3:
            return observation, reward, *rest
        if self.fault == "throws":
            raise ZeroDivisionError("the pole fell off")
        return {
            "nan_observation": (np.float32([np.nan]), reward, *rest),
            "infinite_reward": (observation, np.inf, *rest),
            "nan_reward": (observation, np.nan, *rest),
            "huge_reward": (observation, -1e300, *rest),
            "wrong_shape": (np.zeros(2), reward, *rest),
            "old_api": (observation, reward, False, {}),
        }[self.fault]


class Parrot(gym.Env):
    """Shows one of two cues, and pays up to 1 for the action that belongs to it."""

    CUES: ClassVar = {
        "box": (spaces.Box(0, 2000, (1,)), [np.float32([1000]), np.float32([1001])]),
        "discrete": (spaces.Discrete(2, start=5), [5, 6]),
        "image": (
            spaces.Box(0, 255, (4, 4), np.uint8),
            [255 * np.eye(4, dtype=np.uint8), 255 * np.eye(4, dtype=np.uint8)[::-1]],
        ),
    }
    ANSWERS: ClassVar = {
        "box": (spaces.Box(10, 30, (1,)), [[14], [26]]),
        "discrete": (spaces.Discrete(3, start=-1), [1, -1]),
        "multi_discrete": (spaces.MultiDiscrete([2, 3]), [[0, 2], [1, 0]]),
        "multi_binary": (spaces.MultiBinary(2), [[0, 1], [1, 0]]),
    }

    def __init__(self, observations="discrete", actions="discrete"):
        self.observation_space, self.cues = self.CUES[observations]
        self.action_space, self.answers = self.ANSWERS[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.integers(2)
        return self.cues[self.cue], {}

    def step(self, action):
        miss = np.abs(action - np.array(self.answers[self.cue])).sum()
        tolerance = 10 if isinstance(self.action_space, spaces.Box) else 1
        return self.cues[self.cue], max(0, 1 - miss / tolerance), True, False, {}


class Chatty(Counter):
    observation_space = spaces.Text(5)


class NeedsBox2D(Counter):
    def __init__(self):
        raise gym.error.DependencyNotInstalled("Box2D is not installed, you can install it by")


def pay(env, times=1, plus=0):
    return gym.wrappers.TransformReward(env, lambda reward: reward * times + plus)


def stretch(env):
    return gym.wrappers.TransformObservation(env, lambda seen: 500 + 100 * seen, None)

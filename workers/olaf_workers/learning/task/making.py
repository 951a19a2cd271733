"""Makes a job's Gymnasium env with its arguments and wrappers, or says in a line why it cannot."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from olaf_core.errors import InputError, suggest
from olaf_core.experiment import Job
from olaf_core.experiment.learning import WrapperSettings
from olaf_workers.user_code import describe, find_callable, import_module

Env = gym.Env[Any, Any]


def make_env(job: Job, **overrides: Any) -> Env:
    spec = _find_spec(job.env)
    # FlatEnv checks every step, where Gymnasium's checker warns about the first in every worker.
    arguments: dict[str, Any] = {"disable_env_checker": True, **job.env_args, **overrides}
    try:
        env = gym.make(spec, **arguments)
    except gym.error.DependencyNotInstalled as error:
        raise InputError(f"env '{job.env}' needs {missing_package(error)}") from None
    except Exception as error:
        raise InputError(f"making env '{job.env}' raised {describe(error)}") from error
    for wrapper in job.wrappers:
        env = _wrap(env, wrapper)
    return env


def missing_package(error: gym.error.DependencyNotInstalled) -> str:
    if "box2d" in str(error).lower():
        return "Box2D; run: pip install 'olaf-rl[box2d]'"
    return f"another package: {' '.join(str(error).split())}"


def _find_spec(reference: str) -> EnvSpec:
    module_name, _, name = reference.rpartition(":")
    members = vars(import_module(module_name)) if module_name else {}
    classes: dict[str, Any] = {
        key: value
        for key, value in members.items()
        if isinstance(value, type) and issubclass(value, gym.Env)
    }
    if name in gym.registry:
        return gym.registry[name]
    if name in classes:
        return EnvSpec(name, entry_point=classes[name])
    fix = suggest(name, [*gym.registry, *classes])
    if not fix.endswith("?"):  # The whole registry is too long for a line.
        fix = "give a Gymnasium id such as 'CartPole-v1', or your own as 'module:Id'"
    raise InputError(f"env '{reference}' is not known; {fix}")


def _wrap(env: Env, wrapper: WrapperSettings) -> Env:
    name = wrapper.name
    wrap = find_callable(name if ":" in name else f"gymnasium.wrappers:{name}")
    try:
        wrapped = wrap(env, **wrapper.args)
    except Exception as error:
        raise InputError(f"wrapper '{name}' raised {describe(error)}") from error
    if not isinstance(wrapped, gym.Env):
        raise InputError(f"wrapper '{name}' gave a {type(wrapped).__name__}; return the env")
    return wrapped

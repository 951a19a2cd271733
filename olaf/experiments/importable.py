"""Refuses an env or model that exists only in this process, which workers could not import."""

import inspect

import gymnasium as gym

from olaf_core.errors import InputError
from olaf_core.experiment import Job

_MOVE_IT = "put it in a file such as my_code.py (in a notebook, with %%writefile my_code.py)"


def check_importable(job: Job) -> None:
    names = [job.env, job.model.name, job.send.rule, *(wrapper.name for wrapper in job.wrappers)]
    for name in filter(None, names):
        if name.startswith("__main__:"):
            raise InputError(
                f"workers are other processes, and cannot import '{name}'; "
                f"{_MOVE_IT}, and name it 'my_code:{name.partition(':')[2]}'"
            )
    _check_registered_env(job.env)


def _check_registered_env(reference: str) -> None:
    module, _, env_id = reference.rpartition(":")
    spec = gym.registry.get(env_id)
    # The registry does not say who added an id, so Gymnasium's own are told by its source.
    if spec is None or f'"{env_id}"' in inspect.getsource(gym.envs):
        return
    entry = spec.entry_point
    home = entry.partition(":")[0] if isinstance(entry, str) else entry.__module__
    if home == "__main__":
        raise InputError(
            f"env '{env_id}' is defined only in this process, and workers are other processes; "
            f"{_MOVE_IT}, register it there, and name it 'my_code:{env_id}'"
        )
    if not module:
        raise InputError(
            f"env '{env_id}' is registered only in this process, and workers are other "
            f"processes; name it 'MODULE:{env_id}', with the module whose import registers it"
        )

"""Turns a command's flags into the changes that are laid over an experiment file."""

import shlex
import tomllib
from collections.abc import Mapping
from typing import Any

from olaf_core.errors import InputError

SHARED_KEYS = {
    "--clusters": "clusters",
    "--workers": "workers",
    "--queue": "queue.mode",
    "--bottleneck": "topology.bottleneck",
    "--delay": "topology.delay",
    "--loss": "topology.loss",
    "--target-reward": "target_reward",
    "--max-steps": "max_steps",
    "--seed": "seed",
}


def changes_of(params: Mapping[str, Any], keys: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """From ENV, those of `keys` that were given, and `--set`. Each is filed under its flag."""
    if (env := params.get("env")) is not None and env.lower().endswith(".toml"):
        raise InputError(f"{env} names a file, not an env; give it as --config {shlex.quote(env)}")
    changes = {"ENV": {"env": env}} if env is not None else {}
    for name, key in keys.items():
        if (text := params.get(name[2:].replace("-", "_"))) is not None:
            changes[name] = table_of(key, value_of(text))
    for setting in params.get("settings") or ():
        key, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting}: give a key and a value, such as ppo.gamma=0.99")
        changes[f"--set {key}"] = table_of(key.strip().removeprefix("jobs."), value_of(text))
    return changes


def value_of(text: str) -> Any:
    """Read as TOML if it can be, and otherwise the text itself."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text


def table_of(dotted_key: str, value: Any) -> dict[str, Any]:
    first, *inner = dotted_key.split(".")
    for key in reversed(inner):
        value = {key: value}
    return {first: value}

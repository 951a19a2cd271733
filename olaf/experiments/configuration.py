"""Builds an experiment in layers: an env's tuned settings, under a file, under flags."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from olaf_core.errors import InputError, suggest
from olaf_core.experiment import Experiment, Job
from olaf_core.experiment.files import Table, overlay, read_table, validate

_TUNED = Path(str(files("olaf_core.experiment") / "tuned"))
# Keys that only a run's own config.toml, which has every setting, is likely to hold together.
_RESOLVED = {"algorithm", "env_args", "wrappers", "hang_timeout", "send", "sparse", "traffic"}


def configure(
    env: str | None = None, *, config: str | Path | None = None, **settings: Any
) -> Experiment:
    """An experiment from an env, a file, or both.

    `settings` override the file. Each is a key of the experiment (`seed`, `topology`, `queue`),
    or a key of a job (`workers`, `ppo`, ...), which then holds for every job. Tables are dicts.
    """
    if not isinstance(env, str | None):
        raise InputError(
            "every worker makes its own env, so give its name and not the object: a Gymnasium "
            "id, or 'my_code:MyEnv' for a class in my_code.py"
        )
    changes = {name: {name: value} for name, value in settings.items()}
    return layered(
        Path(config) if config else None, changes | ({"env": {"env": env}} if env else {})
    )


def layered(config: Path | None, changes: Mapping[str, Table]) -> Experiment:
    """`changes` are keyed by where they came from, which a message then names."""
    return layered_over(read_table(config) if config else {}, str(config), changes)


def layered_over(table: Table, source: str, changes: Mapping[str, Table]) -> Experiment:
    table = _changed(table, source, changes)
    jobs = [
        overlay(_tuned_for(checked), job)
        for job, checked in zip(table.get("jobs", [{}]), validate(table, source).jobs, strict=True)
    ]
    return validate(table | {"jobs": jobs}, source)


def nested(dotted: Mapping[str, Any]) -> Table:
    """Values by dotted key, as the tables that a file would hold."""
    table: Table = {}
    for path, value in dotted.items():
        for key in reversed(path.split(".")):
            value = {key: value}
        table = overlay(table, value)
    return table


def resumed(config: Path, changes: Mapping[str, Table]) -> Experiment:
    """A run's own file is complete, so no tuned settings lie under it."""
    return validate(_changed(read_table(config), str(config), changes), str(config))


def _changed(table: Table, source: str, changes: Mapping[str, Table]) -> Table:
    validate(table, source)
    for origin, change in changes.items():
        for key, value in change.items():
            if key in Job.model_fields:
                table = table | {
                    "jobs": [overlay(job, {key: value}) for job in table.get("jobs", [{}])]
                }
            elif key in Experiment.model_fields:
                table = overlay(table, {key: value})
            else:
                known = [*Job.model_fields, *Experiment.model_fields]
                raise InputError(f"{origin}: unknown key '{key}'; {suggest(key, known)}")
        validate(table, origin)
    return table


def _tuned_for(job: Job) -> Table:
    """A tuned rate is Adam's for gradients, and would be far too low for anything else."""
    if job.model_fields_set >= _RESOLVED:  # What it leaves out was unset, whatever is tuned now.
        return {}
    table = tuned(job.env) if job.algorithm == "ppo" else {}
    if job.ppo.local_steps or job.server.optimiser == "sgd":
        table.get("server", {}).pop("learning_rate", None)
    return table


def tuned(env: str) -> Table:
    shipped = {path.stem: path for path in _TUNED.glob("*.toml")}
    return read_table(shipped[env]) if env in shipped else {}

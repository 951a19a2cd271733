"""The commented experiment file that `olaf init` writes."""

import textwrap
from collections.abc import Iterator

from olaf.experiments.configuration import tuned
from olaf.experiments.keys import Key, inline, keys_of
from olaf_core.experiment import Experiment, Job
from olaf_core.experiment.base import Settings
from olaf_core.experiment.files import Table

_INTRO = """\
# An OLAF experiment. Run it with: olaf train --config THIS_FILE
# A key that is commented out shows its default, or `...` if it has no fixed one.
"""


def template(job: Job) -> str:
    """Sets the job's env, its target and its tuned settings, and explains every other key."""
    target = {} if job.target_reward is None else {"target_reward": job.target_reward}
    chosen = {"format": 1, "jobs": {"env": job.env, **target, **tuned(job.env)}}
    return "\n".join([_INTRO, *_table(Experiment, chosen, "")])


def _table(settings: type[Settings], chosen: Table, prefix: str) -> Iterator[str]:
    keys = list(keys_of(settings))
    for key in keys:
        if not _has_header(key):
            yield from _comment(key)
            if key.name in chosen:
                yield f"{key.name} = {inline(chosen[key.name])}\n"
            else:
                yield f"# {key.name} = {'...' if key.default is None else inline(key.default)}\n"
    for key in filter(_has_header, keys):
        path = prefix + key.name
        yield f"\n[[{path}]]" if key.table is Job else f"\n[{path}]"
        yield from _comment(key)
        yield ""
        yield from _table(key.table or Settings, chosen.get(key.name, {}), f"{path}.")


def _has_header(key: Key) -> bool:
    return key.table is Job or (key.table is not None and isinstance(key.default, dict))


def _comment(key: Key) -> list[str]:
    return textwrap.wrap(key.meaning, 100, initial_indent="## ", subsequent_indent="## ")

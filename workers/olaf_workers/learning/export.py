"""Exports a policy to a file that plain torch runs."""

from pathlib import Path

from olaf_core.experiment import Job
from olaf_core.model import Model
from olaf_workers.learning.output import replacing
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.task.layout import read_layout


def export_policy(job: Job, model: Model, path: Path) -> None:
    """Write a program that takes raw observations and gives the env's actions."""
    from olaf_workers.learning.pytorch.standalone import save_standalone  # Takes seconds.

    layout = read_layout(job)
    policy = Policy(job, layout)
    policy.load(model)
    with replacing(path) as draft:
        save_standalone(job, layout, policy, draft)

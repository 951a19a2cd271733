"""Lets a run go on after a release has tuned its env's model to other widths."""

import logging
from pathlib import Path
from typing import Any

from olaf.experiments.configuration import tuned
from olaf.stored.run_folder import RunFolder
from olaf.training.layout import Layout
from olaf_core.experiment import Experiment, Job

log = logging.getLogger(__name__)


def as_trained(experiment: Experiment, layout: Layout) -> Experiment:
    """The run's own settings in place of tuned ones that its checkpoints do not fit."""
    if not (layout.resume and layout.out):
        return experiment
    trained = {job.label: job for job in RunFolder.existing(Path(layout.out)).experiment().jobs}
    jobs = tuple(_as_trained(job, trained.get(job.label, job)) for job in experiment.jobs)
    return experiment.model_copy(update={"jobs": jobs})


def _as_trained(job: Job, trained: Job) -> Job:
    tables = {name: table for name, table in tuned(job.env).items() if isinstance(table, dict)}
    has_tuned_widths = list(job.model.hidden) == tables.get("model", {}).get("hidden")
    if not has_tuned_widths or job.model.hidden == trained.model.hidden:
        return job
    message = "job '%s' keeps its widths of %s, and its own settings in place of the tuned ones"
    log.warning(message, job.label, list(trained.model.hidden))
    kept: dict[str, Any] = {}
    for name, table in tables.items():
        asked, own = getattr(job, name), getattr(trained, name)
        given = asked.model_dump(mode="json")
        left_as_tuned = [key for key, value in table.items() if given[key] == value]
        kept[name] = asked.model_copy(update={key: getattr(own, key) for key in left_as_tuned})
    return job.model_copy(update=kept)

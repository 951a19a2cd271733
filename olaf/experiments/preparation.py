"""Everything that is checked and made before a role starts."""

import logging

from olaf.stored.run_folder import RunFolder
from olaf_core.checkpoint import Checkpoint
from olaf_core.credentials import shared_secret, tls_files
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment, Job
from olaf_core.model import Model
from olaf_core.plan import check_fit
from olaf_workers.learning import initial_model, model_shape, resolve
from olaf_workers.rules import find_rule

log = logging.getLogger(__name__)


def prepare(experiment: Experiment) -> tuple[Experiment, list[Model]]:
    """The experiment with its targets filled in, and each job's first model."""
    for job in experiment.jobs:
        if job.algorithm == "own":
            raise InputError(f"job '{job.label}' has its own algorithm; start it with olaf.serve")
        find_rule(job.send.rule)
    jobs = tuple(resolve(job) for job in experiment.jobs)
    check_fit(experiment, [model_shape(job) for job in jobs])
    models = [initial_model(job, experiment.seed) for job in jobs]
    return experiment.model_copy(update={"jobs": jobs}), models


def check_credentials(experiment: Experiment) -> None:
    """Roles would refuse the same, but leave a run folder in the way of the corrected command."""
    tls_files()
    shared_secret()
    if any(job.server.store for job in experiment.jobs):
        from olaf_pulse.store import StoreError
        from olaf_pulse.store.signing import signing_secret

        try:
            signing_secret()
        except StoreError as error:
            raise InputError(str(error)) from None


def warn_of_simulated_links(experiment: Experiment) -> None:
    if keys := experiment.topology.simulated_only:
        log.warning("a live link ignores %s, which only `olaf sim` knows", " and ".join(keys))


def warn_of_unused_buffers(experiment: Experiment) -> None:
    for job in experiment.jobs:
        if job.buffer.url and not job.generators:
            log.warning("%s: buffer.url is ignored, since the job has no `generators`", job.label)


def warn_of_no_scaling(experiment: Experiment) -> None:
    for job in experiment.jobs:
        if job.scaling.max_generators:
            message = "%s: only --launcher ray and the Helm chart follow scaling.max_generators"
            log.warning(message, job.label)


def ensure_checkpoint(folder: RunFolder, job: Job, first: Model) -> None:
    """A server always starts from a checkpoint: the run's last one, or that of the first model."""
    path = folder.last_checkpoint(job)
    if not path.exists():
        Checkpoint.initial(first).save(path)
    elif (stored := Checkpoint.load(path).model.shape) != first.shape:
        raise InputError(
            f"{path} has {stored.parameters} weights and {stored.statistics} statistics, but these "
            f"settings need {first.shape.parameters} and {first.shape.statistics}; "
            "resume with the run's own model and env"
        )

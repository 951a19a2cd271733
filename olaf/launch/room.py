"""Refuses a run that has more roles than this machine can hold."""

import os
import resource

from olaf_core.errors import InputError
from olaf_core.experiment import Experiment
from olaf_core.plan import planned_workers

_BYTES_A_ROLE = 32 * 2**20  # Beyond what forked roles share.
_FILES_A_ROLE = 2  # In the launcher: a reserved port, and a tether.
_OTHER_FILES = 64


def check_room(experiment: Experiment) -> None:
    roles = len(planned_workers(experiment)) + sum(job.generators for job in experiment.jobs)
    memory_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if roles > (most := memory_bytes // _BYTES_A_ROLE):
        raise InputError(
            f"{roles} workers and generators are too many for this machine's memory, which holds "
            f"{most}; use fewer, --launcher ray with a cluster, or `olaf sim`"
        )
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < files < (needed := _FILES_A_ROLE * roles + _OTHER_FILES):
        raise InputError(
            f"{roles} workers and generators need more than {files} open files; "
            f"run `ulimit -n {needed}` first, or use fewer"
        )

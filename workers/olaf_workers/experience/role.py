"""The in-memory buffer as a process."""

import logging
from threading import Event

from olaf_core.errors import InputError
from olaf_core.plan import JobPlan
from olaf_workers.experience.backend import Limits
from olaf_workers.experience.buffer import buffer_address, run_name
from olaf_workers.experience.memory import MemoryBackend
from olaf_workers.experience.service import serving

log = logging.getLogger(__name__)


def run_buffer(job: JobPlan, stop: Event) -> None:
    if url := job.settings.buffer.url:
        raise InputError(f"the job's buffer is the server at {url}, so it needs no buffer role")
    address = buffer_address(job)
    backend = MemoryBackend(Limits.of(job))
    if listen_ip := job.site.buffer_listen_ip:
        address = f"{listen_ip}:{address.rpartition(':')[2]}"
    with serving(backend, address, run_name(job)):
        log.info("listening on %s", address)
        stop.wait()

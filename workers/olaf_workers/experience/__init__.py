"""The experience buffer: where trajectories wait between a job's generators and its workers."""

from olaf_workers.experience.backend import Backlog, BufferUnreachableError
from olaf_workers.experience.buffer import Buffer, Delivery, open_buffer
from olaf_workers.experience.bundle import Bundle, BundleError

__all__ = [
    "Backlog",
    "Buffer",
    "BufferUnreachableError",
    "Bundle",
    "BundleError",
    "Delivery",
    "open_buffer",
]

"""The experience buffer: where trajectories wait between a job's generators and its workers."""

from olaf_workers.experience.backend import Backlog, BufferUnreachableError
from olaf_workers.experience.batch import Batch, BatchError
from olaf_workers.experience.buffer import Buffer, Delivery, open_buffer

__all__ = [
    "Backlog",
    "Batch",
    "BatchError",
    "Buffer",
    "BufferUnreachableError",
    "Delivery",
    "open_buffer",
]

"""Where a generator gets the model: from the server over gRPC, or from the model store."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from olaf_core import metrics
from olaf_core.model import Model, ModelShape
from olaf_core.plan import JobPlan
from olaf_core.server_api import ServerClient
from olaf_pulse import RawTensor, flat
from olaf_pulse.block import PatchError


@dataclass(frozen=True)
class Version:
    """Never written to, so one thread can act on it while another makes the next."""

    number: int
    server_epoch: int
    """Zero if the source does not say."""
    model: Model


class Source(Protocol):
    def fetch(self) -> Version:
        """The newest version. Raises ConnectionError if it cannot be had for now."""

    def close(self) -> None: ...


def open_source(job: JobPlan, server: ServerClient) -> Source:
    store = job.settings.server.store
    if store and job.settings.generation.source == "store":
        return StoreSource(store, job.sharding.shape)
    return ServerSource(server, job.sharding.shape)


class ServerSource:
    """It names its weights by their hash, since a restarted server uses numbers a second time."""

    def __init__(self, server: ServerClient, shape: ModelShape) -> None:
        self._server = server
        self._shape = shape
        self._view = np.zeros(shape.elements, np.uint16)
        self._hash = flat.NO_BASE

    def fetch(self) -> Version:
        reply = self._server.catch_up(self._hash)
        try:
            self._view = flat.apply(reply.patch, self._view)
        except PatchError as error:
            self._hash = flat.NO_BASE
            raise ConnectionError(
                f"the server's patch does not fit ({error}); start both from the same plan"
            ) from None
        self._hash = flat.hash_bits(self._view)
        metrics.record_model(reply.version, len(reply.patch))
        return Version(reply.version, reply.server_epoch, Model.from_view(self._view, self._shape))

    def close(self) -> None:
        """The connection is its caller's."""


class StoreSource:
    def __init__(self, location: str, shape: ModelShape) -> None:
        from olaf_pulse.store import Subscriber

        self._weights = np.zeros(shape.parameters, np.uint16)
        self._mean, self._variance = np.zeros((2, shape.statistics), np.float32)
        weights = RawTensor("BF16", self._weights.shape, self._weights.view(np.uint8))
        tensors = {"weights": weights, "mean": self._mean, "variance": self._variance}
        self._subscriber = Subscriber(location, tensors)
        self._shape = shape

    def fetch(self) -> Version:
        from olaf_pulse.store import StoreError

        before = self._subscriber.received_bytes
        try:
            number = self._subscriber.sync().step or 0
        except (StoreError, OSError) as error:
            raise ConnectionError(f"the model store gives no model: {error}") from None
        metrics.record_model(number, self._subscriber.received_bytes - before)
        parts = self._weights, self._mean.view(np.uint16), self._variance.view(np.uint16)
        return Version(number, 0, Model.from_view(np.concatenate(parts), self._shape))

    def close(self) -> None:
        self._subscriber.close()

"""A server's whole state as one safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from olaf_core.errors import InputError
from olaf_core.files import replacing
from olaf_core.model import Floats, Model, Moments

FORMAT = 1


@dataclass(frozen=True)
class Checkpoint:
    weights: Floats
    momentum: Floats
    mean_square: Floats
    shard_steps: NDArray[np.int64]
    moments: Moments
    version: int = 0
    env_steps: int = 0

    @classmethod
    def initial(cls, model: Model) -> Self:
        zeros = np.zeros_like(model.weights)
        steps = np.zeros(1, np.int64)
        return cls(model.weights, zeros, zeros.copy(), steps, Moments.empty(len(model.mean)))

    @property
    def model(self) -> Model:
        """The model as workers see it, with its weights rounded to bfloat16."""
        master = Model(self.weights, *self.moments.mean_and_variance())
        return Model.from_view(master.view(), master.shape)

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(
            {
                "format": np.array(FORMAT),
                "version": np.array(self.version),
                "env_steps": np.array(self.env_steps),
                "weights": self.weights,
                "optimiser.momentum": self.momentum,
                "optimiser.mean_square": self.mean_square,
                "optimiser.shard_steps": self.shard_steps,
                "moments.count": np.array(self.moments.count),
                "moments.total": self.moments.total,
                "moments.squares": self.moments.squares,
            }
        )

    @classmethod
    def from_bytes(cls, data: bytes, source: object = "the checkpoint") -> Self:
        try:
            tensors = safetensors.numpy.load(data)
            if tensors["format"] != FORMAT:
                raise InputError(
                    f"{source} has format {tensors['format']}; upgrade OLAF to open it"
                )
            return cls(
                tensors["weights"],
                tensors["optimiser.momentum"],
                tensors["optimiser.mean_square"],
                tensors["optimiser.shard_steps"],
                Moments(
                    float(tensors["moments.count"]),
                    tensors["moments.total"],
                    tensors["moments.squares"],
                ),
                int(tensors["version"]),
                int(tensors["env_steps"]),
            )
        except (SafetensorError, KeyError):
            raise InputError(f"{source} is damaged, or not a checkpoint of OLAF's") from None

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.from_bytes(path.read_bytes(), path)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(self.to_bytes())

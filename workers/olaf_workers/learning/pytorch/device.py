"""Learning on a GPU: a second copy of the model lives there, and follows the flat weights."""

import torch
from torch import nn

from olaf_core.experiment import Job
from olaf_core.model import Floats
from olaf_workers.learning.pytorch.loss import Prediction
from olaf_workers.learning.pytorch.network import TorchNetwork
from olaf_workers.learning.task.layout import Layout


class DeviceNetwork(TorchNetwork):
    """Batches go to the device. Acting stays on the CPU: a few rows do not pay for the trip."""

    def __init__(self, job: Job, layout: Layout, device: str) -> None:
        super().__init__(job, layout)
        self._device = torch.device(device)
        self._twin, (*_, log_std) = self._build(seed=0)
        self._twin.to(self._device)
        self._parameters = [
            *(parameter for parameter in self._twin.parameters() if parameter.requires_grad),
            nn.Parameter(log_std.detach().to(self._device)),
        ]

    def outputs(self, observations: Floats) -> Floats:
        if len(observations) > self._job.ppo.envs:
            return super().outputs(observations)
        with torch.no_grad():
            outputs: Floats = self.module(torch.from_numpy(observations))[0].numpy(force=True)
        return outputs

    def _predict(self, observations: Floats) -> Prediction:
        self._upload_weights()  # Anyone may have written into them since the last pass.
        outputs, values = self._twin(torch.from_numpy(observations).to(self._device))
        return Prediction(outputs, values, log_std=self._parameters[-1])

    def _upload_weights(self) -> None:
        sizes = [parameter.numel() for parameter in self._parameters]
        parts = torch.split(torch.from_numpy(self.weights).to(self._device), sizes)
        with torch.no_grad():
            for parameter, part in zip(self._parameters, parts, strict=True):
                parameter.copy_(part.view_as(parameter))

"""Any torch model behind the flat interface, with its gradient from autograd."""

import math
from collections.abc import Sequence

import torch
from torch import nn

from olaf_core.experiment import Job
from olaf_core.model import Floats
from olaf_workers.learning.distribution import Distribution
from olaf_workers.learning.network import Batch
from olaf_workers.learning.pytorch.builtin import BuiltinModel
from olaf_workers.learning.pytorch.loss import Prediction, ppo_loss
from olaf_workers.learning.pytorch.user_model import UserModel
from olaf_workers.learning.task.layout import Layout
from olaf_workers.learning.threads import one_thread


class TorchNetwork:
    def __init__(self, job: Job, layout: Layout) -> None:
        self._job = job
        self._layout = layout
        self._distribution = Distribution(layout.actions)
        # Buffers and frozen weights never travel, so every process must draw the same ones.
        self.module, self._parameters = self._build(seed=0)
        flat = _flatten(self._parameters)
        nn.utils.vector_to_parameters(flat, self._parameters)  # They become views into `flat`.
        self.weights: Floats = flat.numpy()

    def initial_weights(self, seed: int) -> Floats:
        return _flatten(self._build(seed)[1]).numpy()

    def outputs(self, observations: Floats) -> Floats:
        with torch.no_grad():
            return self._predict(observations).outputs.numpy(force=True)

    def values(self, observations: Floats) -> Floats:
        with torch.no_grad():
            return self._predict(observations).values.numpy(force=True)

    def loss_and_gradient(self, batch: Batch) -> tuple[float, Floats]:
        loss = ppo_loss(self._predict(batch.observations), batch, self._distribution, self._job.ppo)
        slopes = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        return loss.item(), _flatten(slopes).numpy(force=True)

    def _predict(self, observations: Floats) -> Prediction:
        outputs, values = self.module(torch.from_numpy(observations))
        return Prediction(outputs, values, log_std=self._parameters[-1])

    def _build(self, seed: int) -> tuple[nn.Module, list[nn.Parameter]]:
        settings, layout = self._job.model, self._layout
        with one_thread(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            module = (
                UserModel(settings.name, settings.args, layout)
                if settings.name
                else BuiltinModel(layout, settings.hidden)
            )
        log_std = nn.Parameter(torch.full((layout.actions.reals,), math.log(settings.initial_std)))
        return module, [*(p for p in module.parameters() if p.requires_grad), log_std]


def _flatten(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])

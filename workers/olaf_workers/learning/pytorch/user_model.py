"""Builds the user's own model, and holds it to its contract before anything trains."""

import torch
from torch import Tensor, nn

from olaf_core.errors import InputError, RunError
from olaf_core.experiment.learning import Arguments
from olaf_workers.learning.pytorch.inputs import input_space, nested_input
from olaf_workers.learning.task.layout import Layout
from olaf_workers.user_code import describe, find_callable

_TRIAL_ROWS = 3


class UserModel(nn.Module):
    """The user's model, taking rows as the built-in one does."""

    def __init__(self, name: str, args: Arguments, layout: Layout) -> None:
        super().__init__()
        self._name = name
        self._layout = layout
        self.model = _build(name, args, layout)
        self._check_outputs()
        self._check_state()

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        # A copy, since a model may change its input in place and the rows are used again.
        observations = nested_input(rows.clone(), self._layout.observations)
        try:
            outputs, values = self.model(observations)
        except Exception as error:
            raise RunError(f"model '{self._name}' raised {describe(error)}") from error
        return outputs.float(), values.float().reshape(-1)

    def _check_outputs(self) -> None:
        """This first pass also gives lazy layers their weights."""
        rows = torch.zeros(_TRIAL_ROWS, self._layout.observations.width)
        try:
            result = self.model(nested_input(rows, self._layout.observations))
        except Exception as error:
            raise InputError(f"model '{self._name}' raised {describe(error)}") from error
        parts = result if isinstance(result, tuple | list) else [result]
        found = [tuple(p.shape) if isinstance(p, Tensor) else type(p).__name__ for p in parts]
        outputs = (_TRIAL_ROWS, self._layout.actions.outputs)
        if found not in ([outputs, (_TRIAL_ROWS,)], [outputs, (_TRIAL_ROWS, 1)]):
            raise InputError(
                f"model '{self._name}' gave {' and '.join(map(str, found))} for {_TRIAL_ROWS} "
                f"observations; return outputs of shape {outputs} and values of ({_TRIAL_ROWS},)"
            )

    def _check_state(self) -> None:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        if not trained:
            raise InputError(f"model '{self._name}' has no weights to train; give it some")
        if any(weights.dtype != torch.float32 or not weights.is_cpu for weights in trained):
            raise InputError(f"model '{self._name}' must keep its weights as float32 on the CPU")
        # `_build` imposes eval(), so a layer that was meant to learn its statistics never would.
        for layer in self.modules():
            if getattr(layer, "track_running_stats", False) and _is_trained(layer):
                raise InputError(
                    f"model '{self._name}' has a {type(layer).__name__}, whose running statistics "
                    "workers do not share; use LayerNorm or GroupNorm, or freeze the layer"
                )


def _is_trained(layer: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in layer.parameters())


def _build(name: str, args: Arguments, layout: Layout) -> nn.Module:
    build, observation_space = find_callable(name), input_space(layout.observations)
    try:
        model = build(observation_space, layout.actions.outputs, **args)
    except Exception as error:
        raise InputError(
            f"model '{name}', called with (observation_space, outputs, **args), "
            f"raised {describe(error)}"
        ) from error
    if not isinstance(model, nn.Module):
        raise InputError(f"model '{name}' is a {type(model).__name__}; make it a torch.nn.Module")
    return model.eval()  # Dropout would make the probability of an action differ from itself.

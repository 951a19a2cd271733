"""A torch module as the flat float32 weights that the server holds."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from olaf_core.errors import InputError
from olaf_core.model import Floats

FORMAT = 1


class Parameters:
    """The trainable parameters are shared. The rest is fixed, and is copied once, from a file."""

    def __init__(self, module: nn.Module) -> None:
        _check(module)
        self._module = module
        self._trained = {name: p for name, p in module.named_parameters() if p.requires_grad}

    def weights(self) -> Floats:
        return _flat(self._trained.values())

    def gradient(self) -> Floats:
        """A parameter that the loss did not reach counts as zeros."""
        trained = self._trained.values()
        if all(p.grad is None for p in trained):
            raise InputError("no parameter has a gradient; call loss.backward() before push()")
        return _flat(torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in trained)

    def clear_gradient(self) -> None:
        self._module.zero_grad()

    def assign(self, weights: Floats) -> None:
        """In place, so that optimisers, ties and memory layouts stay as they are."""
        pieces = torch.split(torch.tensor(weights), [p.numel() for p in self._trained.values()])
        with torch.no_grad():
            for parameter, piece in zip(self._trained.values(), pieces, strict=True):
                parameter.copy_(piece.view(parameter.shape))

    def save_layout(self, path: Path) -> None:
        fixed = {name: tensor.detach().cpu() for name, tensor in self._fixed().items()}
        torch.save({"format": FORMAT, "layout": self._layout(), "fixed": fixed}, path)

    def adopt_layout(self, path: Path) -> None:
        """Refuses a module that is not laid out like the saved one, and takes its fixed tensors."""
        saved = torch.load(path, weights_only=True)
        if saved["format"] != FORMAT:
            raise InputError(f"{path} has format {saved['format']}; upgrade OLAF to open it")
        # The order counts: it is all that says which of the flat weights is which.
        for ours, theirs in zip([*self._layout(), "no more"], [*saved["layout"], "no more"]):  # noqa: B905
            if ours != theirs:
                raise InputError(
                    f"this module has {ours} where that of {path.parent} has {theirs}; "
                    "build both alike"
                )
        self._module.load_state_dict(saved["fixed"], strict=False)

    def _fixed(self) -> dict[str, Tensor]:
        trained = {id(parameter) for parameter in self._trained.values()}
        state = self._module.state_dict(keep_vars=True)
        return {k: v for k, v in state.items() if isinstance(v, Tensor) and id(v) not in trained}

    def _layout(self) -> list[str]:
        kinds: dict[str, Mapping[str, Tensor]] = {
            "trainable": self._trained,
            "fixed": self._fixed(),
        }
        return [
            f"a {kind} '{name}' of shape {list(tensor.shape)}"
            for kind, tensors in kinds.items()
            for name, tensor in tensors.items()
        ]


def _flat(tensors: Iterable[Tensor]) -> Floats:
    return torch.cat([t.detach().to("cpu", torch.float32).reshape(-1) for t in tensors]).numpy()


def _check(module: nn.Module) -> None:
    if not isinstance(module, nn.Module):
        raise InputError(f"{module!r:.60} is not a torch.nn.Module; pass an instance of yours")
    trained = {name: p for name, p in module.named_parameters() if p.requires_grad}
    if not trained:
        raise InputError("the module has no trainable parameter; set requires_grad on some")
    for name, parameter in trained.items():
        if isinstance(parameter, nn.UninitializedParameter) or parameter.is_meta:
            raise InputError(f"'{name}' has no values yet; build the module and run it once first")
        if parameter.is_complex():
            raise InputError(f"'{name}' is complex; keep its two parts as real parameters")
    for name, layer in module.named_modules():
        if layer.training and getattr(layer, "track_running_stats", False):
            raise InputError(
                f"'{name}' keeps running statistics, which workers cannot share; use LayerNorm "
                "or GroupNorm, set track_running_stats=False, or freeze it with eval()"
            )

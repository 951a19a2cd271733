"""Whether a worker can learn where its job says. torch is imported only if that is a GPU."""

import logging

log = logging.getLogger(__name__)


def usable_device(wanted: str) -> str:
    """`wanted` if torch can compute there, else the CPU, with a warning that says why."""
    if wanted != "cpu" and (obstacle := _absence(wanted) or _refusal(wanted)):
        _warn(wanted, obstacle)
        return "cpu"
    return wanted


def warn_if_absent(wanted: str) -> None:
    """For a launcher on its workers' machine. It takes none of the GPU's memory."""
    if wanted != "cpu" and (obstacle := _absence(wanted)):
        _warn(wanted, obstacle)


def _warn(wanted: str, obstacle: str) -> None:
    log.warning("learning on the CPU, not on %s: %s", wanted, obstacle)


def _absence(device: str) -> str | None:
    import torch

    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        return "this build of torch has no CUDA; install one that has"
    if int(device.partition(":")[2] or 0) >= (gpus := torch.cuda.device_count()):
        return f"torch sees {gpus} GPUs; check the driver and CUDA_VISIBLE_DEVICES"
    return None


def _refusal(device: str) -> str | None:
    import torch

    try:
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:  # The GPU is full, or too old for this torch.
        return str(error).partition("\n")[0]
    return None

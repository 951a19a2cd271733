"""Refuses a bundle that the job's generators cannot have played, before a worker learns from it.

A wrong shape would end the worker, and one NaN would stay in its observation statistics for good.
"""

import numpy as np

from olaf_core.experiment import Job
from olaf_workers.experience import Bundle, BundleError
from olaf_workers.learning.task.layout import Layout

_MAX_FLOAT = float(np.finfo(np.float32).max)
_MAX_SAMPLE = 1e19  # Its square fits a float32, as a variance must.
_MAX_US = 2**60  # Sums of a few times still fit 64 bits.


def vet(bundle: Bundle, job: Job, layout: Layout) -> None:
    fault = (
        _fault_of_form(bundle, layout, job.ppo.steps)
        or _fault_of_sizes(bundle, layout.observations.reals * job.model.normalise_observations)
        or _fault_of_sense(bundle, layout)
    )
    if fault:
        raise BundleError(
            f"from generator {bundle.generator} came {fault}; "
            "give every role the same plan, env and release"
        )


def _fault_of_form(bundle: Bundle, layout: Layout, steps: int) -> str | None:
    arrays, count, seen = bundle.arrays, bundle.trajectories, layout.observations
    if bundle.steps != steps * count:
        return f"{bundle.steps} steps in {count} trajectories, not {steps} in each"
    cuts = arrays["cut_short_at"].size // 2 if "cut_short_at" in arrays else 0
    forms = {
        "features": ("float32", (steps + 1, count, seen.features)),
        "pixels": ("uint8", (steps + 1, count, seen.width - seen.features)),
        "actions": ("float32", (steps, count, layout.actions.width)),
        "rewards": ("float32", (steps, count)),
        "discounted_returns": ("float32", (steps, count)),
        "ended": ("bool", (steps, count)),
        "cut_short_at": ("int64", (cuts, 2)),
        "cut_short_observations": ("float32", (cuts, seen.width)),
        "log_probabilities": ("float32", (steps, count)),
        "ended_before_us": ("int64", (count,)),
        "recent_rewards": ("float64", (count,)),
    }
    for name, (dtype, shape) in forms.items():
        if name not in arrays or arrays[name].dtype != dtype or arrays[name].shape != shape:
            return f"no '{name}' of {dtype} in the shape {shape}"
    return None


def _fault_of_sizes(bundle: Bundle, normalised_columns: int) -> str | None:
    arrays = bundle.arrays
    for name, array in arrays.items():
        if array.dtype == np.float32 and not np.isfinite(array).all():
            return f"NaN or infinity in '{name}'"
    if (np.abs(arrays["recent_rewards"]) > _MAX_FLOAT).any():  # NaN stands for unknown.
        return "a mean return that is too large"
    for samples in (arrays["features"][..., :normalised_columns], arrays["discounted_returns"]):
        if np.abs(samples).max(initial=0) > _MAX_SAMPLE:
            return "an observation or a return that is too large to normalise"
    return None


def _fault_of_sense(bundle: Bundle, layout: Layout) -> str | None:
    arrays, options = bundle.arrays, layout.actions.choices
    choices = arrays["actions"][..., : len(options)]
    if ((choices < 0) | (choices >= options) | (choices != np.floor(choices))).any():
        return "an action outside the env's space"
    cuts, ended = arrays["cut_short_at"], arrays["ended"]
    if len(cuts) and (((cuts < 0) | (cuts >= ended.shape)).any() or not ended[tuple(cuts.T)].all()):
        return "a time limit where no episode ended"
    before_us = arrays["ended_before_us"]
    if abs(bundle.ended_us) > _MAX_US or ((before_us < 0) | (before_us > _MAX_US)).any():
        return "a time that no clock gives"
    return None

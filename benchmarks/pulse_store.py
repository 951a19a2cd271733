"""What a store sends for the checkpoints of a run, and how long the trainer stands still.

python benchmarks/pulse_store.py runs/grpo/3e-6
"""

import argparse
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
from safetensors.torch import load_file

from olaf_pulse import model_hash
from olaf_pulse.store import Publisher, Subscriber
from olaf_pulse.store.store import Store


def weights_of(checkpoint: Path) -> dict[str, torch.Tensor]:
    return {name: t.clone() for name, t in load_file(checkpoint / "model.safetensors").items()}


def publish(store: Store, checkpoints: list[Path]) -> None:
    """The trainer's pause is set beside the least that a snapshot can cost, a plain copy."""
    ratios = []
    with Publisher(store, merge_every=len(checkpoints) - 1) as publisher:
        for checkpoint in checkpoints:
            weights, began = weights_of(checkpoint), time.perf_counter()
            copies = [tensor.clone() for tensor in weights.values()]
            copied = time.perf_counter()
            publisher.publish(weights)
            ratios.append((time.perf_counter() - copied) / (copied - began))
            publisher.flush()
            del copies
    print(f"publish() returns in {median(ratios):.2f} times the time of a plain copy")


def report(store: Store, checkpoints: list[Path]) -> None:
    whole = sum(version.weight_bytes for version in store.versions())
    print(f"{'whole weights':16}{whole / 1e6:10.1f} MB")
    for kind in ("anchor", "patch", "merged"):
        print(f"{kind:16}{sum(x.bytes for x in store.links() if x.kind == kind) / 1e6:10.1f} MB")
    for name, model in (("holding step 0", weights_of(checkpoints[0])), ("holding nothing", {})):
        with Subscriber(Store(store.bucket), model) as subscriber:
            subscriber.sync()
        if model_hash(model) != model_hash(checkpoints[-1]):
            sys.exit(f"the reader {name} did not end with the last checkpoint")
        print(f"{name:16}{subscriber.received_bytes / 1e6:10.1f} MB to catch up")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a folder of step-* checkpoints")
    steps = sorted(parser.parse_args().run.glob("step-*")) or parser.error("it holds no step-*")
    with TemporaryDirectory() as folder:
        publish(Store(folder), steps)
        report(Store(folder), steps)

"""Writes a run's figures as TensorBoard's event files.

The libraries that do this import torch or bring TensorBoard's whole server along, so the few
fields that a scalar needs are declared here, and protobuf and google-crc32c do the encoding.
"""

import struct
import time
from functools import cache
from pathlib import Path
from typing import Any

import google_crc32c
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from olaf.training.figures import Figures, figures
from olaf.training.results import Progress

_EVENT_PROTO = """
name: "event.proto"
message_type {
  name: "Event"
  field { name: "wall_time" number: 1 type: TYPE_DOUBLE }
  field { name: "step" number: 2 type: TYPE_INT64 }
  field { name: "file_version" number: 3 type: TYPE_STRING }
  field { name: "summary" number: 5 type_name: "Summary" }
}
message_type {
  name: "Summary"
  field { name: "value" number: 1 type_name: "Value" label: LABEL_REPEATED }
}
message_type {
  name: "Value"
  field { name: "tag" number: 1 type: TYPE_STRING }
  field { name: "simple_value" number: 2 type: TYPE_FLOAT }
}
"""


class EventFiles:
    """A callback. Each job is one of TensorBoard's runs, plotted against its env steps."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = f"events.out.tfevents.{int(time.time())}.olaf"
        self._previous: Progress | None = None
        self._written_steps: dict[str, int] = {}

    def __call__(self, progress: Progress) -> None:
        for label, job in progress.jobs.items():
            if job.env_steps > self._written_steps.get(label, 0):
                self._written_steps[label] = job.env_steps
                self._write(label, figures(label, progress, self._previous))
        self._previous = progress

    def _write(self, label: str, now: Figures) -> None:
        path = self._folder / label / self._name
        path.parent.mkdir(parents=True, exist_ok=True)
        values = [{"tag": t, "simple_value": v} for t, v in _scalars(now).items() if v is not None]
        with path.open("ab") as file:
            if file.tell() == 0:
                file.write(_record(file_version="brain.Event:2"))
            file.write(_record(step=now.job.env_steps, summary={"value": values}))


def _scalars(now: Figures) -> dict[str, float | None]:
    """The first four have Stable-Baselines3's names, so that runs of both share a chart."""
    return {
        "rollout/ep_rew_mean": now.job.reward,
        "eval/mean_reward": now.job.eval_reward,
        "time/fps": now.steps_per_s,
        "train/loss": now.job.loss,
        "train/model_version": now.job.version,
        **{f"age/{name}": value for name, value in now.ages},
        "queue/use": now.queue_use,
        **{f"queue/{outcome}": share for outcome, share in now.shares.items()},
    }


@cache
def event_class() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_EVENT_PROTO, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Event"))


def _record(**fields: object) -> bytes:
    """An event in TFRecord's framing."""
    event: bytes = event_class()(wall_time=time.time(), **fields).SerializeToString()
    length = struct.pack("<Q", len(event))
    return length + _masked_crc(length) + event + _masked_crc(event)


def _masked_crc(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

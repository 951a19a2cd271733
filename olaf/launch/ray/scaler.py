"""Watches a job's buffer, and says how many generators it should have."""

import logging
import time
from pathlib import Path
from statistics import fmean

from olaf.launch.ray.scaling import Load, Size, resized
from olaf_core.plan import JobPlan
from olaf_workers.experience import Backlog, BufferUnreachableError, open_buffer
from olaf_workers.experience.backend import Limits

_READINGS = 20  # In each period.
log = logging.getLogger(__name__)


class Scaler:
    def __init__(self, job: JobPlan, log_path: Path) -> None:
        self._job = job
        self._log_path = log_path
        self._buffer = open_buffer(job)
        self._size = Size(job.settings.generators)
        self._readings: list[Backlog] = []
        self._due_s = 0.0
        self._is_settling = True

    def close(self) -> None:
        self._buffer.close()

    def generators(self, now_s: float) -> int:
        if now_s >= self._due_s:
            self._due_s = now_s + self._job.settings.scaling.period / 1000 / _READINGS
            try:
                self._readings.append(self._buffer.backlog())
            except BufferUnreachableError:
                self.unsettle()
        if len(self._readings) == _READINGS:
            self._decide(self._readings)
            self._readings = []
        return self._size.generators

    def unsettle(self) -> None:
        """A role is starting or missing, so the next period says nothing of the usual load."""
        self._readings, self._is_settling = [], True

    def _decide(self, readings: list[Backlog]) -> None:
        is_learning = readings[-1].acknowledged > readings[0].acknowledged
        was_settling, self._is_settling = self._is_settling, not readings[-1].acknowledged
        is_empty = not any(reading.steps for reading in readings)
        if was_settling or not (is_learning or is_empty):
            return
        pause_steps = Limits.of(self._job).ahead_steps
        load = Load(
            fill=fmean(each.steps / pause_steps if each.has_room else 1 for each in readings),
            age_ms=fmean(each.recent_age_ms for each in readings),
        )
        before, self._size = self._size, resized(self._size, load, self._job.settings.scaling)
        reason = f"with the backlog at {load.fill:.0%} and waits of {load.age_ms:.0f} ms"
        with self._log_path.open("a", encoding="utf-8") as record:
            print(time.strftime("%F %T"), self._size.generators, "generators,", reason, file=record)
        if self._size.generators != before.generators:
            self._is_settling = True
            change = f"from {before.generators} to {self._size.generators} generators"
            log.warning("%s: %s, %s", self._job.settings.label, change, reason)

"""Makes direct calls into the engine, and holds the arrays that they fill."""

from functools import cache
from typing import Any

import numpy as np

from olaf_switch.frames import Frames
from olaf_switch.native.library import Library
from olaf_switch.native.memory import Bytes, Code, Words
from olaf_switch.runtime.direct import Inbox, run_frame, run_inbox
from olaf_switch.runtime.engine import Engine
from olaf_switch.runtime.outbox import Outbox
from olaf_switch.runtime.packet import BUFFER_BYTES, MAX_FRAME_BYTES

_COLUMNS = ("offsets", "lengths", "ports", "times_us")


@cache
def _entry_points() -> tuple[Code, Code]:
    def build() -> Any:
        from olaf_switch.native.translator import export  # Not needed when the cache is warm.

        return export(run_frame, run_inbox)

    library = Library(b"direct calls", build)
    return library["run_frame"], library["run_inbox"]


class Injector:
    """The caller holds the lock."""

    def __init__(self) -> None:
        self._run_frame, self._run_inbox = _entry_points()
        self._frame = Bytes.allocate(MAX_FRAME_BYTES)
        self._no_frames = Inbox.allocate()
        self._outbox = Outbox.allocate()
        self._adopt(np.empty(16 * BUFFER_BYTES, np.uint8), np.empty((len(_COLUMNS), 256), np.int64))

    def run_one(
        self, engine: Engine, port: int, frame: bytes, now_us: int
    ) -> list[tuple[int, bytes]]:
        self._frame.owner[: len(frame)] = frame
        count = self._run_frame(engine, self._outbox, port, self._frame, len(frame), now_us)
        if count < 0:
            count = self._finish(engine, self._no_frames)
        data, rows = self._data.data, self._columns[:3, :count].T.tolist()
        return [(port, bytes(data[start : start + length])) for start, length, port in rows]

    def run_many(self, engine: Engine, frames: Frames) -> Frames:
        inbox = Inbox.allocate()
        inbox.data, inbox.count = Bytes(frames.data.ctypes.data), len(frames)
        for name in _COLUMNS:
            setattr(inbox, name, Words(getattr(frames, name).ctypes.data))
        self._outbox.count = self._outbox.data_used = 0
        count = self._finish(engine, inbox)
        return Frames(self._data[: self._outbox.data_used], *self._columns[:, :count])

    def holds(self, frames: Frames) -> bool:
        """Whether these are an earlier result, which the next call will overwrite."""
        mine = (self._data, self._columns)
        return any(np.may_share_memory(a, b) for a in vars(frames).values() for b in mine)

    def _finish(self, engine: Engine, inbox: Inbox) -> int:
        while not self._run_inbox(engine, inbox, self._outbox):
            data, columns = self._data, self._columns
            if self._outbox.count == self._outbox.capacity:
                self._adopt(data, np.concatenate([columns, columns], axis=1))
            else:
                self._adopt(np.concatenate([data, np.empty_like(data)]), columns)
        return self._outbox.count

    def _adopt(self, data: np.ndarray[Any, Any], columns: np.ndarray[Any, Any]) -> None:
        self._data, self._columns = data, columns
        self._outbox.data, self._outbox.data_capacity = Bytes(data.ctypes.data), len(data)
        self._outbox.capacity = columns.shape[1]
        for name, column in zip(_COLUMNS, columns, strict=True):
            setattr(self._outbox, name, Words(column.ctypes.data))

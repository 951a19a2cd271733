"""Sets up the process of `olaf train`, which is ours alone, to start quickly."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

from olaf.launch.environment import ONE_THREAD


@contextmanager
def quick_imports() -> Iterator[None]:
    """numpy starts no threads, and the collector never looks at what is imported within."""
    os.environ.update(ONE_THREAD)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Or it reads every package's metadata.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

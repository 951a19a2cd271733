"""The lock that keeps Python threads and the native packet loop out of each other's way."""

import threading
from functools import partial

from olaf_switch.native.libc import pthread_mutex_init, pthread_mutex_lock, pthread_mutex_unlock
from olaf_switch.native.memory import Bytes

_MUTEX_BYTES = 128  # More than any platform's pthread_mutex_t.


class Lock:
    """Re-entrant in Python. Native code takes `mutex` directly, for one batch at a time."""

    def __init__(self) -> None:
        self.mutex = Bytes.allocate(_MUTEX_BYTES)
        pthread_mutex_init(self.mutex, None)
        self._threads = threading.RLock()
        self._depth = 0
        self._acquire = partial(pthread_mutex_lock.code.bind(1), self.mutex.address)
        self._release = partial(pthread_mutex_unlock.code.bind(1), self.mutex.address)

    def __enter__(self) -> None:
        self._threads.acquire()
        self._depth += 1
        if self._depth == 1:
            self._acquire()

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._release()
        self._threads.release()

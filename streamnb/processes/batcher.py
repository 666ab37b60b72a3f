"""Optional work on Redis, done in batches by a thread so that no verdict waits for it."""

import logging
import threading
from collections.abc import Callable

from streamnb.processes.throttle import Throttle, cause_of

MAX_WAITING_BYTES = 8 * 2**20
_QUIET_SECONDS = 300


class Batcher[T]:
    """Gives `handle` the items that have gathered, every so many `seconds`.

    No one is promised this work. Items that do not fit are dropped, and so is a batch that fails,
    with a warning that starts with `failure`.
    """

    def __init__(
        self,
        handle: Callable[[list[T]], None],
        seconds: float,
        max_items: int,
        log: logging.Logger,
        failure: str,
    ) -> None:
        self._handle, self._seconds, self._max_items = handle, seconds, max_items
        self._failure, self._warnings = failure, Throttle(log, _QUIET_SECONDS)
        self._waiting: list[T] = []
        self._waiting_bytes = 0
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._handling = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="streamnb-batcher", daemon=True)
        self._thread.start()

    def offer(self, item: T, size: int) -> None:
        with self._lock:
            total = self._waiting_bytes + size
            if len(self._waiting) < self._max_items and total <= MAX_WAITING_BYTES:
                self._waiting.append(item)
                self._waiting_bytes = total

    def flush(self) -> None:
        """Return once all that was offered so far has been handled."""
        with self._handling:
            with self._lock:
                batch, self._waiting, self._waiting_bytes = self._waiting, [], 0
            try:
                if batch:
                    self._handle(batch)
            except Exception as error:  # Or one odd mail would end the thread for good.
                self._warnings.warn(f"{self._failure} {cause_of(error)}")

    def close(self, seconds: float | None = None) -> None:
        """Wait for the last batch, for at most `seconds`."""
        self._closing.set()
        self._thread.join(seconds)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._closing.wait(self._seconds)
            self.flush()

"""A refit that waits a moment, because people unlearn in bursts and one serves a whole burst."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

from streamnb.values.errors import StreamnbError

log = logging.getLogger("streamnb")

DELAY_SECONDS = 2.0

# A fork waits for a timer's refit, or the child would get a held lock and no thread to release it.
_no_fork = threading.Lock()
os.register_at_fork(
    before=_no_fork.acquire, after_in_parent=_no_fork.release, after_in_child=_no_fork.release
)


class PostponedRefit:
    """Its thread is no daemon, so a program that ends meanwhile still gets its refit.

    `timer` is cleared under the same hold of `lock` as the refit is done. So whoever finds no
    timer, and then takes the lock, comes after the refit.
    """

    def __init__(self, refit: Callable[[], object], lock: AbstractContextManager[object]) -> None:
        self._refit, self._lock = refit, lock
        self.timer: threading.Timer | None = None

    def start(self) -> None:
        timer = self.timer
        if not (timer and timer.is_alive()):  # A fork leaves the child a dead one.
            timer = self.timer = threading.Timer(DELAY_SECONDS, self._when_due)
            timer.daemon = False
            timer.start()

    def cancel(self) -> None:
        if timer := self.timer:
            self.timer = None
            timer.cancel()

    def run(self) -> None:
        """If a refit is waiting, do it now."""
        with self._lock:
            if self.timer:
                self.cancel()
                try:
                    self._refit()
                except StreamnbError as error:
                    log.warning("The refit is put off until the next lesson. %s", error)

    def _when_due(self) -> None:
        with _no_fork:
            self.run()

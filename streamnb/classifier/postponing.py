"""A refit that waits a moment, because people unlearn in bursts and one serves a whole burst."""

import logging
import threading
from collections.abc import Callable

from streamnb.values.errors import StreamnbError

log = logging.getLogger("streamnb")

DELAY_SECONDS = 2.0


class PostponedRefit:
    """Its thread is no daemon, so a program that ends meanwhile still gets its refit."""

    def __init__(self, refit: Callable[[], object]) -> None:
        self._refit = refit
        self.timer: threading.Timer | None = None

    def start(self) -> None:
        if self.timer is None:
            self.timer = threading.Timer(DELAY_SECONDS, self.run)
            self.timer.daemon = False
            self.timer.start()

    def cancel(self) -> None:
        if timer := self.timer:
            self.timer = None
            timer.cancel()

    def run(self) -> None:
        """Refit now, in place of later."""
        self.cancel()
        try:
            self._refit()
        except StreamnbError as error:
            log.warning("The refit is put off until the next lesson. %s", error)

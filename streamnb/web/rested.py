"""A cache for answers that take a whole scan to find, which a page asks for every few seconds."""

import asyncio
import time
from collections.abc import Callable

_REST_PER_SECOND_OF_WORK = 20


class Rested[T]:
    """Scans in a thread, one at a time, and for a twentieth of the time at most."""

    def __init__(self, empty: T) -> None:
        self._found = empty
        self._found_for: object = None
        self._rest_until = 0.0
        self._lock = asyncio.Lock()

    async def __call__(self, question: object, scan: Callable[[], T]) -> T:
        """Return the latest answer, which may be to an earlier `question`."""
        # A client that hangs up cannot stop a scan, so it must not free the lock for another.
        return await asyncio.shield(self._latest(question, scan))

    async def _latest(self, question: object, scan: Callable[[], T]) -> T:
        async with self._lock:
            started = time.monotonic()
            if question != self._found_for and started >= self._rest_until:
                self._found, self._found_for = await asyncio.to_thread(scan), question
                now = time.monotonic()
                self._rest_until = now + _REST_PER_SECOND_OF_WORK * (now - started)
            return self._found

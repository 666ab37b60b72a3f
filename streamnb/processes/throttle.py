"""Warnings about a problem that may come with every message."""

import logging
import time

from streamnb.values.errors import StreamnbError


class Throttle:
    """Logs one warning on a topic, and then keeps quiet about that topic for a while."""

    def __init__(self, log: logging.Logger, quiet_seconds: float = 60) -> None:
        self._log, self._quiet_seconds = log, quiet_seconds
        self._quiet_until: dict[str, float] = {}

    def warn(self, message: str, topic: str | None = None) -> None:
        """Without a `topic`, each different message is one."""
        now, topic = time.monotonic(), topic or message
        if now >= self._quiet_until.get(topic, now):
            self._quiet_until = {each: end for each, end in self._quiet_until.items() if end > now}
            self._quiet_until[topic] = now + self._quiet_seconds
            self._log.warning("%s", message)


def cause_of(error: BaseException) -> str:
    """Return what is safe to log of an error. Only our own are known to quote no mail."""
    return str(error) if isinstance(error, StreamnbError) else type(error).__name__

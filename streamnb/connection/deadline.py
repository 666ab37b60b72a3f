"""A caller's time limit, which shortens each wait for a silent Redis or broker."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import redis
from redis.connection import AbstractConnection

from streamnb.connection.errors import retry

_LEAST_PATIENCE_SECONDS = 2  # Even the last try needs a chance.
_PIECE_BYTES = 2**20
_deadline = ContextVar("deadline", default=math.inf)


def time_limit(seconds: float) -> AbstractContextManager[object]:
    """Within the block, a server that is silent is given up on after this long."""
    return _deadline.set(time.monotonic() + seconds)


def retry_within[T](operation: Callable[[], T], seconds: float) -> T:
    with time_limit(seconds):
        return retry(operation, seconds)


def patience(usual: float) -> float:
    """Return how many seconds to wait for an answer, under any `time_limit`."""
    return min(usual, max(_deadline.get() - time.monotonic(), _LEAST_PATIENCE_SECONDS))


class TimedConnection(AbstractConnection):
    """Keeps to any `time_limit`, for a command and for its reply."""

    _sock: Any
    socket_timeout: float

    def send_packed_command(self, command: Any, check_health: bool = True) -> None:
        if not self._sock:
            self.connect_check_health(check_health=False)
        if (seconds := patience(self.socket_timeout)) < self.socket_timeout:
            command = _in_pieces(command)
        if seconds != self._sock.gettimeout():
            self._sock.settimeout(seconds)
        super().send_packed_command(command, check_health)  # type: ignore[no-untyped-call]


class TimedUnixConnection(TimedConnection, redis.UnixDomainSocketConnection):
    pass


def _in_pieces(command: Iterable[bytes]) -> list[memoryview]:
    """A socket's timeout is for a whole piece, and a large message that moves is no outage."""
    return [
        memoryview(item)[start : start + _PIECE_BYTES]
        for item in command
        for start in range(0, len(item), _PIECE_BYTES)
    ]

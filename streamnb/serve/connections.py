"""The limits that all of one process's connections share: number, memory and time."""

import asyncio
from operator import attrgetter
from time import monotonic
from typing import cast

from streamnb.serve.scanner import Scanner


class Connection(asyncio.Protocol):
    """A front's connection.

    Attributes:
        held: The bytes it has in memory, as last told to `hold`.
        active_at: When its peer last sent or took bytes.
    """

    transport: asyncio.Transport

    def __init__(self, scanner: Scanner, connections: Connections) -> None:
        self.scanner, self.config, self.connections = scanner, scanner.config, connections
        self.held = 0
        self.active_at = self.started_at = monotonic()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.connections.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self.connections.remove(self)

    def descriptor(self) -> int:
        return cast(int, self.transport.get_extra_info("socket").fileno())

    def deadline(self) -> float:
        """Return when it will have been silent, or at one request, for too long."""
        return min(
            self.active_at + self.config.idle_timeout, self.started_at + self.config.request_timeout
        )

    def is_busy(self) -> bool:
        """Whether a stopping server should wait for it."""
        return True

    def free_memory(self) -> bool:
        """Hold less and go on, if that is possible."""
        return False

    def say_goodbye(self, is_late: bool) -> None:
        """Write any last words, before being closed for lateness or for want of room."""


class Connections:
    """When room runs out, whoever takes most gives way, so a hog harms only itself."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner, self._config = scanner, scanner.config
        self._open: set[Connection] = set()
        self._held = 0
        self.spooled = 0
        """The bytes that wait in temporary files."""

    def add(self, connection: Connection) -> None:
        if len(self._open) >= self._config.max_connections:
            self._scanner.warn("At max_connections: closing the longest silent.")
            self._drop(min(self._open, key=attrgetter("active_at")))
        self._open.add(connection)

    def remove(self, connection: Connection) -> None:
        self._open.discard(connection)
        self._held -= connection.held
        connection.held = 0

    def hold(self, connection: Connection, size: int) -> None:
        """Note how many bytes a connection now holds, and make room if all hold too many."""
        if connection not in self._open:
            return
        self._held += size - connection.held
        connection.held = size
        if self._held > self._config.max_buffered_bytes:
            self._scanner.warn("At max_buffered_bytes: the largest mails are giving way.")
            largest = max(self._open, key=attrgetter("held"))
            if not largest.free_memory():
                self._drop(largest)
                self.hold(connection, connection.held)

    def drop_late(self) -> None:
        """One sweep now and then costs far less than a timer for each connection."""
        now = monotonic()
        for connection in [each for each in self._open if each.deadline() < now]:
            self._drop(connection, is_late=True)

    async def finish(self, seconds: float) -> None:
        """Let the requests under way end, and then close everything."""
        deadline = monotonic() + seconds
        while any(each.is_busy() for each in self._open) and monotonic() < deadline:
            await asyncio.sleep(0.02)
        for connection in list(self._open):
            self._drop(connection)

    def _drop(self, connection: Connection, is_late: bool = False) -> None:
        self.remove(connection)
        connection.say_goodbye(is_late)
        connection.transport.abort()

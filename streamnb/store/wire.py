"""Redis connections that take packed commands, many to a round trip."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import batched, islice
from typing import Any

import redis

from streamnb.connection import client_for, retry, translated_errors
from streamnb.connection.pool import join_pool
from streamnb.connection.replicas import await_replicas
from streamnb.connection.urls import Node
from streamnb.store.commands import pack
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError

# Long enough to replace a connection that Redis closed while it was idle.
RECONNECT_SECONDS = 0.1

_MULTI, _EXEC, _UNWATCH = pack("MULTI"), pack("EXEC"), pack("UNWATCH")
_MODELS_AT_A_TIME = 1000


class Wire:
    """It keeps to one connection, because WATCH and WAIT mean nothing on another.

    So a lost connection always shows as an error. The next call connects again.
    """

    def __init__(self, client: redis.Redis, timeout: float | None = None) -> None:
        self._client, self._timeout = client, timeout
        self._connection = self._new_connection()
        self._scans: dict[str, tuple[object, float]] = {}  # Where and when each got its cursor.

    @property
    def is_connected(self) -> bool:
        return bool(self._connection.is_connected)

    def send(self, commands: Sequence[bytes], optional: int = 0) -> list[Any]:
        """Return the commands' replies. The last `optional` of them may be errors."""
        with translated_errors(self._client):
            replies = self._exchange(commands)
            if self._connection.should_reconnect():  # The data is now on another server.
                self._connection.disconnect()
                optional = 0
            _raise_any_error(replies[: len(replies) - optional])
        return replies

    def atomically(self, commands: Sequence[bytes]) -> Any:
        """Run commands as one transaction. Return their replies; None if a watched key changed."""
        replies = self.send([*self._start_of_transaction(), *commands, _EXEC])[-1]
        with translated_errors(self._client):
            _raise_any_error(replies or ())
        return replies

    def scan(
        self, key: str, cursor: int, size: int, then: Sequence[bytes] = ()
    ) -> tuple[int, list[bytes], list[Any]]:
        """Return HSCAN's next cursor and its fields, and the replies to some more commands.

        A cursor would skip fields on another server, or one that has restarted. So the scan starts
        again unless this connection was already open to the same server when that gave the cursor.
        """
        with translated_errors(self._client):
            connection = self._own_connection()
        server = getattr(connection, "host", None), getattr(connection, "port", None)
        given_by, given_at = self._scans.get(key, (server, connection.opened_at))
        if given_by != server or given_at < connection.opened_at:
            cursor = 0
        (following, found), *replies = self.send([pack("HSCAN", key, cursor, "COUNT", size), *then])
        self._scans[key] = server, time.monotonic()
        if following == b"0":
            del self._scans[key]
        return int(following), found, replies

    def replicate(self, key: str, replicas: int) -> None:
        """Raise Unavailable unless that many replicas have all that the server has now."""
        with translated_errors(self._client):
            await_replicas(self._own_connection(), key, replicas)

    def close(self) -> None:
        self._connection.disconnect()
        self._client.close()

    def _start_of_transaction(self) -> list[bytes]:
        return [_MULTI]

    def _new_connection(self) -> Any:
        connection: Any = self._client.connection_pool.make_connection()
        connection.socket_timeout = self._timeout or connection.socket_timeout
        return connection

    def _own_connection(self) -> Any:
        if self._connection.pid != os.getpid():  # After a fork, the socket is the parent's.
            self._connection = self._new_connection()
        if not self._connection.is_connected:
            self._connection.connect()
            self._connection.opened_at = time.monotonic()
        return self._connection

    def _exchange(self, commands: Sequence[bytes]) -> list[Any]:
        replies = []
        try:
            self._own_connection().send_packed_command([b"".join(commands)], check_health=False)
            for _ in commands:
                try:
                    replies.append(self._connection.read_response())
                except redis.ResponseError as error:
                    replies.append(error)
        except BaseException:
            # Replies left unread would be taken for the next commands'.
            self._connection.disconnect()
            raise
        return replies


class SharedWire(Wire):
    """A model's wire. It borrows a connection for each call, or for the length of `held`."""

    def __init__(self, config: Config) -> None:
        self._pool, self._key = join_pool(config, self), config.model
        self._client, self._timeout, self._scans = self._pool.client, None, {}
        self._connection, self._was_answered = None, True
        self._node: Node | None = None
        try:
            # Unlike PING, HELLO cannot be denied by an ACL.
            retry(lambda: self.send([pack("HELLO", 2)]), RECONNECT_SECONDS)
        except BaseException:
            self.close()
            raise

    @property
    def sharers(self) -> int:
        return len(self._pool.users)

    @property
    def server(self) -> object:
        """Equal for wires whose models were last seen on one server."""
        return self._pool, self._node

    @property
    def is_connected(self) -> bool:
        return super().is_connected if self._connection else self._was_answered

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep to one connection. An earlier holder may have left a watch on it."""
        if self._connection:
            yield
            return
        self._was_answered = False
        with translated_errors(self._client):
            self._connection = self._pool.borrow(self._key, self._node)
        try:
            yield
        finally:
            connection, self._connection = self._connection, None
            self._was_answered = connection.is_connected
            self._node = self._pool.give_back(connection)

    def send(self, commands: Sequence[bytes], optional: int = 0) -> list[Any]:
        with self.held():
            return super().send(commands, optional)

    def scan(
        self, key: str, cursor: int, size: int, then: Sequence[bytes] = ()
    ) -> tuple[int, list[bytes], list[Any]]:
        with self.held():
            return super().scan(key, cursor, size, then)

    def new_client(self) -> redis.Redis:
        """Return a client of the model's server, for the caller to close."""
        return client_for(self._client, self._key)

    def close(self) -> None:
        if self._connection:
            self._connection.disconnect()
        self._pool.leave(self)

    def _start_of_transaction(self) -> list[bytes]:
        return [_MULTI] if self._connection else [_UNWATCH, _MULTI]

    def _new_connection(self) -> Any:
        return self._pool.borrow(self._key, self._node)


def send_together(requests: Sequence[tuple[SharedWire, Sequence[bytes]]]) -> list[list[Any] | None]:
    """Return the replies to each wire's commands, errors among them; None if there were none."""
    places: defaultdict[object, list[int]] = defaultdict(list)
    for place, (wire, _) in enumerate(requests):
        places[wire.server].append(place)
    answers: list[list[Any] | None] = [None] * len(requests)
    for on_one_server in places.values():
        with suppress(StreamnbError):
            for some in batched(on_one_server, _MODELS_AT_A_TIME, strict=False):
                commands = [command for place in some for command in requests[place][1]]
                replies = iter(requests[some[0]][0].send(commands, optional=len(commands)))
                for place in some:
                    answers[place] = list(islice(replies, len(requests[place][1])))
    return answers


def as_dict(reply: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(reply[::2], reply[1::2], strict=True))


def _raise_any_error(replies: Sequence[Any]) -> None:
    for reply in replies:
        if isinstance(reply, redis.RedisError):
            raise reply

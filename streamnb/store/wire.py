"""One Redis connection that takes packed commands, many to a round trip."""

import os
from collections.abc import Sequence
from typing import Any

import redis

from streamnb.connection import translated_errors
from streamnb.connection.replicas import await_replicas
from streamnb.store.commands import pack

# Long enough to replace a connection that Redis closed while it was idle.
RECONNECT_SECONDS = 0.1

_MULTI, _EXEC = pack("MULTI"), pack("EXEC")


class Wire:
    """It keeps to one connection, because WATCH and a scan's cursor mean nothing on another.

    So a lost connection always shows as an error. The next call connects again.
    """

    def __init__(self, client: redis.Redis, timeout: float | None = None) -> None:
        self._client, self._timeout = client, timeout
        self._connection = self._new_connection()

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
        replies = self.send([_MULTI, *commands, _EXEC])[-1]
        with translated_errors(self._client):
            _raise_any_error(replies or ())
        return replies

    def replicate(self, key: str, replicas: int) -> None:
        """Raise Unavailable unless that many replicas have all that the server has now."""
        with translated_errors(self._client):
            await_replicas(self._own_connection(), key, replicas)

    def close(self) -> None:
        self._connection.disconnect()
        self._client.close()

    def _new_connection(self) -> Any:
        connection: Any = self._client.connection_pool.make_connection()
        connection.socket_timeout = self._timeout or connection.socket_timeout
        return connection

    def _own_connection(self) -> Any:
        if self._connection.pid != os.getpid():  # After a fork, the socket is the parent's.
            self._connection = self._new_connection()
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


def as_dict(reply: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(reply[::2], reply[1::2], strict=True))


def _raise_any_error(replies: Sequence[Any]) -> None:
    for reply in replies:
        if isinstance(reply, redis.RedisError):
            raise reply

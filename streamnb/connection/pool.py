"""The connections that all of a process's models on one Redis share."""

import os
import time
import weakref
from collections import defaultdict
from contextlib import suppress
from typing import Any

import redis

from streamnb.connection.connect import connect
from streamnb.connection.urls import Node
from streamnb.values.config import Config

# Redis's `timeout` counts whole seconds.
_SURELY_OPEN_SECONDS = 0.5

_pools: weakref.WeakValueDictionary[object, Pool] = weakref.WeakValueDictionary()


class Pool:
    """It grows to one connection a server for each thread that is waiting on Redis at once.

    redis-py's pool knows only one server. This one needs no lock, which a fork could leave held.

    Attributes:
        client: Has the connections' settings, and no connection.
        users: Whoever may yet borrow. The last to leave closes all.
    """

    def __init__(self, config: Config) -> None:
        with connect(config) as self.client:
            self._directory = self.client.get_connection_kwargs().get("directory")
        self._idle: defaultdict[Node | None, list[tuple[Any, float]]] = defaultdict(list)
        self.users: weakref.WeakSet[object] = weakref.WeakSet()

    def borrow(self, key: str, node: Node | None) -> Any:
        """Return a connection, perhaps not yet open, for a key that was last seen on `node`."""
        connection = self._take(node)
        if connection is None and self._directory:
            connection = self._take(self._directory.locate(key))
        connection = connection or self.client.connection_pool.make_connection()
        connection.key = key  # Should it have to connect, it must find this key's server.
        return connection

    def give_back(self, connection: Any) -> Node | None:
        """Return where the borrower's key now is, if that is known."""
        node = (connection.host, connection.port) if self._directory else None
        if connection.is_connected:
            self._idle[node].append((connection, time.monotonic()))
            return node
        self._close(node)  # Whatever ended it has likely ended these too.
        return None

    def leave(self, user: object) -> None:
        self.users.discard(user)
        if not self.users:
            for node in list(self._idle):
                self._close(node)

    def _take(self, node: Node | None) -> Any:
        idle = self._idle[node]
        with suppress(IndexError):
            while True:
                connection, since = idle.pop()
                if connection.pid == os.getpid():  # After a fork, the socket is the parent's.
                    if time.monotonic() - since < _SURELY_OPEN_SECONDS or _is_open(connection):
                        return connection
                    connection.disconnect()
        return None

    def _close(self, node: Node | None) -> None:
        idle = self._idle[node]
        with suppress(IndexError):
            while True:
                idle.pop()[0].disconnect()


def join_pool(config: Config, user: object) -> Pool:
    server = config.redis_url or (config.data_dir.absolute(), config.redis_server)
    pool = _pools.get(server)
    if not (pool and pool.users):
        pool = _pools[server] = Pool(config)
    pool.users.add(user)
    return pool


def _is_open(connection: Any) -> bool:
    try:
        return not connection.can_read(0)
    except redis.RedisError, OSError:
        return False

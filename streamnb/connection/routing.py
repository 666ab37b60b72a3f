"""Connections that find their own server, each time they connect.

All that one client touches is in one cluster slot. So it needs no table of slots and no routing of
commands, and pipelines, WATCH and scripts work as on a single server. ASK is never followed: while
a slot's keys are on two nodes, neither can show them at one instant.
"""

import threading
from collections.abc import Iterable
from typing import Any

import redis
from redis.crc import key_slot

from streamnb.connection.deadline import TimedConnection
from streamnb.connection.errors import AccessDenied
from streamnb.connection.urls import Node
from streamnb.values.errors import InvalidSettings

# A node that has vanished must not hold up the question to the next.
_ASK_SECONDS = 2
_WRONG_SERVER = ("MOVED", "READONLY", "CLUSTERDOWN", "MASTERDOWN", "UNBLOCKED")


class Directory:
    """Some servers, any of which can say where the data is."""

    def __init__(self, nodes: Iterable[Node], options: dict[str, Any]) -> None:
        self._nodes = list(nodes)
        self.name = ",".join(f"{host}:{port}" for host, port in self._nodes)
        limits = {"socket_connect_timeout": _ASK_SECONDS, "socket_timeout": _ASK_SECONDS}
        self._options: dict[str, Any] = options | limits
        self._lock = threading.Lock()

    def locate(self, key: str) -> Node:
        """Return the primary that holds a key."""
        raise NotImplementedError

    def doubt(self) -> None:
        """Ask another server first next time, since this one may be cut off from the rest."""
        with self._lock:
            self._nodes = self._nodes[1:] + self._nodes[:1]

    def _ask(self, *command: str) -> tuple[Node, Any]:
        """Return the first server that has an answer, and that answer.

        Raises:
            LookupError: Every server replied, and none had an answer.
        """
        failure: Exception | None = None
        for node in self._nodes:
            options: dict[str, Any] = self._options | {"host": node[0], "port": node[1]}
            connection = options.pop("connection_class", redis.Connection)(**options)
            try:
                connection.send_command(*command)
                if reply := connection.read_response():
                    self._remember(first=[node])
                    return node, reply
            except (redis.ConnectionError, redis.TimeoutError) as error:
                # A refused login says more than another server's silence.
                failure = failure if isinstance(failure, redis.AuthenticationError) else error
            finally:
                connection.disconnect()
        raise failure or LookupError

    def _remember(self, first: Iterable[Node] = (), last: Iterable[Node] = ()) -> None:
        with self._lock:
            self._nodes = list(dict.fromkeys([*first, *self._nodes, *last]))


class Cluster(Directory):
    """A cluster's nodes. It remembers those it hears of, so it outlives the ones in the URL."""

    def locate(self, key: str) -> Node:
        slot = key_slot(key.encode())
        for slots, primary in self.ranges():
            if slot in slots:
                return primary
        self.doubt()
        raise redis.ResponseError("", status_code="CLUSTERDOWN")

    def ranges(self) -> list[tuple[range, Node]]:
        """Return each run of slots, with its primary."""
        try:
            asked, reply = self._ask("CLUSTER", "SLOTS")
        except LookupError:
            raise redis.ResponseError("", status_code="CLUSTERDOWN") from None
        except redis.ResponseError as error:
            if "cluster support disabled" not in str(error):
                raise
            raise InvalidSettings(
                f"Redis at {self.name} is not a cluster. Leave +cluster out of the URL."
            ) from None
        ranges = []
        for first, last, *servers in reply:
            # A node that does not know its own address leaves it out.
            nodes = [(host.decode() if host else asked[0], port) for host, port, *_ in servers]
            self._remember(last=nodes)
            ranges.append((range(first, last + 1), nodes[0]))
        return ranges


class Sentinels(Directory):
    """They name the primary of one service, whatever the key."""

    def __init__(self, nodes: Iterable[Node], options: dict[str, Any], service: str) -> None:
        super().__init__(nodes, options | {"db": 0, "client_name": None})
        self._service = service

    def locate(self, key: str) -> Node:
        try:
            _, (host, port) = self._ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service)
        except LookupError:
            raise InvalidSettings(
                f"No Sentinel at {self.name} knows a primary named {self._service!r}. "
                "End the URL with a name that SENTINEL MASTERS lists."
            ) from None
        except redis.AuthenticationError:
            raise AccessDenied(
                f"The Sentinel at {self.name} refused the login. "
                "Check sentinel_username and sentinel_password in the Redis URL."
            ) from None
        except redis.ResponseError as error:
            if "unknown command" not in str(error):
                raise
            raise InvalidSettings(
                f"Redis at {self.name} is not a Sentinel. List the Sentinels in the URL."
            ) from None
        return host.decode(), int(port)


class RoutedConnection(TimedConnection, redis.Connection):
    """Asks to be closed once its server says that the data is elsewhere.

    That helps without a directory too, where a failover moves a host name.
    """

    def __init__(self, directory: Directory | None = None, key: str = "", **options: Any) -> None:
        self._directory, self.key = directory, key
        super().__init__(**options)  # type: ignore[no-untyped-call]

    def _connect(self) -> Any:
        if not self._directory:
            return super()._connect()  # type: ignore[no-untyped-call]
        self.host, self.port = self._directory.locate(self.key)
        try:
            return super()._connect()  # type: ignore[no-untyped-call]
        except OSError:
            self._directory.doubt()
            raise

    def on_connect_check_health(self, check_health: bool = True) -> None:
        super().on_connect_check_health(check_health)
        if self._directory:
            # A Sentinel may name a primary that has stepped down, and reads there would be stale.
            self.send_command("HELLO", 2, check_health=False)  # type: ignore[no-untyped-call]
            if b"replica" in self.read_response():
                self._directory.doubt()
                raise redis.ResponseError("", status_code="MASTERDOWN")

    def read_response(self, *args: Any, **options: Any) -> Any:
        try:
            return super().read_response(*args, **options)
        except redis.ResponseError as error:
            if error.status_code in _WRONG_SERVER and not self.should_reconnect():  # type: ignore[no-untyped-call]
                self.mark_for_reconnect()  # type: ignore[no-untyped-call]
                if self._directory:
                    self._directory.doubt()
            raise


class RoutedTlsConnection(RoutedConnection, redis.SSLConnection):
    """The certificate is checked against the host that the directory names."""

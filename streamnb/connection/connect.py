"""Open a client on the configured Redis: one server, a cluster, or the Sentinels' primary."""

import re
from collections.abc import Iterator
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry

from streamnb.connection.deadline import TimedUnixConnection
from streamnb.connection.embedded import EmbeddedConnection, socket_path
from streamnb.connection.errors import retry, server_name, translated_errors
from streamnb.connection.program import is_supported
from streamnb.connection.routing import Cluster, RoutedConnection, RoutedTlsConnection, Sentinels
from streamnb.connection.urls import RedisAddress, parse
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings, Unavailable

# A URL may change these, as in `redis://host?socket_timeout=60`.
_DEFAULTS = {"socket_connect_timeout": 5, "socket_timeout": 20, "socket_read_size": 256 * 1024}
# No URL changes these. Reply shapes depend on the first two, and redis-py's own retries
# would repeat a write.
_PINNED = {"protocol": 2, "decode_responses": False, "retry": Retry(NoBackoff(), 0)}
_OUR_CLASSES = {
    None: RoutedConnection,
    redis.SSLConnection: RoutedTlsConnection,
    redis.UnixDomainSocketConnection: TimedUnixConnection,
}
_MAX_CONNECTIONS = 10_000
_HUNG_UP = re.compile("(?i)reset by peer|closed by server|broken pipe|ssl")


def connect(config: Config, key: str | None = None) -> redis.Redis:
    """Return a thread-safe client with bytes replies, once the server has answered.

    On a cluster it serves the slot of `key`, by default the model's, wherever that moves.
    With no URL it uses the embedded server, and starts that whenever it is not running.
    """
    if config.redis_url:
        address = parse(config.redis_url)
    else:
        path = str(socket_path(config.data_dir))
        address = RedisAddress(
            {"connection_class": EmbeddedConnection, "path": path, "config": config}
        )
    return _connect(address, key or config.model)


def client_for(client: redis.Redis, key: str) -> redis.Redis:
    """Return a new client, not yet connected, for the node that holds another key."""
    return _copy(client, key=key) if "key" in client.get_connection_kwargs() else _copy(client)


def slot_of(client: redis.Redis, key: str) -> int:
    """Return a number that keys share if one script may touch them together."""
    return key_slot(key.encode()) if "key" in client.get_connection_kwargs() else 0


def primaries(client: redis.Redis) -> Iterator[redis.Redis]:
    """Yield a client for each server that holds data. Each is closed when the next is asked for."""
    cluster = client.get_connection_kwargs().get("directory")
    if not isinstance(cluster, Cluster):
        yield client
        return
    with translated_errors(client):
        nodes = sorted({primary for _, primary in cluster.ranges()})
    for host, port in nodes:
        with _copy(client, directory=None, host=host, port=port) as primary:
            yield primary


def scan_keys(client: redis.Redis, pattern: str) -> set[bytes]:
    """Return the matching keys of every primary. One that changes node meanwhile may be missed."""
    found: set[bytes] = set()
    for primary in primaries(client):
        with translated_errors(primary):
            found.update(primary.scan_iter(pattern, count=1000))
    return found


def hello(client: redis.Redis) -> dict[bytes, bytes]:
    """Return what a server says of itself. Unlike INFO, HELLO cannot be denied by an ACL."""
    reply = client.execute_command("HELLO", 2)  # type: ignore[no-untyped-call]
    return dict(zip(reply[::2], reply[1::2], strict=True))


def _connect(address: RedisAddress, key: str) -> redis.Redis:
    client = _client(address, key)
    try:
        mode = retry(lambda: _greet(client), 0)
    except BaseException as error:
        client.close()
        if type(error) is Unavailable and "host" in address.options and _HUNG_UP.search(str(error)):
            hint = "It may need TLS (rediss://), or a client certificate."
            raise Unavailable(f"{error} {hint}") from None
        raise
    if mode == b"standalone" or (mode == b"cluster" and address.nodes):
        return client
    client.close()
    # A plain URL may name one node of a cluster, which can tell us of the others.
    if mode == b"cluster" and "path" not in address.options:
        node = address.options.get("host", "localhost"), address.options.get("port", 6379)
        return _connect(address._replace(nodes=(node,)), key)
    raise InvalidSettings(
        f"Redis at {server_name(client)} is a Sentinel. Write redis+sentinel://host:port/name."
        if mode == b"sentinel"
        else f"Redis at {server_name(client)} is a cluster node. Write redis+cluster://host:port."
    )


def _client(address: RedisAddress, key: str) -> redis.Redis:
    options: dict[str, Any] = {**_DEFAULTS, **address.options, **_PINNED}
    most = options.pop("max_connections", _MAX_CONNECTIONS)
    kind = options.get("connection_class")
    route: dict[str, Any] = {"connection_class": _OUR_CLASSES.get(kind, kind)}
    if address.service:
        sentinels = Sentinels(address.nodes, options | address.sentinel_login, address.service)
        route["directory"] = sentinels
    elif address.nodes:
        route |= {"directory": Cluster(address.nodes, options), "key": key}
    return redis.Redis.from_pool(redis.ConnectionPool(max_connections=most, **options | route))


def _copy(client: redis.Redis, **changes: Any) -> redis.Redis:
    pool = client.connection_pool
    options = pool.connection_kwargs | changes
    return redis.Redis.from_pool(
        redis.ConnectionPool(pool.connection_class, pool.max_connections, **options)
    )


def _greet(client: redis.Redis) -> bytes:
    """Check the server's version, and return its mode."""
    with translated_errors(client):
        try:
            facts = hello(client)
        except redis.ResponseError as error:
            if "SELECT is not allowed" in str(error):
                raise InvalidSettings(
                    f"Redis at {server_name(client)} is a cluster, which has only database 0. "
                    "Leave the number out of the URL."
                ) from None
            if "unknown command" not in str(error):
                raise
            facts = {b"version": b"5 or older"}
    if not is_supported(version := facts[b"version"].decode()):
        raise InvalidSettings(
            f"Redis at {server_name(client)} is version {version}; streamnb needs 7.0 or later."
        )
    return facts[b"mode"]

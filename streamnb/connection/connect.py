"""Open a client on the configured Redis."""

import re
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from streamnb.connection.embedded import EmbeddedConnection, socket_path
from streamnb.connection.errors import server_name, translated_errors
from streamnb.connection.program import is_supported
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings

# A URL may change these, as in `redis://host?socket_timeout=60`.
_DEFAULTS = {
    "socket_connect_timeout": 5,
    "socket_timeout": 20,
    "socket_read_size": 256 * 1024,
    "max_connections": 10_000,
}
# Reply shapes depend on the first two. redis-py's own retries would repeat a write.
_PINNED = {"protocol": 2, "decode_responses": False, "retry": Retry(NoBackoff(), 0)}


def connect(config: Config) -> redis.Redis:
    """Return a thread-safe client with bytes replies, once the server has answered.

    With no URL it uses the embedded server, and starts that whenever it is not running.
    """
    if config.redis_url:
        address = _parse(config.redis_url)
    else:
        path = str(socket_path(config.data_dir))
        address = {"connection_class": EmbeddedConnection, "path": path, "config": config}
    options: dict[str, Any] = {**_DEFAULTS, **address, **_PINNED}
    client = redis.Redis.from_pool(redis.ConnectionPool(**options))
    try:
        _check_version(client)
    except BaseException:
        client.close()
        raise
    return client


def _parse(url: str) -> dict[str, Any]:
    try:
        address: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
        redis.ConnectionPool(**address).make_connection()  # Refuses unknown options.
        parts = urlsplit(url)
        # redis-py would take a mistyped database for 0, and part of a password for the host.
        path = ".+" if parts.scheme == "unix" else r"/?\d*/?"
        stray = parts.fragment + parts.query.partition("=")[0]
        if re.fullmatch(path, parts.path) and "@" not in stray:
            return address
    except (ValueError, TypeError, redis.RedisError):
        pass  # The library's message may quote the password.
    raise InvalidSettings(
        "The Redis URL is not valid. Write redis://[[user]:password@]host[:port][/number], "
        "rediss://... or unix:///path, and percent-encode '/', '?' and '#' in a password."
    )


def _check_version(client: redis.Redis) -> None:
    with translated_errors(client):
        try:
            # Unlike INFO, HELLO cannot be denied by an ACL.
            reply = client.execute_command("HELLO", 2)  # type: ignore[no-untyped-call]
            version = reply[reply.index(b"version") + 1].decode()
        except redis.ResponseError as error:
            if "unknown command" not in str(error):
                raise
            version = "5 or older"
    if not is_supported(version):
        raise InvalidSettings(
            f"Redis at {server_name(client)} is version {version}; streamnb needs 7.0 or later."
        )

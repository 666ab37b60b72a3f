"""Read a Redis URL. docs/redis.md lists the forms."""

import os
import re
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import redis
from redis.connection import parse_url

from streamnb.values.errors import InvalidSettings

Node = tuple[str, int]

_URL = re.compile(r"(?i)(rediss?)\+(cluster|sentinel)://([^/?#]*@)?([^/?#@]+)([^?#]*)(.*)")
_PORTS = {"cluster": 6379, "sentinel": 26379}
_FILES = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")


class RedisAddress(NamedTuple):
    """Where to find Redis.

    Attributes:
        options: For redis-py's connections to the servers that hold data.
        nodes: The cluster nodes or Sentinels to ask first; none for a single server.
        service: The Sentinels' name for the primary.
        sentinel_login: The Sentinels' own user and password.
    """

    options: dict[str, Any]
    nodes: tuple[Node, ...] = ()
    service: str | None = None
    sentinel_login: dict[str, str | None] = {}  # noqa: RUF012


def parse(url: str) -> RedisAddress:
    """Raise InvalidSettings, which never quotes the URL, unless it has one clear meaning."""
    try:
        address = _parse_several(match) if (match := _URL.fullmatch(url)) else _parse_one(url)
        redis.ConnectionPool(**address.options).make_connection()  # Refuses unknown options.
    except ValueError, TypeError, redis.RedisError:
        raise InvalidSettings(  # The library's message may quote the password.
            "The Redis URL is not valid. Write redis://[[user]:password@]host[:port][/number], "
            "unix:///path, redis+cluster://host:port,host:port or "
            "redis+sentinel://host:port,host:port/name, with rediss in place of redis for TLS. "
            "Percent-encode '/', '?' and '#' in a password."
        ) from None
    for name in _FILES:
        if name in address.options and not os.access(address.options[name], os.R_OK):
            raise InvalidSettings(f"Cannot read {address.options[name]}, the Redis URL's {name}.")
    return address


def _parse_one(url: str) -> RedisAddress:
    options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    parts = urlsplit(url)
    # redis-py would take a mistyped database for 0, and part of a password for the host.
    path = ".+" if parts.scheme == "unix" else r"/?\d*/?"
    stray = parts.fragment + parts.query.partition("=")[0]
    if not re.fullmatch(path, parts.path) or "@" in stray or "," in options.get("host", ""):
        raise ValueError
    return RedisAddress(options)


def _parse_several(match: re.Match[str]) -> RedisAddress:
    scheme, kind, login, hosts, path, query = match.groups("")
    kind, service = kind.lower(), None
    if kind == "sentinel":
        name, _, database = path[1:].partition("/")
        if not name or "@" in name:
            raise ValueError
        service, path = unquote(name), f"/{database}"
    servers = [
        _parse_one(f"{scheme}://{login}{host.strip()}{path}{query}").options
        for host in hosts.split(",")
    ]
    if not all("host" in each for each in servers) or (not service and servers[0].get("db")):
        raise ValueError
    nodes = tuple((each["host"], each.get("port", _PORTS[kind])) for each in servers)
    options = servers[0]
    if not service:
        return RedisAddress(options, nodes)
    own = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    return RedisAddress(options, nodes, service, own)

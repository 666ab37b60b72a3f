"""Turn redis-py's errors into one-line errors of ours, and retry those that may pass."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import redis

from streamnb.values.errors import StreamnbError, Unavailable

TOO_FEW_REPLICAS = "WAIT"
"""A code of our own, since Redis answers a WAIT that falls short with no error."""

# By the error code that Redis gives.
_TEMPORARY = {
    TOO_FEW_REPLICAS: "has too few replicas in step. Bring one back, or lower wait_replicas.",
    "LOADING": "is still loading its data. Try again shortly.",
    "OOM": "is out of memory. Raise its maxmemory, or free some.",
    "READONLY": "is a read-only replica. Use the primary's address.",
    "BUSY": "is busy with a long script. Try again shortly.",
    "MISCONF": "cannot write to its disk. Check its free space and its log.",
    "MASTERDOWN": "has lost its primary. Try again shortly.",
    "NOREPLICAS": "has too few replicas to accept writes. Try again shortly.",
    "CLUSTERDOWN": "is part of a cluster that is down. Try again shortly.",
    "UNBLOCKED": "interrupted a blocking read. Try again.",
}
_MOVING = "is moving the data to another node. If that lasts, run `redis-cli --cluster check`."
_MOVING_SECONDS = 10


class Moving(Unavailable):
    """The keys are on another cluster node, or on their way there."""


class AccessDenied(StreamnbError):
    """A login, a certificate or a command was refused. No message is to blame."""


def server_name(client: redis.Redis) -> str:
    """Return the server's address, without any password."""
    options = client.get_connection_kwargs()
    if directory := options.get("directory"):
        return str(directory.name)
    return options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"


@contextmanager
def translated_errors(client: redis.Redis) -> Iterator[None]:
    """Raise Unavailable for a Redis error that may pass, and StreamnbError for any other."""
    try:
        yield
    except redis.RedisError as error:
        kind, problem = _diagnose(error)
        raise kind(f"Redis at {server_name(client)} {problem}") from None


def _diagnose(error: redis.RedisError) -> tuple[type[StreamnbError], str]:
    # A pipeline's error quotes the command, and an unknown command's its arguments: maybe mail.
    text = str(error).rpartition("caused error: ")[2].partition(", with args")[0]
    text = " ".join(text.split())[:300].rstrip(".")
    code = error.status_code or text.partition(" ")[0]
    if code in ("MOVED", "ASK", "TRYAGAIN") or "non local key" in text:
        return Moving, _MOVING
    if code in _TEMPORARY:
        return Unavailable, _TEMPORARY[code]
    if isinstance(error, redis.AuthenticationError | redis.AuthenticationWrongNumberOfArgsError):
        return AccessDenied, "refused the login. Check the user and password in the Redis URL."
    if code == "NOPERM" or "ACL failure" in text or "user executing the script" in text:
        return AccessDenied, f"denied access: {text}. Allow it in this user's ACL."
    if "CERTIFICATE_VERIFY_FAILED" in text:
        cure = "Use the host name on it, and give its authority in the URL: ?ssl_ca_certs=FILE"
        return AccessDenied, f"has a certificate that cannot be trusted ({text}). {cure}."
    if isinstance(error, redis.ConnectionError | redis.TimeoutError):
        return Unavailable, f"cannot be reached ({text}). Check that it is running."
    if isinstance(error, redis.InvalidResponse):
        return StreamnbError, "does not answer like Redis. Check the address."
    return StreamnbError, f"refused a command: {text}."


def retry[T](
    operation: Callable[[], T], seconds: float, moving_seconds: float = _MOVING_SECONDS
) -> T:
    """Repeat an idempotent operation while it raises Unavailable, for at most `seconds`.

    A slot's move is routine and soon over, so it is given at least `moving_seconds`.
    """
    started = time.monotonic()
    pause = 0.02
    while True:
        try:
            return operation()
        except Unavailable as error:
            patience = max(seconds, moving_seconds) if isinstance(error, Moving) else seconds
            left = started + patience - time.monotonic()
            if left <= 0:
                raise
        time.sleep(min(pause, left))
        pause = min(2 * pause, 0.5)


def ask_redis[T](client: redis.Redis, commands: Callable[[], T], seconds: float | None = None) -> T:
    """Run idempotent commands on a client, with errors translated.

    By default, wait only for a slot to move. With `seconds`, wait that long for any error to pass.
    """
    translated = translated_errors(client)(commands)
    return retry(translated, 0) if seconds is None else retry(translated, seconds, seconds)

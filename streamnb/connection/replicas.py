"""Wait for replicas before a write is acknowledged."""

from typing import Any

import redis

from streamnb.connection.errors import TOO_FEW_REPLICAS

_WAIT_MILLISECONDS = 1500


def await_replicas(connection: Any, key: str, wanted: int) -> None:
    """Raise a Redis error unless that many replicas have all that the server has now.

    WAIT covers only what came before its connection's last write. A repeat may have written
    nothing and yet rest on a write that no replica has, so this sets a short-lived `key` first.
    """
    try:
        commands = [("SET", key, "", "PX", 1), ("WAIT", wanted, _WAIT_MILLISECONDS)]
        connection.send_packed_command(connection.pack_commands(commands))
        connection.read_response()
        confirmed = connection.read_response()
    except BaseException:
        connection.disconnect()  # A reply may be left unread.
        raise
    if confirmed < wanted:
        connection.disconnect()  # This may be a primary that has been replaced.
        raise redis.ResponseError("", status_code=TOO_FEW_REPLICAS)

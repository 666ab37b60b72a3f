"""Wait for replicas before a write is acknowledged."""

import redis

from streamnb.connection.errors import server_name
from streamnb.values.errors import Unavailable

WAIT_MILLISECONDS = 1500  # Within a writer's lease.


def check_replicas(client: redis.Redis, confirmed: int, wanted: int) -> None:
    """Raise Unavailable unless WAIT's answer is enough."""
    if confirmed < wanted:
        raise Unavailable(
            f"Redis at {server_name(client)} has {confirmed} of the {wanted} replicas that must "
            "confirm a write. Bring one back, or lower wait_replicas."
        )

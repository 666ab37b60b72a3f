"""Back-pressure, which every broker's sender applies alike."""

import time
from collections.abc import Callable

from streamnb.values.errors import QueueFull


def wait_while_full(
    position: Callable[[], object | None], seconds: float, queue: str, limits: str
) -> None:
    """Wait for as long as a full queue keeps moving. Raise QueueFull if it stands for `seconds`.

    `position` gives None once there is room, and until then a value that changes as it drains.
    """
    last, moved = None, time.monotonic()
    while (now := position()) is not None:
        still = time.monotonic() - moved
        if now != last:
            last, moved = now, time.monotonic()
        elif still >= seconds:
            raise QueueFull(
                f"The {queue} is full and has not moved for {seconds:g} s. "
                f"Start a worker (`streamnb work`), or raise {limits}."
            )
        time.sleep(min(0.002 + still / 4, 0.1))

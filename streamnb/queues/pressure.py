"""Back-pressure, which every broker's sender applies alike."""

import time
from collections.abc import Callable


def wait_while_full(position: Callable[[], object | None], seconds: float) -> bool:
    """Wait for as long as a full queue keeps moving. Return False if it stood for `seconds`.

    `position` gives None once there is room, and until then a value that changes as it drains.
    """
    last, moved = None, time.monotonic()
    while (now := position()) is not None:
        still = time.monotonic() - moved
        if now != last:
            last, moved = now, time.monotonic()
        elif still >= seconds:
            return False
        time.sleep(min(0.002 + still / 4, 0.1))
    return True

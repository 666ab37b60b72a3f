"""File locks, which the kernel frees however their holder dies."""

import fcntl
from typing import IO


def try_lock(file: IO[bytes]) -> bool:
    """Take the exclusive lock if it is free. Closing the file lets it go."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

"""A program that runs the embedded server until nobody uses it.

    keeper.py FOLDER LOCK_DESCRIPTOR LINGER_SECONDS COMMAND...

It stays small by importing nothing of streamnb. See embedded.py for the locks.
"""

import fcntl
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_POLL_SECONDS = 0.25
_STOP_SECONDS = 60


def keep(folder: str, server_lock: int, linger: float, command: list[str]) -> None:
    """Run the server until it exits, its folder goes, or it has been unused for `linger`."""
    users_path = os.path.join(folder, "users.lock")
    users = os.open(users_path, os.O_RDONLY)
    # The server holds the lock too, so that killing the keeper cannot let a second one start.
    server = subprocess.Popen(command, cwd=folder, pass_fds=[server_lock])
    signal.signal(signal.SIGTERM, lambda *_: server.terminate())
    last_used, last_visit = time.monotonic(), 0
    while not _exits(server, _POLL_SECONDS) and _still_there(users, users_path):
        try:
            fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            last_used = time.monotonic()
            continue
        if (visit := os.fstat(users).st_mtime_ns) != last_visit:
            last_used, last_visit = time.monotonic(), visit
        if time.monotonic() - last_used >= linger:
            break  # With the lock held: a newcomer waits for our exit, then starts afresh.
        fcntl.flock(users, fcntl.LOCK_UN)
    server.terminate()
    if not _exits(server, _STOP_SECONDS):
        server.kill()


def _exits(server: subprocess.Popen[bytes], seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        server.wait(seconds)
    return server.returncode is not None


def _still_there(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except OSError:
        return False


if __name__ == "__main__":
    # Forking leaves the starter no child to reap, and takes us out of its process tree.
    if os.fork() == 0:
        keep(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), sys.argv[4:])

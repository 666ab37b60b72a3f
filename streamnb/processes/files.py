"""Files that appear whole or not at all, files for children to inherit, and file locks."""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from streamnb.processes.signals import deferring_signals


@contextmanager
def atomic_file(path: Path, mode: int) -> Iterator[IO[bytes]]:
    """Give a seekable file that replaces `path` if the block ends well. The umask limits `mode`.

    Until then it has no name, so even SIGKILL leaves nothing.
    """
    with _unnamed_file(path.parent, mode) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
        if not _link(file, path):
            _replace(file, path, mode)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # Or a power cut could take the name away again.
    finally:
        os.close(folder)


def memory_file(name: str) -> int:
    """Return the descriptor of a new file that is only for other processes to inherit."""
    if hasattr(os, "memfd_create"):  # Needs no folder to write in, and never waits for a disk.
        return os.memfd_create(name)
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def try_lock(file: IO[bytes]) -> bool:
    """Take the exclusive lock if it is free. Closing the file, or dying, lets it go."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _unnamed_file(folder: Path, mode: int) -> IO[bytes]:
    with suppress(AttributeError, OSError):  # Only Linux has it, and not on every file system.
        return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, mode), "w+b")
    with deferring_signals():  # This one has a name for an instant.
        return tempfile.TemporaryFile(dir=folder)


def _link(file: IO[bytes], path: Path) -> bool:
    """Give the file a name, unless that is taken or the system cannot."""
    try:
        # Python follows the link only if given a descriptor, which an absolute path then ignores.
        os.link(f"/proc/self/fd/{file.fileno()}", path, src_dir_fd=file.fileno())
    except OSError:
        return False
    return True


def _replace(file: IO[bytes], path: Path, mode: int) -> None:
    """Only a rename replaces a file at one instant, and that needs a name to start from."""
    temporary = path.with_name(f".{path.name[:50]}.{secrets.token_hex(8)}.tmp")
    with deferring_signals():
        try:
            if not _link(file, temporary):
                _copy(file, temporary, mode)
            os.replace(temporary, path)
        finally:
            temporary.unlink(missing_ok=True)


def _copy(file: IO[bytes], path: Path, mode: int) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as copy:
        file.seek(0)
        shutil.copyfileobj(file, copy)
        copy.flush()
        os.fsync(copy.fileno())

"""Input as a stream of blocks of bytes, from files and from pipes."""

import os
import select
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from streamnb.readers.problems import TOO_LARGE
from streamnb.values import limits
from streamnb.values.errors import InvalidDocument

Blocks = Iterator[bytes]
OnPause = Callable[[], bool | None]
"""If it returns True, it is called again while the pause lasts."""

BLOCK_BYTES = 64 * 1024
PAUSE_SECONDS = 0.05


@dataclass(slots=True)
class Progress:
    """How far a PATH has been read, in a file's bytes or a folder's files. A pipe has no total."""

    done: int = 0
    total: int | None = None

    @property
    def fraction(self) -> float:
        return min(self.done / self.total, 1) if self.total else 0

    def blocks(self, descriptor: int, size: int) -> Blocks:
        """Yield a file of this size, counting as it goes."""
        self.total = size
        # An index is small but long in the reading, so take it in steps that a bar can show.
        step = min(BLOCK_BYTES, max(8192, size // 100))
        while block := os.read(descriptor, step):
            self.done += len(block)
            yield block


def pipe_blocks(descriptor: int, on_pause: OnPause | None) -> Blocks:
    """Yield what arrives on a pipe, calling `on_pause` when the writer is slower than we are."""
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    last_pause = time.monotonic()
    while True:
        # Counted from the last pause, so that a steady trickle has pauses too.
        patience = max(0, last_pause + PAUSE_SECONDS - time.monotonic())
        if on_pause and not poller.poll(patience * 1000):
            while on_pause() and not poller.poll(PAUSE_SECONDS * 1000):
                pass
            last_pause = time.monotonic()
        # The writer may have made the pipe non-blocking.
        poller.poll()
        if not (block := os.read(descriptor, BLOCK_BYTES)):
            return
        yield block


def join(blocks: Blocks) -> bytes:
    """Return all the bytes of one document, giving up as soon as they pass the limit."""
    parts, size = [], 0
    for block in blocks:
        size += len(block)
        if size > limits.MAX_DOCUMENT_BYTES:
            raise InvalidDocument(TOO_LARGE)
        parts.append(block)
    return b"".join(parts)


@contextmanager
def seekable(source: str | Blocks) -> Iterator[IO[bytes]]:
    """Open a file on disk by its path, or copy any other to a temporary one."""
    with open(source, "rb") if isinstance(source, str) else tempfile.TemporaryFile() as file:
        if not isinstance(source, str):
            file.writelines(source)
            file.seek(0)
        yield file

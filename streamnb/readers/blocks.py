"""Input as a stream of blocks of bytes: from files, from pipes and through decompression."""

import bz2
import gzip
import io
import lzma
import os
import re
import select
import time
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from typing import Any

import lz4.frame

from streamnb.readers import dovecot_lz4
from streamnb.readers.problems import TOO_LARGE
from streamnb.values import limits
from streamnb.values.errors import InvalidDocument

Blocks = Iterator[bytes]

BLOCK_BYTES = 64 * 1024
# Mail and text shrink by 3 to 20 times, and a compression bomb by 1,000 or more.
MAX_EXPANSION = 200
_ALWAYS_UNPACKED = 16 * 1024 * 1024
PAUSE_SECONDS = 0.05

COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<lz4>\x04\x22\x4d\x18)|(?P<dovecot_lz4>%b)" % re.escape(dovecot_lz4.MAGIC)
)
_OPENERS: dict[str | None, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": zstd.open,
    "lz4": lz4.frame.open,
    "dovecot_lz4": dovecot_lz4.DovecotLZ4File,
}
# The lz4 package reports damage as RuntimeError.
_DAMAGE = (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError)


class Expansion:
    """Refuses a file that unpacks to far more than was read, through however many layers."""

    def __init__(self) -> None:
        self.packed = 0
        self._unpacked = 0

    def count_packed(self, blocks: Blocks) -> Blocks:
        for block in blocks:
            self.packed += len(block)
            yield block

    def count_unpacked(self, read: Callable[[int], bytes]) -> Blocks:
        while block := read(BLOCK_BYTES):
            self._unpacked += len(block)
            if self._unpacked > _ALWAYS_UNPACKED + MAX_EXPANSION * self.packed:
                raise InvalidDocument(
                    f"Unpacks to over {MAX_EXPANSION} times its size, like a compression bomb. "
                    "If you trust it, unpack it first."
                )
            yield block


def pipe_blocks(descriptor: int, on_pause: Callable[[], None] | None) -> Blocks:
    """Yield what arrives on a pipe, calling `on_pause` when the writer is slower than we are."""
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    last_pause = time.monotonic()
    while True:
        # Counted from the last pause, so that a steady trickle has pauses too.
        patience = max(0, last_pause + PAUSE_SECONDS - time.monotonic())
        if on_pause and not poller.poll(patience * 1000):
            on_pause()
            last_pause = time.monotonic()
        # The writer may have made the pipe non-blocking.
        poller.poll()
        if not (block := os.read(descriptor, BLOCK_BYTES)):
            return
        yield block


def decompress(method: str | None, blocks: Blocks, expansion: Expansion) -> Blocks:
    """Undo the compression that a group of COMPRESSED names."""
    try:
        with _OPENERS[method](_BlockFile(blocks)) as file:
            yield from expansion.count_unpacked(file.read1)
    except _DAMAGE as error:
        raise InvalidDocument(f"The {method} data is damaged or cut short ({error}).") from None


def join(blocks: Blocks) -> bytes:
    """Return all the bytes of one document, giving up as soon as they pass the limit."""
    parts, size = [], 0
    for block in blocks:
        size += len(block)
        if size > limits.MAX_DOCUMENT_BYTES:
            raise InvalidDocument(TOO_LARGE)
        parts.append(block)
    return b"".join(parts)


class _BlockFile(io.RawIOBase):
    """Blocks as the file object that decompressors want."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._block = io.BytesIO()

    def read(self, size: int = -1) -> bytes:
        data = self._block.read(size)
        while len(data) < size and (block := next(self._blocks, b"")):
            self._block = io.BytesIO(block)
            data += self._block.read(size - len(data))
        return data

"""Decompression, with a guard against files that unpack to far more than was read."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from compression import zstd
from typing import IO, Any

import lz4.block
import lz4.frame

from streamnb.readers.blocks import BLOCK_BYTES, Blocks
from streamnb.values.errors import InvalidDocument

# Mail and text shrink by 3 to 20 times, and a compression bomb by 1,000 or more.
MAX_EXPANSION = 200
_ALWAYS_UNPACKED = 16 * 1024 * 1024
# Dovecot writes 64 KiB at a time, and reads no more than this.
_MAX_CHUNK_BYTES = 1024 * 1024

_DOVECOT_LZ4 = b"Dovecot-LZ4\r*\x9b\xc5"
COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<lz4>\x04\x22\x4d\x18)|(?P<dovecot_lz4>%b)" % re.escape(_DOVECOT_LZ4)
)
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


def decompress(method: str | None, blocks: Blocks, expansion: Expansion) -> Blocks:
    """Undo the compression that a group of COMPRESSED names."""
    try:
        with _OPENERS[method](_BlockFile(blocks)) as file:
            yield from expansion.count_unpacked(file.read1)
    except _DAMAGE as error:
        raise InvalidDocument(f"The {method} data is damaged or cut short ({error}).") from None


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


class _DovecotLZ4File(io.BufferedIOBase):
    """Dovecot's own framing of LZ4, which no other program reads.

    After the signature comes the most that a chunk unpacks to, then each chunk after its length.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._chunk_bytes = _chunk_size(file.read(len(_DOVECOT_LZ4) + 4)[len(_DOVECOT_LZ4) :])

    def read1(self, size: int = -1, /) -> bytes:
        """Return the next chunk, whatever its size."""
        if not (prefix := self._file.read(4)):
            return b""
        length = _chunk_size(prefix)
        if len(packed := self._file.read(length)) < length:
            raise EOFError("it ends inside a chunk")
        try:
            return bytes(lz4.block.decompress(packed, uncompressed_size=self._chunk_bytes))
        except lz4.block.LZ4BlockError:
            raise OSError("a chunk is invalid") from None


def _chunk_size(data: bytes) -> int:
    if len(data) < 4 or not 0 < (size := int.from_bytes(data, "big")) <= _MAX_CHUNK_BYTES:
        raise OSError("a chunk has no valid size")
    return size


_OPENERS: dict[str | None, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": zstd.open,
    "lz4": lz4.frame.open,
    "dovecot_lz4": _DovecotLZ4File,
}

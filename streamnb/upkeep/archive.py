"""The export file. docs/operations.md describes its format."""

import hashlib
import io
from collections.abc import Callable, Sequence
from typing import IO

import msgpack
import msgspec
from lz4.block import LZ4BlockError

from streamnb.store.packing import compress, decompress
from streamnb.store.state import FORMAT, ModelState, parse_state
from streamnb.values.errors import IncompatibleFormat, InvalidDocument

MAGIC: bytes = msgpack.packb("streamnb model")
_STATE = "model"
_CHECKSUM_BYTES = len(msgpack.packb(hashlib.sha256().digest()))
_BLOCK_BYTES = 1024 * 1024
_Fields = tuple[list[bytes], list[bytes | None]]


class ArchiveWriter:
    """A `Sink` that writes to a seekable file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def start(self) -> None:
        self._file.seek(0)
        self._file.truncate()
        self._checksum = hashlib.sha256()
        self._write(MAGIC + msgpack.packb(FORMAT))

    def add(self, name: str, fields: Sequence[bytes], values: Sequence[bytes | None]) -> None:
        self._write(msgpack.packb([name, *compress([[fields, values]])]))

    def finish(self, state: ModelState) -> None:
        fields = state.to_fields()
        values = [each if isinstance(each, bytes) else b"%d" % each for each in fields.values()]
        self.add(_STATE, [name.encode() for name in fields], values)
        self._file.write(msgpack.packb(self._checksum.digest()))
        self._file.flush()

    def _write(self, data: bytes) -> None:
        self._checksum.update(data)
        self._file.write(data)


def verify(file: IO[bytes], name: str) -> None:
    """Raise unless a seekable file is a whole export, in a format that we read."""
    left = file.seek(0, io.SEEK_END) - _CHECKSUM_BYTES
    file.seek(0)
    if file.read(len(MAGIC)) != MAGIC:
        raise InvalidDocument(
            f"Cannot import {name}: `streamnb export` did not make it. If it is packed, unpack it."
        )
    # msgpack writes a number below 128 as that one byte. Any other is damage, found below.
    if (version := file.read(1)) and FORMAT < version[0] < 128:
        raise IncompatibleFormat(
            f"Cannot import {name}: it has format {version[0]}, and this streamnb reads formats "
            f"up to {FORMAT}. Upgrade streamnb."
        )
    file.seek(0)
    checksum = hashlib.sha256()
    while left > 0 and (block := file.read(min(left, _BLOCK_BYTES))):
        checksum.update(block)
        left -= len(block)
    if file.read() != msgpack.packb(checksum.digest()):
        raise _damaged(name)


def read_archive(
    file: IO[bytes], name: str, add: Callable[[str, dict[bytes, bytes | None]], None]
) -> ModelState:
    """Hand on a verified file's records in order, and return its state."""
    file.seek(len(MAGIC) + 1)  # Past the format's number.
    # 0 lifts msgpack's limit of 100 MiB, which one document's features may pass.
    records = msgpack.Unpacker(file, max_buffer_size=0)
    while True:
        try:
            hash_name, packed = msgspec.convert(records.unpack(), tuple[str, bytes])
            found = msgspec.convert(decompress([packed])[0], _Fields, builtin_types=[bytes])
            fields = dict(zip(*found, strict=True))
        except ValueError, msgspec.ValidationError, msgpack.OutOfData, LZ4BlockError:
            raise _damaged(name) from None
        if hash_name != _STATE:
            add(hash_name, fields)
        elif state := parse_state({field: value or b"" for field, value in fields.items()}):
            return state


def _damaged(name: str) -> InvalidDocument:
    return InvalidDocument(f"Cannot import {name}: it is damaged or cut short. Copy it again.")

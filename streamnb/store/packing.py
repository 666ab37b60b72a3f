"""The compressed msgpack form of journal entries and retained features."""

from collections.abc import Sequence
from typing import Any

import msgpack
import zstandard


def compress(values: Sequence[Any]) -> list[bytes]:
    compressor = zstandard.ZstdCompressor(level=1)
    return [compressor.compress(msgpack.packb(value)) for value in values]


def decompress(blobs: Sequence[bytes]) -> list[Any]:
    decompressor = zstandard.ZstdDecompressor()
    return [msgpack.unpackb(decompressor.decompress(blob)) for blob in blobs]

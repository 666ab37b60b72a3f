"""The msgpack form of journal entries, retained features and reports, compressed if long.

Beside zstd's fastest levels, LZ4 takes half the time for an eighth more bytes.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgpack
from lz4 import block

# Compressing a short value costs more time than it could save in space.
_SHORTEST_COMPRESSED = 1024
_COMPRESSED = b"\xc1"  # The one byte that never starts a msgpack value.


def compress(values: Iterable[Any]) -> list[bytes]:
    return [
        _COMPRESSED + block.compress(each) if len(each) >= _SHORTEST_COMPRESSED else each
        for each in map(msgpack.Packer().pack, values)
    ]


def decompress(blobs: Sequence[bytes]) -> list[Any]:
    return [
        msgpack.unpackb(block.decompress(each[1:]) if each.startswith(_COMPRESSED) else each)
        for each in blobs
    ]

"""The msgpack form of journal entries, retained features and reports, compressed if long."""

from collections.abc import Sequence
from typing import Any

import msgpack
import zstandard

# Starting a frame costs more time than a short value could save in space.
_SHORTEST_COMPRESSED = 1024


def compress(values: Sequence[Any]) -> list[bytes]:
    """Pack each value. Only a bare number could be mistaken for a frame, and none is one."""
    # The first positive level takes half as long again, to save a fifth.
    squeeze = zstandard.ZstdCompressor(level=-1).compress
    packed = map(msgpack.Packer().pack, values)
    return [squeeze(each) if len(each) >= _SHORTEST_COMPRESSED else each for each in packed]


def decompress(blobs: Sequence[bytes]) -> list[Any]:
    expand = zstandard.ZstdDecompressor().decompress
    packed = (expand(each) if each.startswith(zstandard.FRAME_HEADER) else each for each in blobs)
    return list(map(msgpack.unpackb, packed))

"""The buffers that the kernels read pieces from and write features to. Each thread has its own."""

import struct
import threading
from collections.abc import Callable, Sequence
from copy import replace
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.arrays.machine import PADDING
from streamnb.arrays.records import Record
from streamnb.features import html
from streamnb.features.buffer import FeatureBuffer, new_buffer
from streamnb.features.domains import Hosts, new_hosts
from streamnb.features.folding import FoldBuffer, new_fold_buffer
from streamnb.features.tokenizer import Line, new_line

# Enough for a batch. The system gives a buffer memory only as it is used.
_SOURCE_BYTES, _FEATURE_BYTES, _PIECES = 2 * 1024 * 1024, 16 * 1024 * 1024, 128 * 1024


class Workspace(Record):
    """Piece p is source[piece_bounds[p]:piece_bounds[p + 1]], and is of kinds[p].

    Document d has the pieces from first_pieces[d] to the next, and gets the buffer's segments from
    first_segments[d] to the next.
    """

    source: Array
    piece_bounds: Array
    kinds: Array
    first_pieces: Array
    first_segments: Array
    buffer: FeatureBuffer
    line: Line
    folding: FoldBuffer
    page: html.Page
    hosts: Hosts

    def __post_init__(self) -> None:
        super().__post_init__()
        # Python writes to these several times as fast as to the arrays.
        views = self.source.data, self.piece_bounds.data, self.kinds.data, self.first_pieces.data
        vars(self)["_views"] = views

    def load(self, kinds: Sequence[int], contents: list[bytes], bounds: Sequence[int]) -> Workspace:
        """Take some documents' pieces. Return this workspace, or a larger one that has them."""
        source, piece_bounds, kinds_view, first_pieces = vars(self)["_views"]
        joined, pieces = b"".join(contents), len(contents)
        if len(joined) + PADDING > len(source) or max(pieces, len(bounds)) >= len(kinds_view):
            larger = replace(self, **_for_pieces(len(joined), max(pieces, len(bounds))))
            return larger.load(kinds, contents, bounds)
        source[: len(joined)] = joined
        _numbers(pieces)(piece_bounds, 8, *accumulate(map(len, contents)))
        _numbers(pieces)(kinds_view, 0, *kinds)
        _numbers(len(bounds))(first_pieces, 0, *bounds)
        return self

    def load_one(self, kind: int, content: bytes) -> Workspace:
        """The same for one document of one piece, in a fifth of the time."""
        source, piece_bounds, kinds, first_pieces = vars(self)["_views"]
        if (size := len(content)) > _SOURCE_BYTES:
            return self.load([kind], [content], [0, 1])
        source[:size], piece_bounds[1], kinds[0], first_pieces[1] = content, size, kind, 1
        return self

    def with_larger_buffer(self) -> Workspace:
        return replace(self, buffer=new_buffer(max(2 * len(self.buffer.data), len(self.source))))


def _for_pieces(size: int, pieces: int) -> dict[str, Any]:
    names = "piece_bounds", "kinds", "first_pieces", "first_segments"
    numbers = {name: np.zeros(pieces + 1, np.int64) for name in names}
    return numbers | {"source": np.empty(size + PADDING, np.uint8)}


@lru_cache(64)
def _numbers(count: int) -> Callable[..., None]:
    return struct.Struct(f"{count}q").pack_into


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.workspace = cache(_new_workspace)


def _new_workspace(with_suffixes: bool) -> Workspace:
    folding = new_fold_buffer()
    return Workspace(
        **_for_pieces(_SOURCE_BYTES, _PIECES),
        buffer=new_buffer(_FEATURE_BYTES),
        line=new_line(),
        folding=folding,
        page=html.new_page(),
        hosts=new_hosts(folding.characters, with_suffixes),
    )


this_thread = _PerThread()
"""Its `workspace(with_suffixes)` holds what was last written until the thread writes again."""


def visible_text(page: bytes) -> bytes:
    return html.visible_text(page, this_thread.workspace(False).page)

"""Read a model from the mirror when that is warm, and directly until then."""

import math
import time
from collections.abc import Callable

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.store.cells import Cells
from streamnb.store.commands import pack
from streamnb.store.direct import read_directly
from streamnb.store.head import Head, parse_head
from streamnb.store.interface import Fetched, Wanted
from streamnb.store.keys import Keys, word_columns
from streamnb.store.mirror import SCAN_STEP, Mirror
from streamnb.store.wire import Wire, as_dict

# Each cell that we are about to read directly pays for loading this many into the mirror. So a
# one-off command never waits for a large model, and a busy process soon stops asking Redis.
_LOADED_PER_READ = 4

Lender = Callable[[Head, Words], Counts | None]
"""Gives some words' counts under a head, from a mirror that is not the reader's own, if it can."""


class Reader:
    def __init__(self, wire: Wire, keys: Keys, mirror: bool, lender: Lender | None = None) -> None:
        self._wire, self._keys, self._lender = wire, keys, lender
        self._mirror = Mirror(wire, keys) if mirror else None
        self._last_head: Head | None = None

    def head(self) -> Head | None:
        if self._mirror:
            self._mirror.update()
            self._last_head = self._mirror.head
        else:
            (fields,) = self._wire.send([pack("HGETALL", self._keys.model)])
            self._last_head = parse_head(as_dict(fields))
        return self._last_head

    def read(self, words: Words, max_age: float) -> tuple[Head, Counts] | None:
        if mirror := self._mirror:
            is_stale = time.monotonic() - mirror.updated_at >= max_age
            if is_stale or not (mirror.head and mirror.is_warm):
                columns = len(word_columns(mirror.head)) if mirror.head else 1
                mirror.update(_LOADED_PER_READ * columns * len(words.hashes))
            head = self._last_head = mirror.head
            if mirror.is_warm:
                return (head, mirror.table.counts(head, words.hashes)) if head else None
        elif self._lender:
            head = self._last_head if max_age == math.inf else self.head()
            if head and (counts := self._lender(head, words)):
                return head, counts
        found = read_directly(self._wire, self._keys, self._last_head or self.head(), words)
        self._last_head = found[0] if found else None
        return found

    def fetch(self, head: Head, wanted: Wanted) -> Fetched:
        asked = {name: fields for name, fields in wanted.items() if fields}
        commands = [pack("HMGET", self._keys.hash(head, name), *asked[name]) for name in asked]
        found = dict(zip(asked, self._wire.send(commands) if commands else (), strict=True))
        return {name: found.get(name, []) for name in wanted}

    def warm_up(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self._mirror:
            self._mirror.update(SCAN_STEP)
            if self._mirror.is_warm or time.monotonic() >= deadline:
                return self._mirror.is_warm
        return True

    def note_commit(self, before: Head, after: Head, cells: Cells) -> None:
        self._last_head = after
        if self._mirror:
            self._mirror.apply(before, after, cells)

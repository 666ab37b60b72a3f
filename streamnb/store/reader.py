"""Read a model from the mirror when that is warm, and directly until then."""

import math
import time
from collections.abc import Callable
from typing import Any

from streamnb.arrays.bags import Words
from streamnb.arrays.jit import Array
from streamnb.connection.limits import spans
from streamnb.store.commands import pack
from streamnb.store.direct import read_directly
from streamnb.store.interface import Fetched, View, Wanted
from streamnb.store.keys import Keys, word_counters
from streamnb.store.mirror import SCAN_STEP, Mirror
from streamnb.store.state import ModelState, is_current, parse_state
from streamnb.store.table import Gather
from streamnb.store.updates import WordUpdates
from streamnb.store.wire import Wire, as_dict

# Each cell that we are about to read directly pays for loading this many into the mirror. So a
# one-off command never waits for a large model, and a busy process soon stops asking Redis.
_LOADED_PER_READ = 4
# Where many models are open, most are seldom used. So each must read this many words directly
# before it gets a mirror, and a round trip for a verdict is worth some.
_WORDS_TO_EARN_A_MIRROR, _WORDS_PER_ROUND_TRIP = 4000, 1000

SharedMirror = Callable[[ModelState, Words, Gather[Any]], Any]
"""Gives some words' counts under a state, from a mirror that is not the reader's own, if it can."""


class RedisReader:
    def __init__(
        self,
        wire: Wire,
        keys: Keys,
        mirror: bool,
        shared_mirror: SharedMirror | None = None,
        is_one_of_many: bool = False,
    ) -> None:
        self._wire, self._keys, self._shared_mirror = wire, keys, shared_mirror
        self.mirror = Mirror(wire, keys) if mirror and not is_one_of_many else None
        self._words_until_mirror = _WORDS_TO_EARN_A_MIRROR if mirror else math.inf
        self._last_state: ModelState | None = None
        self._is_one_of_many = is_one_of_many

    def state(self, probed: object = None) -> ModelState | None:
        """Return the latest state. A reply to `probe_command` may save asking for it."""
        if self.mirror:
            if not self.mirror.is_confirmed_by(probed):
                self.mirror.update()
            self._last_state = self.mirror.state
        elif not is_current(self._last_state, probed):
            (fields,) = self._wire.send([pack("HGETALL", self._keys.model)])
            self._last_state = parse_state(as_dict(fields), self._last_state)
        return self._last_state

    def mirrored(self, max_age: float) -> View | None:
        if not ((mirror := self.mirror) and mirror.is_warm):
            return None
        if time.monotonic() - mirror.updated_at >= max_age:
            mirror.update()
            self._last_state = mirror.state
            if not mirror.is_warm:
                return None
        return (mirror.state, mirror.table) if mirror.state else None

    def read(self, words: Words, max_age: float) -> View | None:
        if found := self.mirrored(max_age):
            return found
        if mirror := self.mirror or self._earn_mirror(words, max_age):
            counters = len(word_counters(mirror.state)) if mirror.state else 1
            load = _LOADED_PER_READ * counters * len(words.hashes)
            # A small model loads in the time of a few direct reads.
            is_small = mirror.state and mirror.state.vocabulary <= SCAN_STEP
            mirror.update(max(load, 2 * SCAN_STEP) if is_small else load)
            self._last_state = mirror.state
            if mirror.is_warm:
                if is_small and self._is_one_of_many:
                    mirror.table.trim()
                return (mirror.state, mirror.table) if mirror.state else None
        found = read_directly(self._wire, self._keys, self._last_state or self.state(), words)
        self._last_state = found[0] if found else None
        return found

    def gathered[T](self, words: Words, gather: Gather[T]) -> tuple[ModelState, T] | None:
        """Return some words' counts under the state that was last seen, or a later one."""
        state = self._last_state
        if state and self._shared_mirror and (counts := self._shared_mirror(state, words, gather)):
            return state, counts
        found = self.read(words, math.inf)
        return (found[0], gather(found[1], found[0], words.hashes)) if found else None

    def fetch(self, state: ModelState, wanted: Wanted) -> Fetched:
        asked = [(name, each[span]) for name, each in wanted.items() for span in spans(len(each))]
        commands = [pack("HMGET", self._keys.hash(state, name), *some) for name, some in asked]
        replies = self._wire.send(commands) if commands else []
        found: dict[str, list[bytes | None]] = {name: [] for name in wanted}
        for (name, _), values in zip(asked, replies, strict=True):
            found[name] += values
        return found

    def warm_up(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        if self._words_until_mirror < math.inf:
            self.mirror = self.mirror or Mirror(self._wire, self._keys)
        while self.mirror:
            self.mirror.update(SCAN_STEP)
            if self.mirror.is_warm or time.monotonic() >= deadline:
                return self.mirror.is_warm
        return True

    def forget(self) -> None:
        """Make the next read ask Redis, however old a view it would accept."""
        self._last_state = None
        self.mirror = self.mirror and Mirror(self._wire, self._keys)

    def note_commit(
        self, before: ModelState, after: ModelState, updates: WordUpdates, new_columns: Array | None
    ) -> None:
        self._last_state = after
        if self.mirror:
            self.mirror.apply(before, after, updates, new_columns)

    def _earn_mirror(self, words: Words, max_age: float) -> Mirror | None:
        is_for_verdicts = max_age < math.inf
        self._words_until_mirror -= max(len(words.hashes), is_for_verdicts * _WORDS_PER_ROUND_TRIP)
        if self._words_until_mirror <= 0:
            self.mirror = Mirror(self._wire, self._keys)
            self.mirror.update()
        return self.mirror

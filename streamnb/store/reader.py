"""Read a model from the mirror when that is warm, and directly until then."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from streamnb.arrays.bags import Words
from streamnb.arrays.jit import Array
from streamnb.connection.limits import spans
from streamnb.store import journal
from streamnb.store.commands import pack, pack_hash_command, pack_words
from streamnb.store.interface import Fetched, View, Wanted
from streamnb.store.keys import VECTOR_SUMS, Keys, word_counters
from streamnb.store.mirror import SCAN_STEP, Mirror
from streamnb.store.state import ModelState, is_current, parse_state
from streamnb.store.table import Gather, WordTable
from streamnb.store.updates import WordUpdates
from streamnb.store.vector_sums import parse_sums
from streamnb.store.wire import Wire, as_dict

# Each cell that we are about to read directly pays for loading this many into the mirror. So a
# one-off command never waits for a large model, and a busy process soon stops asking Redis.
_LOADED_PER_READ = 4
# Where many models are open, most are seldom used. So each must read this many words directly
# before it gets a mirror, and a round trip for a verdict is worth some.
_WORDS_TO_EARN_A_MIRROR, _WORDS_PER_ROUND_TRIP = 4000, 1000

SharedMirror = Callable[[ModelState, Words, Gather[Any]], Any]
"""Gives some words' counts under a state, from a mirror that is not the reader's own, if it can."""


def read_state(wire: Wire, keys: Keys, known: ModelState | None = None) -> ModelState | None:
    return parse_state(as_dict(wire.send([pack("HGETALL", keys.model)])[0]), known)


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
            self._last_state = read_state(self._wire, self._keys, self._last_state)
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
        found = self._read_directly(words)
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

    def scan(self, state: ModelState, name: str, cursor: int, size: int) -> tuple[int, list[bytes]]:
        return self._wire.scan(self._keys.hash(state, name), cursor, size)[:2]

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

    def _read_directly(self, words: Words) -> View | None:
        """Read just some words, as of one instant, in one round trip unless the model changes.

        It uses no transaction, which would hold Redis for the whole batch.
        """
        state, keys = self._last_state or self.state(), self._keys
        chunks = []
        for span in spans(len(words.hashes)):
            text = words.source.take(words.places[span])
            packed = pack_words(text, np.arange(text.size, dtype=np.int32))
            chunks.append((words.hashes[span], packed))
        get_state = pack("HGETALL", keys.model)
        while state:
            hashes, sums = expected = self._keys_of(state)
            reads = [(counter, *chunk) for counter in hashes for chunk in chunks]
            commands = [
                pack_hash_command("HMGET", hashes[counter], len(some), packed)
                for counter, some, packed in reads
            ]
            if sums:
                commands.append(pack("HGETALL", sums))
            first, *replies, last = self._wire.send([get_state, *commands, get_state])
            state = parse_state(as_dict(first), state)
            if state is None or self._keys_of(state) != expected:
                continue
            table = WordTable(len(words.hashes))
            if sums:
                table.vector_sums.update(parse_sums(replies.pop()))
            for (counter, some, _), reply in zip(reads, replies, strict=True):
                table.load(state, some, counter, reply)
            if first != last:
                last, entries = self._wire.send(journal.read_commands(keys, state))
                since, state = state, parse_state(as_dict(last))
                if state is None or not journal.replay(table, since, entries, state):
                    continue
            return state, table
        return None

    def _keys_of(self, state: ModelState) -> tuple[dict[int, str], str | None]:
        """Return the keys of a model's counters, and of its sums of vectors if it has any."""
        counters = {each: self._keys.counter(state, each) for each in word_counters(state)}
        return counters, self._keys.hash(state, VECTOR_SUMS) if state.settings.encoder else None

    def _earn_mirror(self, words: Words, max_age: float) -> Mirror | None:
        is_for_verdicts = max_age < math.inf
        self._words_until_mirror -= max(len(words.hashes), is_for_verdicts * _WORDS_PER_ROUND_TRIP)
        if self._words_until_mirror <= 0:
            self.mirror = Mirror(self._wire, self._keys)
            self.mirror.update()
        return self.mirror

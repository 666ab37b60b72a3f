"""Write to a model in Redis.

WATCH on the model's hash is what keeps the counters exact: a commit worked out from an old head
is thrown away whole. The writer's lease only saves writers from wasting each other's work.
Since the client knows the new values, a few bulk HSETs replace an HINCRBY for every word.
"""

import random
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any

import numpy as np

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.store import journal
from streamnb.store.cells import Cells
from streamnb.store.commands import pack, pack_hash_command, pack_words
from streamnb.store.head import Head, parse_books
from streamnb.store.interface import Change, Conflict, Unconfirmed
from streamnb.store.keys import TOTALS, Keys
from streamnb.store.ledger import Record, Slot, decode_record, encode_record
from streamnb.store.reader import Reader
from streamnb.store.wire import Wire
from streamnb.values.errors import StreamnbError, Unavailable

_LEASE_MILLISECONDS = 2000
_MOST_WAIT_SECONDS = 60


class RedisTransaction:
    def __init__(self, wire: Wire, keys: Keys, reader: Reader, writer: str) -> None:
        self._wire, self._keys, self._reader, self._writer = wire, keys, reader, writer
        self._has_turn = False
        self.head: Head | None = None
        self.now = 0

    def begin(self) -> None:
        """Wait for a turn, then read the head."""
        commands = [
            pack("SET", self._keys.writer, self._writer, "NX", "GET", "PX", _LEASE_MILLISECONDS),
            pack("TIME"),
            pack("INFO", "memory"),  # Managed services may deny it.
        ]
        deadline = time.monotonic() + _MOST_WAIT_SECONDS
        while True:
            holder, clock, memory = self._wire.send(commands, optional=1)
            if holder in (None, self._writer.encode()):
                break
            if time.monotonic() > deadline:
                raise Unavailable("Other processes kept the model busy for a minute. Try again.")
            time.sleep(random.uniform(0.001, 0.01))
        self._has_turn = True
        if isinstance(memory, bytes) and b"maxmemory_policy:allkeys-" in memory:
            raise Unavailable(
                "Redis has an allkeys-* eviction policy, which would silently delete counters. "
                "Set maxmemory-policy to noeviction."
            )
        self.now = int(clock[0]) * 1_000_000 + int(clock[1])
        self.head = self._reader.head()

    def end(self) -> None:
        if self._has_turn:
            with suppress(StreamnbError):  # The lease runs out by itself.
                self._wire.send([pack("DEL", self._keys.writer)])

    def check(self) -> None:
        # Every commit writes a new stamp into the books. The watch guards a commit that follows.
        model = self._keys.model
        commands = [pack("UNWATCH"), pack("WATCH", model), pack("HGET", model, "books")]
        books = self._wire.send(commands)[-1]
        if (books and parse_books(books).stamp) != (self.head and self.head.books.stamp):
            raise Conflict

    def keep_turn(self) -> None:
        self._wire.send([self._renewal()])

    def records(self, identities: Sequence[str]) -> dict[str, Record]:
        if not (self.head and identities):
            return {}
        (found,) = self._wire.send([pack("HMGET", self._keys.ledger(self.head), *identities)])
        pairs = zip(identities, found, strict=True)
        return {identity: decode_record(record) for identity, record in pairs if record}

    def retained(self, slots: Sequence[Slot]) -> dict[Slot, bytes]:
        if not (self.head and slots):
            return {}
        serials = _by_label(slots)
        keys = [self._keys.retained(self.head, label) for label in serials]
        wanted = zip(keys, serials.values(), strict=True)
        replies = self._wire.send([pack("HMGET", key, *fields) for key, fields in wanted])
        order = ((label, serial) for label, fields in serials.items() for serial in fields)
        return {slot: found for slot, found in zip(order, chain(*replies), strict=True) if found}

    def counts(self, words: Words) -> Counts:
        found = self._reader.read(words, max_age=float("inf"))
        if not (found and self.head and found[0].books.stamp == self.head.books.stamp):
            raise Conflict
        return found[1]

    def commit(self, change: Change, more: bool = False) -> None:
        before, scored = self.head, change.cells.scored(change.head)
        entry = journal.encode(scored)
        after = change.head.next_revision(len(entry) + journal.ENTRY_OVERHEAD)
        commands = [
            *self._head_commands(after, entry),
            *self._cell_commands(after, change.cells),
            *self._ledger_commands(after, change),
        ]
        commands.append(self._renewal() if more else pack("DEL", self._keys.writer))
        self.check()
        try:
            replies = self._wire.atomically(commands)
        except Unavailable as error:
            if self._wire.is_connected:  # Redis answered, so it refused the whole transaction.
                raise
            raise Unconfirmed(f"{error} The last batch may or may not have been learned.") from None
        if replies is None:
            raise Conflict
        self._has_turn = more
        self.head = after
        if before:
            self._reader.note_commit(before, after, scored)

    def _renewal(self) -> bytes:
        return pack("PEXPIRE", self._keys.writer, _LEASE_MILLISECONDS)

    def _head_commands(self, after: Head, entry: bytes) -> Iterator[bytes]:
        old = self.head.to_fields() if self.head else {}
        changed = [field for field in after.to_fields().items() if old.get(field[0]) != field[1]]
        yield pack("HSET", self._keys.model, *_flat(changed))
        if self.head:
            yield journal.append_command(self._keys, self.head, after, entry)
        else:
            yield pack("UNLINK", self._keys.journal)

    def _cell_commands(self, head: Head, cells: Cells) -> Iterator[bytes]:
        changes = np.flatnonzero(cells.columns[1:] != cells.columns[:-1]) + 1
        starts = [0, *changes.tolist(), len(cells.rows)] if len(cells.rows) else []
        for start, stop in pairwise(starts):
            column = int(cells.columns[start])
            key = self._keys.column(head, column)
            rows, values = cells.rows[start:stop], cells.values[start:stop]
            if not values.all():
                gone = rows[values == 0]
                yield pack_hash_command("HDEL", key, len(gone), pack_words(cells.words, gone))
                rows, values = rows[values != 0], values[values != 0]
            if len(rows):
                last_learned = head.books.revision if column == TOTALS else 0
                packed = pack_words(cells.words, rows, values, last_learned)
                yield pack_hash_command("HSET", key, 2 * len(rows), packed)

    def _ledger_commands(self, head: Head, change: Change) -> Iterator[bytes]:
        if change.records:
            pairs = ((identity, encode_record(r)) for identity, r in change.records.items())
            yield pack("HSET", self._keys.ledger(head), *_flat(pairs))
        for label, serials in _by_label(change.retained).items():
            key = self._keys.retained(head, label)
            values: list[tuple[int, Any]] = [(n, change.retained[label, n]) for n in serials]
            if kept := [pair for pair in values if pair[1] is not None]:
                yield pack("HSET", key, *_flat(kept))
            if gone := [serial for serial, value in values if value is None]:
                yield pack("HDEL", key, *gone)


def _flat(pairs: Iterable[tuple[Any, Any]]) -> Iterator[Any]:
    return chain.from_iterable(pairs)


def _by_label(slots: Iterable[Slot]) -> dict[str, list[int]]:
    serials = defaultdict(list)
    for label, serial in slots:
        serials[label].append(serial)
    return serials

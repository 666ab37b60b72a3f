"""A turn at writing to a model in Redis.

Checking the head's stamp is what keeps the counters exact: a commit worked out from an old head
is thrown away whole. The writer's lease only saves writers from wasting each other's work.
"""

from importlib.resources import files

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.store import journal, writes
from streamnb.store.commands import pack
from streamnb.store.head import Head, parse_books
from streamnb.store.interface import Change, Conflict, Fetched, Unconfirmed, Wanted
from streamnb.store.keys import Keys, shared_names
from streamnb.store.reader import Reader
from streamnb.store.turn import Turn
from streamnb.store.wire import Wire
from streamnb.values.errors import Unavailable

_COMMIT_SCRIPT = (files(__package__) / "commit.lua").read_bytes()


def refuse_eviction(memory: object) -> None:
    """`memory` is the reply to INFO memory, or the error that denied it."""
    if isinstance(memory, bytes) and b"maxmemory_policy:allkeys-" in memory:
        raise Unavailable(
            "Redis has an allkeys-* eviction policy, which would silently delete counters. "
            "Set maxmemory-policy to noeviction."
        )


class RedisTransaction:
    """See `Transaction`."""

    def __init__(self, wire: Wire, keys: Keys, reader: Reader, writer: str, freeing: bool) -> None:
        self._wire, self._keys, self._reader = wire, keys, reader
        self._freeing, self._turn = freeing, Turn(wire, keys, writer)
        self.head: Head | None = None
        self.now = 0

    def begin(self) -> None:
        """Wait for a turn, then read the head."""
        # Managed services may deny INFO. A full Redis grants no turn, and freeing goes on without.
        clock, _, memory = self._turn.take(
            before=[pack("TIME")], after=[pack("INFO", "memory")], optional=1 + self._freeing
        )
        refuse_eviction(memory)
        self.now = int(clock[0]) * 1_000_000 + int(clock[1])
        self.head = self._reader.head()

    def end(self) -> None:
        self._turn.end()

    def check(self) -> None:
        # Every commit writes a new stamp into the books. The watch guards a commit that follows.
        model = self._keys.model
        commands = [pack("UNWATCH"), pack("WATCH", model), pack("HGET", model, "books")]
        books = self._wire.send(commands)[-1]
        if (books and parse_books(books).stamp) != (self.head and self.head.books.stamp):
            raise Conflict

    def follows(self, earlier: Head) -> bool:
        assert self.head
        _, entries = self._wire.send(journal.read_commands(self._keys, earlier))
        return journal.between(earlier, entries, self.head) is not None

    def keep_turn(self) -> None:
        self._wire.send([self._turn.renewal()])

    def fetch(self, wanted: Wanted) -> Fetched:
        assert self.head
        return self._reader.fetch(self.head, wanted)

    def counts(self, words: Words) -> Counts:
        found = self._reader.read(words, max_age=float("inf"))
        if not (found and self.head and found[0].books.stamp == self.head.books.stamp):
            raise Conflict
        return found[1]

    def commit(self, change: Change, more: bool = False) -> None:
        keys, before = self._keys, self.head
        entry = journal.encode(change.cells, change.hashes)
        after = change.head.stamped(journal.size(entry))
        commands = [
            *writes.head_commands(keys, before, after),
            journal.append_command(keys, before, after, entry)
            if before
            else pack("UNLINK", keys.journal),
            *writes.cell_commands(keys, after, change.cells),
        ]
        for name, fields in change.hashes.items():
            commands += writes.hash_commands(keys.hash(after, name), fields)
        commands.append(self._turn.renewal() if more else self._turn.release())
        self._run(commands)
        self._turn.is_held = more
        self.head = after
        if before:
            self._reader.note_commit(before, after, change.cells)

    def _run(self, commands: list[bytes]) -> None:
        self.check()
        try:
            if self._freeing and self.head:
                hashes = (self._keys.hash(self.head, name) for name in shared_names(self.head))
                keys = [self._keys.model, self._keys.journal, self._keys.writer, *hashes]
                arguments = self.head.books.stamp, b"".join(commands)
                (done,) = self._wire.send(
                    [pack("EVAL", _COMMIT_SCRIPT, len(keys), *keys, *arguments)]
                )
            else:
                done = self._wire.atomically(commands)
        except Unavailable as error:
            if self._wire.is_connected:  # Redis answered, so it refused the whole transaction.
                raise
            raise Unconfirmed(f"{error} The last batch may or may not have been learned.") from None
        if done is None:
            raise Conflict

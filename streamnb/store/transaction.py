"""A transaction on a model in Redis.

Checking the state's stamp is what keeps the counters exact: a commit worked out from an old state
is thrown away whole. The writer's lease only saves writers from wasting each other's work.
"""

from collections.abc import Callable
from importlib.resources import files

from streamnb.arrays.bags import Words
from streamnb.store import journal, writes
from streamnb.store.classes import without_empty_classes
from streamnb.store.commands import pack
from streamnb.store.draft import RedisDraft
from streamnb.store.interface import (
    Change,
    Conflict,
    Draft,
    Fetched,
    Transaction,
    Unconfirmed,
    Wanted,
)
from streamnb.store.keys import Keys, shared_names
from streamnb.store.lease import WriterLease
from streamnb.store.reader import RedisReader
from streamnb.store.state import ModelState, is_current
from streamnb.store.table import Gather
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


class RedisTransaction(Transaction):
    def __init__(
        self, wire: Wire, keys: Keys, reader: RedisReader, writer: str, freeing: bool
    ) -> None:
        self._wire, self._keys, self._reader = wire, keys, reader
        self._freeing, self._lease = freeing, WriterLease(wire, keys, writer)
        self.state: ModelState | None = None
        self.now = 0

    def begin(self) -> None:
        """Wait for the lease, then read the state."""
        # Managed services may deny INFO. A full Redis grants no lease, and freeing goes on without.
        clock, probed, memory = self._lease.take(
            [pack("TIME")], [pack("INFO", "memory")], is_optional=self._freeing
        )
        refuse_eviction(memory)
        self.now = int(clock[0]) * 1_000_000 + int(clock[1])
        self.state = self._reader.state(probed)

    def end(self) -> None:
        self._lease.end()

    def check(self) -> None:
        # The watch guards a commit that follows.
        watch = pack("UNWATCH"), pack("WATCH", self._keys.model)
        *_, probed = self._wire.send([*watch, journal.probe_command(self._keys)])
        if not is_current(self.state, probed):
            raise Conflict

    def follows(self, earlier: ModelState) -> bool:
        assert self.state
        _, entries = self._wire.send(journal.read_commands(self._keys, earlier))
        return journal.between(earlier, entries, self.state) is not None

    def renew_lease(self) -> None:
        self._wire.send([self._lease.renewal()])

    def fetch(self, wanted: Wanted) -> Fetched:
        assert self.state
        return self._reader.fetch(self.state, wanted)

    def gathered[T](self, words: Words, gather: Gather[T]) -> T:
        found = self._reader.gathered(words, gather)
        if not (found and self.state and found[0].stamp == self.state.stamp):
            raise Conflict
        return found[1]

    def commit(self, change: Change, more: bool = False) -> None:
        keys, before = self._keys, self.state
        after, new_columns = without_empty_classes(change.state)
        entry = journal.encode(change, new_columns)
        after = after.stamped(journal.size(entry))
        commands = [
            # First, since a server may deny these, and Redis does not roll back.
            *(
                each
                for name in change.repacked
                for each in writes.repack_commands(keys, after, name)
            ),
            *writes.state_commands(keys, before, after),
            journal.append_command(keys, before, after, entry)
            if before
            else pack("UNLINK", keys.journal),
            *writes.update_commands(keys, change.state, change.updates),
        ]
        for name, fields in change.hashes.items():
            commands += writes.hash_commands(keys.hash(after, name), fields)
        commands.append(self._lease.renewal() if more else self._lease.release())
        self.check()
        self._run(commands)
        self._lease.is_held = more
        self.state = after
        if before:
            self._reader.note_commit(before, after, change.updates, new_columns)

    def rewrite(self, work: Callable[[Draft], ModelState]) -> None:
        assert self.state
        draft = RedisDraft(self._wire, self._keys, self.state, self._lease)
        try:
            # No journal entry leads to the new stamp, so whoever follows the journal starts again.
            after = without_empty_classes(work(draft))[0].stamped()
            self.check()
            draft.watch()
            state = writes.state_commands(self._keys, self.state, after)
            self._run([*draft.switch_commands(after), *state, self._lease.release()])
        except BaseException:
            draft.discard()
            raise
        self._lease.is_held, self.state = False, after
        self._reader.forget()

    def _run(self, commands: list[bytes]) -> None:
        try:
            if self._freeing and self.state:
                hashes = (self._keys.hash(self.state, name) for name in shared_names(self.state))
                own = self._keys.model, self._keys.journal, self._keys.writer, self._keys.spare
                keys = [*own, *hashes]
                arguments = self.state.stamp, b"".join(commands)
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

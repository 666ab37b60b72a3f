"""A change too large for one commit, made on copies of the hashes that it touches.

The copies belong to generation 0, which no model has. So nothing reads them, `prune` deletes those
of a writer that died, and they expire anyway.
"""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import numpy as np

from streamnb.store import writes
from streamnb.store.commands import pack
from streamnb.store.interface import Conflict, Field
from streamnb.store.keys import VECTOR_SUMS, Keys, counter_hash
from streamnb.store.lease import WriterLease
from streamnb.store.scans import scan_step
from streamnb.store.state import ModelState
from streamnb.store.updates import WordUpdates
from streamnb.store.wire import Wire, as_dict
from streamnb.values.errors import StreamnbError

_LIFE_MILLISECONDS = 3_600_000
_MOST_WATCHED = 900  # ElastiCache Serverless allows 1,000.


class _DraftKeys(Keys):
    def __init__(self, keys: Keys) -> None:
        self.prefix = f"{keys.prefix}:0:draft-{secrets.token_hex(8)}"

    def hash(self, state: ModelState, name: str) -> str:
        return f"{self.prefix}:{name}"


class RedisDraft:
    """See `Draft`."""

    def __init__(self, wire: Wire, keys: Keys, state: ModelState, lease: WriterLease) -> None:
        self._wire, self._state, self._lease = wire, state, lease
        self._live, self._aside = keys, _DraftKeys(keys)
        self._has_fields: dict[str, bool] = {}  # For each hash that has a copy.

    def clear(self, name: str) -> None:
        self._has_fields[name] = False

    def write(self, name: str, fields: Mapping[Field, bytes | None]) -> None:
        if fields:
            self._copy(name)
            self._send([name], writes.hash_commands(self._key(name), fields))

    def update(self, updates: WordUpdates) -> None:
        counters = np.unique(updates.counters).tolist()
        names = list({counter_hash(self._state.labels, each) for each in counters})
        if updates.vector_sums:
            names.append(VECTOR_SUMS)
        if names:
            for name in names:
                self._copy(name)
            self._send(names, writes.update_commands(self._aside, self._state, updates))

    def switch_commands(self, after: ModelState) -> list[bytes]:
        """Return the commands that put the copies in use, and move the classes' counts."""
        commands = []
        for name, has_fields in self._has_fields.items():
            live = self._live.hash(after, name)
            commands.append(pack("UNLINK", live))  # RENAME would free it while all clients wait.
            if has_fields:
                commands += pack("RENAME", self._key(name), live), pack("PERSIST", live)
        return [*commands, *self._count_commands(after)]

    def watch(self) -> None:
        """Raise Conflict if a copy is lost, and make a commit fail if one is lost before it.

        The copies that are too many to watch lose their expiry, and so cannot be evicted. They can
        still be swept, but each step of a sweep renews the replacer's claim.
        """
        keys = self._keys()
        commands = [
            pack("WATCH", self._live.replacer, *keys[:_MOST_WATCHED]),
            *(pack("EXISTS", key) for key in keys[:_MOST_WATCHED]),
            *(pack("PERSIST", key) for key in keys[_MOST_WATCHED:]),
        ]
        if not all(self._wire.send(commands)):
            raise Conflict

    def discard(self) -> None:
        if self._keys() and self._wire.is_connected:
            with suppress(StreamnbError):
                self._wire.send([pack("UNLINK", key) for key in self._keys()])

    def _count_commands(self, after: ModelState) -> Iterator[bytes]:
        columns = {each: column for column, each in enumerate(after.class_ids)}
        for column, class_id in enumerate(self._state.class_ids):
            key = self._live.counter(self._state, column)
            if (now := columns.get(class_id)) is None:
                yield pack("UNLINK", key)
            # A class with no words has no hash.
            elif after.class_tokens[now] and (renamed := self._live.counter(after, now)) != key:
                yield pack("RENAME", key, renamed)

    def _copy(self, name: str) -> None:
        """Copy a hash, the first time. Redis's own COPY would hold it for the whole of that."""
        if name in self._has_fields:
            return
        self.clear(name)
        key, cursor = self._live.hash(self._state, name), None
        while cursor != b"0":
            scan = pack("HSCAN", key, cursor or 0, "COUNT", scan_step(name))
            ((cursor, found),) = self._wire.send([scan])
            self._send([name], writes.hash_commands(self._key(name), as_dict(found)))

    def _send(self, names: list[str], commands: Iterable[bytes]) -> None:
        keys = list(map(self._key, names))
        replies = self._wire.atomically(
            [
                pack("EXISTS", *keys),
                *commands,
                self._lease.renewal(),
                *(pack("PEXPIRE", key, _LIFE_MILLISECONDS) for key in keys),
            ]
        )
        if replies is None:
            raise Conflict
        expected = sum(self._has_fields[name] for name in names)
        self._has_fields.update(zip(names, map(bool, replies[-len(keys) :]), strict=True))
        if replies[0] != expected:  # A copy was swept or evicted.
            raise Conflict

    def _key(self, name: str) -> str:
        return self._aside.hash(self._state, name)

    def _keys(self) -> list[str]:
        return [self._key(name) for name, has_fields in self._has_fields.items() if has_fields]

"""Read a whole model as it was at one instant, while learning goes on.

Every hash is scanned in short steps, and between them the journal says which fields changed. Those
are read again. The result is exact once the state stays the same across that second reading.
Holding the writer's lease only makes sure that it soon does.
"""

import math
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import batched
from typing import Protocol

from streamnb.connection import Moving, retry
from streamnb.store import journal, reader
from streamnb.store.commands import pack
from streamnb.store.keys import LEDGER, USERS, Keys, personal_names, shared_names
from streamnb.store.lease import WriterLease, give_up_if_late
from streamnb.store.scans import scan_step
from streamnb.store.state import ModelState, parse_state
from streamnb.store.wire import Wire, as_dict
from streamnb.values.errors import InvalidSettings, Unavailable

_USERS_AT_A_TIME = 16
# A field is stale if it changed during the scan. This bounds our memory, and how long writers wait.
_MOST_STALE = 200_000
# Once writers had to wait, scan this many fields for each stale one before they may go on.
_SCANNED_PER_STALE = 3
# After the first few attempts, writers wait for the whole reading.
_ATTEMPTS, _ATTEMPTS_BESIDE_WRITERS = 6, 2
_RECONNECT_SECONDS = 10


class Sink(Protocol):
    def start(self) -> None:
        """Forget all that was added."""

    def add(self, name: str, fields: Sequence[bytes], values: Sequence[bytes | None]) -> None:
        """Take some of a hash. A later value overrides an earlier one, and None deletes."""


class _Gap(Exception):
    """The journal does not lead from the last state to this one."""


def read_model(
    wire: Wire, model: str, sink: Sink, is_wanted: Callable[[str], bool] = lambda name: True
) -> ModelState:
    """Give the wanted hashes to the sink, and return the state that goes with them."""
    keys = Keys(model)
    for attempt in range(_ATTEMPTS):
        state = read_state(wire, keys, _RECONNECT_SECONDS)
        if state is None:
            raise no_such_model(model)
        sink.start()
        reading = _Reading(wire, keys, state, sink, is_wanted)
        try:
            return reading.run(alone=attempt >= _ATTEMPTS_BESIDE_WRITERS)
        except _Gap:
            pass
        except Unavailable as error:
            # After a lost connection or a moved slot, start again: another server may answer, and
            # a scan's cursor means nothing there.
            if wire.is_connected and not isinstance(error, Moving):
                raise
    raise Unavailable(f"Reading model {model!r} was interrupted {_ATTEMPTS} times. Try again.")


def read_state(wire: Wire, keys: Keys, patience: float = 0) -> ModelState | None:
    """Wait for a slot to move, and for `patience` seconds while Redis is away."""
    return retry(lambda: reader.read_state(wire, keys), patience)


def no_such_model(model: str) -> InvalidSettings:
    return InvalidSettings(f"There is no model {model!r}. `streamnb models` lists them.")


class _Reading:
    """One attempt to read the model."""

    def __init__(
        self,
        wire: Wire,
        keys: Keys,
        state: ModelState,
        sink: Sink,
        is_wanted: Callable[[str], bool],
    ) -> None:
        self._wire, self._keys, self._state = wire, keys, state
        self._sink, self._is_wanted = sink, is_wanted
        self._stale: defaultdict[str, set[bytes]] = defaultdict(set)
        self._lease = WriterLease(wire, keys, secrets.token_hex(8))
        self._steps_under_lease = 0.0  # How many more to scan before writers may go on.

    def run(self, alone: bool) -> ModelState:
        """With `alone`, writers wait from start to end."""
        try:
            if alone:
                self._take_lease(following=False)
                self._steps_under_lease = math.inf
                self._state = reader.read_state(self._wire, self._keys) or self._state
            # A hash that is made later has all its fields in the journal.
            for name in filter(self._is_wanted, shared_names(self._state)):
                self._scan([name])
            self._settle()
        finally:
            self._lease.end()
        return self._state

    def _scan(self, names: Sequence[str]) -> None:
        cursors = dict.fromkeys(names, b"0")
        while cursors:
            commands = [
                pack("HSCAN", self._key(name), cursor, "COUNT", scan_step(name) // len(cursors))
                for name, cursor in cursors.items()
            ]
            replies = dict(zip(cursors, self._wire.send(commands), strict=True))
            cursors = {name: cursor for name, (cursor, _) in replies.items() if cursor != b"0"}
            for name, (_, found) in replies.items():
                if found:
                    self._sink.add(name, found[::2], found[1::2])
            self._follow()
            self._keep_ahead()
            if USERS in replies:
                self._scan_personal(replies[USERS][1][::2])

    def _keep_ahead(self) -> None:
        """Writers can add words faster than we scan. Once they are far ahead, make them wait."""
        self._steps_under_lease -= 1
        if (stale := sum(map(len, self._stale.values()))) > _MOST_STALE:
            self._settle()
            self._steps_under_lease = _SCANNED_PER_STALE * stale / scan_step(LEDGER)
        elif self._steps_under_lease <= 0:
            self._lease.end()

    def _scan_personal(self, users: list[bytes]) -> None:
        names = [name for user in users for name in personal_names(user.decode())]
        for some in batched(names, 2 * _USERS_AT_A_TIME, strict=False):
            self._scan(some)

    def _follow(self) -> None:
        """Note what has changed since the last look, and keep the lease if we have it."""
        renewal = [self._lease.renewal()] if self._lease.is_held else []
        commands = journal.read_commands(self._keys, self._state) + renewal
        fields, entries, *_ = self._wire.send(commands)
        latest = parse_state(as_dict(fields))
        if latest is None or (commits := journal.between(self._state, entries, latest)) is None:
            raise _Gap
        self._state = latest
        for name, changed in journal.changed_fields(commits, latest):
            if self._is_wanted(name):
                self._stale[name].update(changed)

    def _settle(self) -> None:
        """Read again what has changed, until nothing has."""
        started = time.monotonic()
        if self._stale:
            self._take_lease(following=True)
        while self._stale:
            name, changed = self._stale.popitem()
            for some in batched(changed, scan_step(name), strict=False):
                (values,) = self._wire.send([pack("HMGET", self._key(name), *some)])
                self._sink.add(name, some, values)
                self._follow()
            give_up_if_late(started)

    def _take_lease(self, following: bool) -> None:
        """Go on without it where Redis is full, or we may only read."""

        def meanwhile() -> None:
            if following:  # Or the journal could be trimmed past us while we wait.
                self._follow()
            time.sleep(0.001)

        if not self._lease.is_held:
            self._lease.take(is_optional=True, meanwhile=meanwhile)

    def _key(self, name: str) -> str:
        return self._keys.hash(self._state, name)

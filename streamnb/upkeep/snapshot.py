"""Read a whole model as it was at one instant, while learning goes on.

Every hash is scanned in short steps, and between them the journal says which fields changed. Those
are read again. The result is exact once the head stays the same across that second reading.
Holding the writers' turn only makes sure that it soon does.
"""

import math
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

from streamnb.connection import Moving, retry
from streamnb.store import journal
from streamnb.store.commands import pack
from streamnb.store.head import Head, parse_head
from streamnb.store.keys import USERS, Keys, personal_names, shared_names
from streamnb.store.transaction import LEASE_MILLISECONDS, MOST_WAIT_SECONDS
from streamnb.store.wire import Wire, as_dict
from streamnb.values.errors import InvalidSettings, StreamnbError, Unavailable

# Each takes Redis about 3 ms. Bulky values are whole documents.
_STEP, _BULKY_STEP, _USERS_AT_A_TIME = 4000, 100, 16
# Bounds both our memory and how long writers wait.
_MOST_STALE, _SCANNED_PER_STALE = 200_000, 3
_ATTEMPTS, _ATTEMPTS_BESIDE_WRITERS = 6, 2
_RECONNECT_SECONDS = 10


class Sink(Protocol):
    def start(self) -> None:
        """Forget all that was added."""

    def add(self, name: str, fields: Sequence[bytes], values: Sequence[bytes | None]) -> None:
        """Take some of a hash. A later value overrides an earlier one, and None deletes."""


class _Gap(Exception):
    """The journal does not lead from the last head to this one."""


def read_model(
    wire: Wire, model: str, sink: Sink, is_wanted: Callable[[str], bool] = lambda name: True
) -> Head:
    """Give the wanted hashes to the sink, and return the head that goes with them."""
    keys = Keys(model)
    for attempt in range(_ATTEMPTS):
        head = retry(lambda: read_head(wire, keys), _RECONNECT_SECONDS)
        if head is None:
            raise no_such_model(model)
        sink.start()
        reading = _Reading(wire, keys, head, sink, is_wanted)
        try:
            return reading.run(alone=attempt >= _ATTEMPTS_BESIDE_WRITERS)
        except _Gap:
            pass
        except Unavailable as error:
            # A scan's cursor means nothing to another server, so these also start it again.
            if wire.is_connected and not isinstance(error, Moving):
                raise
        finally:
            reading.end_turn()
    raise Unavailable(f"Reading model {model!r} was interrupted {_ATTEMPTS} times. Try again.")


def read_head(wire: Wire, keys: Keys) -> Head | None:
    return parse_head(as_dict(wire.send([pack("HGETALL", keys.model)])[0]))


def no_such_model(model: str) -> InvalidSettings:
    return InvalidSettings(f"There is no model {model!r}. `streamnb models` lists them.")


class _Reading:
    """One attempt."""

    def __init__(
        self, wire: Wire, keys: Keys, head: Head, sink: Sink, is_wanted: Callable[[str], bool]
    ) -> None:
        self._wire, self._keys, self._head = wire, keys, head
        self._sink, self._is_wanted = sink, is_wanted
        self._stale: defaultdict[str, set[bytes]] = defaultdict(set)
        self._has_turn, self._steps_in_turn = False, 0.0

    def run(self, alone: bool) -> Head:
        """With `alone`, writers wait from start to end."""
        if alone:
            self._take_turn(lambda: None)
            self._steps_in_turn = math.inf
            self._head = read_head(self._wire, self._keys) or self._head
        # A hash that is made later has all its fields in the journal.
        for name in filter(self._is_wanted, shared_names(self._head)):
            self._scan([name])
        self._settle()
        return self._head

    def end_turn(self) -> None:
        if self._has_turn and self._wire.is_connected:
            with suppress(StreamnbError):  # The lease runs out by itself.
                self._wire.send([pack("DEL", self._keys.writer)])
        self._has_turn = False

    def _scan(self, names: list[str]) -> None:
        cursors = dict.fromkeys(names, b"0")
        while cursors:
            commands = [
                pack("HSCAN", self._key(name), cursor, "COUNT", _step(name) // len(cursors))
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
        self._steps_in_turn -= 1
        if (stale := sum(map(len, self._stale.values()))) > _MOST_STALE:
            self._settle()
            self._steps_in_turn = _SCANNED_PER_STALE * stale / _STEP
        elif self._steps_in_turn <= 0:
            self.end_turn()

    def _scan_personal(self, users: list[bytes]) -> None:
        names = [name for user in users for name in personal_names(user.decode())]
        for at in range(0, len(names), 2 * _USERS_AT_A_TIME):
            self._scan(names[at : at + 2 * _USERS_AT_A_TIME])

    def _follow(self) -> None:
        """Note what has changed since the last look, and keep the turn if we have it."""
        renewal = [pack("PEXPIRE", self._keys.writer, LEASE_MILLISECONDS)] * self._has_turn
        commands = journal.read_commands(self._keys, self._head) + renewal
        fields, entries, *_ = self._wire.send(commands)
        latest = parse_head(as_dict(fields))
        if latest is None or (commits := journal.between(self._head, entries, latest)) is None:
            raise _Gap
        self._head = latest
        for commit in commits:
            for name, changed in journal.changed_fields(commit, latest):
                if self._is_wanted(name):
                    self._stale[name].update(changed)

    def _settle(self) -> None:
        """Read again what has changed, until nothing has."""
        deadline = time.monotonic() + MOST_WAIT_SECONDS
        if self._stale:
            self._take_turn(self._follow)
        while self._stale:
            name, changed = self._stale.popitem()
            fields = list(changed)
            for at in range(0, len(fields), _step(name)):
                some = fields[at : at + _step(name)]
                (values,) = self._wire.send([pack("HMGET", self._key(name), *some)])
                self._sink.add(name, some, values)
                self._follow()
            _give_up_after(deadline)

    def _take_turn(self, meanwhile: Callable[[], None]) -> None:
        """Go on without it where Redis is full, or we may only read."""
        deadline = time.monotonic() + MOST_WAIT_SECONDS
        name = secrets.token_hex(8)
        lease = pack("SET", self._keys.writer, name, "NX", "GET", "PX", LEASE_MILLISECONDS)
        while not self._has_turn:
            (holder,) = self._wire.send([lease], optional=1)
            if isinstance(holder, Exception):
                return
            self._has_turn = holder is None
            meanwhile()
            _give_up_after(deadline)
            time.sleep(0.001)

    def _key(self, name: str) -> str:
        return self._keys.hash(self._head, name)


def _step(name: str) -> int:
    return _BULKY_STEP if name.startswith(("retained:", "reports:")) else _STEP


def _give_up_after(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise Unavailable("Other processes kept the model busy for a minute. Try again.")

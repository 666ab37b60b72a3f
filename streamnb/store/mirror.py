"""A disposable copy of a model's per-word counters, kept current by the journal."""

import time

from streamnb.arrays import strings
from streamnb.arrays.jit import Array
from streamnb.store import journal
from streamnb.store.commands import pack
from streamnb.store.keys import VECTOR_SUMS, Keys, word_counters
from streamnb.store.state import ModelState, is_current, parse_state
from streamnb.store.table import WordTable
from streamnb.store.updates import WordUpdates
from streamnb.store.vector_sums import parse_sums
from streamnb.store.wire import Wire, as_dict

# About 3 ms of Redis's time.
SCAN_STEP = 10_000


class Mirror:
    """It loads in steps, following the journal between them, so learning never has to stop."""

    state: ModelState | None
    table: WordTable

    def __init__(self, wire: Wire, keys: Keys) -> None:
        self._wire, self._keys = wire, keys
        self._start_over(None)
        self.updated_at = -float("inf")
        self.probe = journal.probe_command(keys)

    @property
    def is_warm(self) -> bool:
        """Whether `table` holds all that Redis held when `state` was read."""
        return not (self._unscanned or self._lacks_sums)

    def is_confirmed_by(self, reply: object) -> bool:
        """Whether Redis's reply to `probe` shows that there is nothing to catch up with."""
        return self.is_warm and is_current(self.state, reply)

    def update(self, load: int = 0) -> None:
        """Catch up with Redis, and load about `load` more updates if any are missing."""
        while True:
            try:
                load -= self._step(min(load, SCAN_STEP))
            except BaseException:
                if not self.is_warm:  # The step may have been cut short anywhere.
                    self._start_over(None)
                    self.updated_at = -float("inf")
                raise
            if self.is_warm or load <= 0:
                return

    def apply(
        self, before: ModelState, after: ModelState, updates: WordUpdates, new_columns: Array | None
    ) -> None:
        """Take this process's own commit without reading it back."""
        if self.state and self.state.stamp == before.stamp and self._can_follow(after):
            self.table.apply(updates, new_columns)
            self.state = after

    def _can_follow(self, later: ModelState | None) -> bool:
        """Loading goes by columns, so it must start again if a class is dropped meanwhile."""
        if not (self.state and later):
            return False
        return self.is_warm or later.class_ids[: len(self.state.class_ids)] == self.state.class_ids

    def _start_over(self, state: ModelState | None) -> None:
        self.state = state
        self.table = WordTable(state.vocabulary if state else 0)
        self._unscanned = word_counters(state) if state else []
        self._cursor = 0
        self._lacks_sums = bool(state and state.settings.encoder)

    def _step(self, load: int) -> int:
        """Scan part of a counter, then replay all that has changed since the step before."""
        started = time.monotonic()
        commands = journal.read_commands(self._keys, self.state)
        if not self.state or self.is_warm or load <= 0:
            loaded, (fields, entries) = 0, self._wire.send(commands)
        elif self._lacks_sums:
            read_sums = pack("HGETALL", self._keys.hash(self.state, VECTOR_SUMS))
            found, fields, entries = self._wire.send([read_sums, *commands])
            loaded = self._load_sums(found)
        else:
            key = self._keys.counter(self.state, self._unscanned[-1])
            # HGETALL costs Redis less than a scan, but the hash must be known to be small.
            if self.state.vocabulary <= load and started - self.updated_at < 1:
                found, fields, entries = self._wire.send([pack("HGETALL", key), *commands])
                self._cursor = 0
            else:
                self._cursor, found, (fields, entries) = self._wire.scan(
                    key, self._cursor, load, commands
                )
            loaded = self._load(found)
        latest = parse_state(as_dict(fields), self.state)
        if not (
            self.state
            and self._can_follow(latest)
            and journal.replay(self.table, self.state, entries, latest)
        ):
            self._start_over(latest)
        self.state, self.updated_at = latest, started
        return loaded

    def _load_sums(self, found: list[bytes]) -> int:
        self.table.vector_sums.update(parse_sums(found))
        self._lacks_sums = False
        return len(found) + 1

    def _load(self, found: list[bytes]) -> int:
        hashes = strings.from_list(found[::2]).hashes()
        assert self.state
        self.table.load(self.state, hashes, self._unscanned[-1], found[1::2])
        if self._cursor == 0:
            self._unscanned.pop()
        return len(hashes) + 1

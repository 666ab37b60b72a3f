"""A model for servers, which must answer at once whatever Redis is doing."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import redis

from streamnb.arrays.bags import Words
from streamnb.connection import connect, retry
from streamnb.store.interface import Fetched, SenderLists, View, Wanted
from streamnb.store.keys import Keys
from streamnb.store.mirror import SCAN_STEP, Mirror
from streamnb.store.reader import RedisReader
from streamnb.store.senders import SenderCache
from streamnb.store.state import ModelState
from streamnb.store.table import Gather, WordTable
from streamnb.store.tally import Tally
from streamnb.store.wire import RECONNECT_SECONDS, Wire
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError, Unavailable
from streamnb.values.verdict import Verdict

log = logging.getLogger("streamnb")

_POLL_SECONDS = 0.04
_RETRY_SECONDS = 0.25
# A Redis that hangs delays one message by this much, and is then left to the follower.
_PATIENCE_SECONDS = 0.2


class LiveStore:
    """See `ReadOnlyStore`. A thread follows Redis, and reads use the last mirror that was whole.

    Until there is one, and for personal corrections, reads ask Redis, but only while it is well.
    A reader holds `table_lock` for as long as it uses a view.
    """

    def __init__(self, config: Config) -> None:
        self._config, self._keys = config, Keys(config.model)
        self._following = threading.Lock()  # Held for a whole update.
        self.table_lock = threading.Lock()  # Held for all of it but the waiting.
        self._tally, self._senders = Tally(self._keys), SenderCache()
        self._wires: list[Wire] = []
        self._mirror: Mirror | None = None
        self._whole: tuple[ModelState | None, WordTable] | None = None
        self._direct: RedisReader | None = None
        self.last_state: ModelState | None = None
        self.problem: str | None = "Redis has not answered yet."
        self.is_ready, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._follow, name="streamnb-mirror", daemon=True)
        self._thread.start()

    def state(self) -> ModelState | None:
        return self.last_state

    def mirrored(self, max_age: float) -> View | None:
        return (self._whole[0], self._whole[1]) if self._whole and self._whole[0] else None

    def read(self, words: Words, max_age: float) -> View | None:
        if self._whole:
            return self.mirrored(max_age)
        return self._ask(lambda reader: reader.read(words, 0))

    def counts_at[T](self, state: ModelState, words: Words, gather: Gather[T]) -> T | None:
        """Return some words' counts under this very state, if the mirror can give them."""
        if self._whole and self.last_state != state:
            self.update()
        with self.table_lock:
            if self._whole and self._whole[0] == state:
                return gather(self._whole[1], state, words.hashes)
        return None

    def fetch(self, state: ModelState, wanted: Wanted) -> Fetched:
        with suppress(StreamnbError):
            return self._ask(lambda reader: reader.fetch(state, wanted))
        return {name: [None] * len(fields) for name, fields in wanted.items()}

    def scan(self, state: ModelState, name: str, cursor: int, size: int) -> tuple[int, list[bytes]]:
        return self._ask(lambda reader: reader.scan(state, name, cursor, size))

    def senders(self, state: ModelState) -> SenderLists:
        return self._senders.get(state, self.fetch)

    def count_verdicts(self, state: ModelState, verdicts: Sequence[Verdict]) -> None:
        self._tally.add(state, verdicts)

    def update(self) -> bool:
        """Catch up with Redis by a step. Return whether there is no more to load."""
        with self._following:
            try:
                is_warm = retry(self._update, RECONNECT_SECONDS)
            except StreamnbError as error:
                if self.problem != str(error):
                    log.warning("%s Classifying goes on from memory, if the model is there.", error)
                self.problem, self._direct = str(error), None
                return True
            self.problem = None
            if is_warm:
                self.is_ready.set()
            return is_warm

    def close(self) -> None:
        self._closing.set()
        self._thread.join(1)

    def _follow(self) -> None:
        while not self._closing.is_set():
            if self.update():
                self._closing.wait(_RETRY_SECONDS if self.problem else _POLL_SECONDS)
        if self._wires and not self.problem:
            with self._following, self.table_lock:
                self._tally.write(self._wires[0])
        for wire in self._wires:
            wire.close()

    def _update(self) -> bool:
        if self._mirror is None:
            client = connect(self._config)
            self._wires = [_PatientWire(client, self.table_lock), Wire(client, _PATIENCE_SECONDS)]
            self._mirror = Mirror(self._wires[0], self._keys)
        reader = RedisReader(self._wires[0], self._keys, mirror=False)
        with self.table_lock:
            if not self._config.mirror:
                self.last_state = reader.state()
            else:
                self._mirror.update(SCAN_STEP)
                if self._mirror.is_warm:
                    self._whole = self._mirror.state, self._mirror.table
                self.last_state = self._whole[0] if self._whole else self._mirror.state
            if self.last_state:  # Now, so that the lists are at hand should Redis go down.
                self._senders.get(self.last_state, reader.fetch)
            self._tally.write_if_due(self._wires[0])
        if self._direct is None:
            direct = RedisReader(self._wires[1], self._keys, mirror=False)
            direct.state()  # Connects, so that no read has to.
            self._direct = direct
        return self._mirror.is_warm

    def _ask[T](self, question: Callable[[RedisReader], T]) -> T:
        if not (direct := self._direct):
            raise Unavailable(self.problem or "Redis is slow to answer.")
        try:
            return question(direct)
        except StreamnbError:
            self._direct = None
            raise


class _PatientWire(Wire):
    """Lets go of a lock while it waits for Redis."""

    def __init__(self, client: redis.Redis, lock: threading.Lock) -> None:
        super().__init__(client)
        self._lock = lock

    def send(self, commands: Sequence[bytes], optional: int = 0) -> list[Any]:
        self._lock.release()
        try:
            return super().send(commands, optional)
        finally:
            self._lock.acquire()

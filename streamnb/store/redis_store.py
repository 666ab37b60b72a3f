"""A model in Redis."""

import math
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from streamnb.arrays.bags import Words
from streamnb.arrays.strings import Strings, from_list
from streamnb.connection import retry
from streamnb.store.commands import pack
from streamnb.store.corrections import unpack_corrections
from streamnb.store.interface import (
    Comparison,
    Fetched,
    SenderLists,
    Transaction,
    Unconfirmed,
    View,
    Wanted,
)
from streamnb.store.keys import CORRECTIONS, SELECTED, Keys, counter_hash
from streamnb.store.mirror import SCAN_STEP
from streamnb.store.reader import RedisReader, SharedMirror
from streamnb.store.remembered import RememberedVerdicts
from streamnb.store.senders import SenderCache
from streamnb.store.state import ModelState
from streamnb.store.tally import Tally
from streamnb.store.transaction import RedisTransaction
from streamnb.store.trends import fetch_trends
from streamnb.store.usage import memory_by_part
from streamnb.store.wire import RECONNECT_SECONDS, SharedWire, send_together
from streamnb.values.config import Config
from streamnb.values.errors import Unavailable
from streamnb.values.trends import Trends
from streamnb.values.verdict import Verdict

_FEW_MODELS = 16


class RedisStore:
    """See `Store`."""

    def __init__(self, config: Config, shared_mirror: SharedMirror | None = None) -> None:
        self._config, self._wire, self._keys = config, SharedWire(config), Keys(config.model)
        is_one_of_many = self._wire.sharers > _FEW_MODELS
        self._reader = RedisReader(
            self._wire, self._keys, config.mirror, shared_mirror, is_one_of_many
        )
        self._tally, self._senders = Tally(self._keys), SenderCache()
        self.remembered: RememberedVerdicts | None = RememberedVerdicts(self._wire, self._keys)
        self._name = secrets.token_hex(8)
        self._replicas = config.wait_replicas

    def __reduce__(self) -> tuple[type[RedisStore], tuple[Config]]:
        return RedisStore, (self._config,)

    @property
    def mirror_bytes(self) -> int:
        return self._reader.mirror.table.nbytes if self._reader.mirror else 0

    def put_off_tally(self) -> None:
        """Leave it to `write_tallies`, or to closing."""
        self._tally.pause = math.inf

    def state(self) -> ModelState | None:
        return retry(self._reader.state, RECONNECT_SECONDS)

    def mirrored(self, max_age: float) -> View | None:
        try:
            return self._reader.mirrored(max_age)
        except Unavailable:
            return None  # The caller goes on to `read`, which tries again.

    def read(self, words: Words, max_age: float) -> View | None:
        return retry(lambda: self._reader.read(words, max_age), RECONNECT_SECONDS)

    def fetch(self, state: ModelState, wanted: Wanted) -> Fetched:
        return retry(lambda: self._reader.fetch(state, wanted), 0)

    def senders(self, state: ModelState) -> SenderLists:
        return self._senders.get(state, self.fetch)

    def count_verdicts(self, state: ModelState, verdicts: Sequence[Verdict]) -> None:
        self._tally.add(state, verdicts)
        self._tally.write_if_due(self._wire)

    def count_lessons(self, state: ModelState, lessons: Sequence[Comparison]) -> None:
        self._tally.write_lessons(self._wire, state, lessons)

    def trends(self) -> Trends:
        self._tally.write(self._wire)
        with self._wire.new_client() as client:
            return fetch_trends(client, self._keys, self.state())

    def scan(self, state: ModelState, name: str, cursor: int, size: int) -> tuple[int, list[bytes]]:
        return self._reader.scan(state, name, cursor, size)

    def lengths(self, state: ModelState, names: Sequence[str]) -> list[int]:
        return self._wire.send([pack("HLEN", self._keys.hash(state, name)) for name in names])

    def words_in(self, state: ModelState, counters: Sequence[int]) -> Iterator[Strings]:
        for counter in counters:
            cursor = None
            while cursor != 0:
                cursor, found = self.scan(
                    state, counter_hash(state.labels, counter), cursor or 0, SCAN_STEP
                )
                words = from_list(found[::2])
                if CORRECTIONS <= counter < SELECTED:  # All classes share that hash.
                    owners, cells = unpack_corrections(found[1::2], state.class_ids)
                    words = words.take(owners[cells & 0xFFFF == counter])
                yield words

    def memory(self, state: ModelState) -> dict[str, int]:
        with self._wire.new_client() as client:
            return retry(lambda: memory_by_part(client, self._keys, state), 0)

    def warm_up(self, seconds: float) -> bool:
        self._tally.write_if_due(self._wire)  # An idle worker calls nothing else.
        return retry(lambda: self._reader.warm_up(seconds), RECONNECT_SECONDS)

    @contextmanager
    def writing(self, freeing: bool = False) -> Iterator[Transaction]:
        self._tally.write(self._wire)
        writer = f"{self._name}:{os.getpid()}"
        transaction = RedisTransaction(self._wire, self._keys, self._reader, writer, freeing)
        replicas = 0 if freeing else self._replicas
        replicate = partial(self._wire.replicate, self._keys.replicated, replicas)
        with self._wire.held():
            if replicas:  # With too few, refuse before anything is written.
                retry(replicate, RECONNECT_SECONDS)
            try:
                retry(transaction.begin, RECONNECT_SECONDS)
                yield transaction
                # Also with no commit: a repeated lesson may rest on one that no replica has yet.
                if replicas:
                    try:
                        replicate()
                    except Unavailable as error:
                        raise Unconfirmed(
                            f"{error} A failover could lose the last batch."
                        ) from None
            finally:
                transaction.end()

    def close(self) -> None:
        self._tally.write(self._wire)
        self._wire.close()


@contextmanager
def read_together(stores: Sequence[RedisStore]) -> Iterator[None]:
    """Ask each server once which models have changed. In the block, the others ask nothing more.

    So reads there see all that was committed before the block, but maybe nothing later.
    """
    started = time.monotonic()
    asked = [(store._wire, mirror) for store in stores if (mirror := store._reader.mirror)]
    replies = send_together([(wire, [mirror.probe]) for wire, mirror in asked])
    current = [
        mirror
        for (_, mirror), reply in zip(asked, replies, strict=True)
        if reply and mirror.is_confirmed_by(reply[0])
    ]
    for mirror in current:
        mirror.updated_at = math.inf
    try:
        yield
    finally:
        for mirror in current:
            mirror.updated_at = min(mirror.updated_at, started)


def write_tallies(stores: Sequence[RedisStore]) -> None:
    send_together([(each._wire, commands) for each in stores if (commands := each._tally.take())])

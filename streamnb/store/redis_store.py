"""A model in Redis."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from streamnb.arrays.bags import Words
from streamnb.arrays.strings import Strings, from_list
from streamnb.connection import connect, retry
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
from streamnb.store.wire import RECONNECT_SECONDS, Wire
from streamnb.values.config import Config
from streamnb.values.errors import Unavailable
from streamnb.values.trends import Trends
from streamnb.values.verdict import Verdict


class RedisStore:
    """See `Store`."""

    def __init__(self, config: Config, shared_mirror: SharedMirror | None = None) -> None:
        self._config, self._client = config, connect(config)
        self._wire, self._keys = Wire(self._client), Keys(config.model)
        self._reader = RedisReader(self._wire, self._keys, config.mirror, shared_mirror)
        self._tally, self._senders = Tally(self._keys), SenderCache()
        self.remembered: RememberedVerdicts | None = RememberedVerdicts(self._wire, self._keys)
        self._name = secrets.token_hex(8)
        self._replicas = config.wait_replicas

    def __reduce__(self) -> tuple[type[RedisStore], tuple[Config]]:
        return RedisStore, (self._config,)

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
        return fetch_trends(self._client, self._keys, self.state())

    def scan(self, state: ModelState, name: str, cursor: int, size: int) -> tuple[int, list[bytes]]:
        command = pack("HSCAN", self._keys.hash(state, name), cursor, "COUNT", size)
        ((following, found),) = self._wire.send([command])
        return int(following), found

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
        return retry(lambda: memory_by_part(self._client, self._keys, state), 0)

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
                    raise Unconfirmed(f"{error} A failover could lose the last batch.") from None
        finally:
            transaction.end()

    def close(self) -> None:
        self._tally.write(self._wire)
        self._wire.close()

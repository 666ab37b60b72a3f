"""A model in Redis."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.arrays.strings import Strings, from_list
from streamnb.connection import connect, retry
from streamnb.store.commands import pack
from streamnb.store.head import Head
from streamnb.store.interface import Fetched, Transaction, Unconfirmed, Wanted
from streamnb.store.keys import Keys, column_name
from streamnb.store.mirror import SCAN_STEP
from streamnb.store.reader import Lender, Reader
from streamnb.store.report import memory_by_part
from streamnb.store.transaction import RedisTransaction
from streamnb.store.wire import RECONNECT_SECONDS, Wire
from streamnb.values.config import Config
from streamnb.values.errors import Unavailable


class RedisStore:
    """See `Store`."""

    def __init__(self, config: Config, lender: Lender | None = None) -> None:
        self._config, self._client = config, connect(config)
        self._wire, self._keys = Wire(self._client), Keys(config.model)
        self._reader = Reader(self._wire, self._keys, config.mirror, lender)
        self._name = secrets.token_hex(8)
        self._replicas = config.wait_replicas

    def __reduce__(self) -> tuple[type["RedisStore"], tuple[Config]]:
        return RedisStore, (self._config,)

    def head(self) -> Head | None:
        return retry(self._reader.head, RECONNECT_SECONDS)

    def read(self, words: Words, max_age: float) -> tuple[Head, Counts] | None:
        return retry(lambda: self._reader.read(words, max_age), RECONNECT_SECONDS)

    def fetch(self, head: Head, wanted: Wanted) -> Fetched:
        return retry(lambda: self._reader.fetch(head, wanted), 0)

    def scan(self, head: Head, name: str, cursor: int, size: int) -> tuple[int, list[bytes]]:
        command = pack("HSCAN", self._keys.hash(head, name), cursor, "COUNT", size)
        ((following, found),) = self._wire.send([command])
        return int(following), found

    def lengths(self, head: Head, names: Sequence[str]) -> list[int]:
        return self._wire.send([pack("HLEN", self._keys.hash(head, name)) for name in names])

    def words_in(self, head: Head, columns: Sequence[int]) -> Iterator[Strings]:
        for column in columns:
            cursor = None
            while cursor != 0:
                cursor, found = self.scan(head, column_name(head, column), cursor or 0, SCAN_STEP)
                yield from_list(found[::2])

    def memory(self, head: Head) -> dict[str, int]:
        return retry(lambda: memory_by_part(self._client, self._keys, head), 0)

    def warm_up(self, seconds: float) -> bool:
        return retry(lambda: self._reader.warm_up(seconds), RECONNECT_SECONDS)

    @contextmanager
    def writing(self, freeing: bool = False) -> Iterator[Transaction]:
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
        self._wire.close()

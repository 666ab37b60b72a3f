"""A model in Redis."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.arrays.strings import Strings, from_list
from streamnb.connection import connect, retry
from streamnb.store.commands import pack
from streamnb.store.head import Head
from streamnb.store.interface import Transaction
from streamnb.store.keys import Keys
from streamnb.store.mirror import SCAN_STEP
from streamnb.store.reader import Reader
from streamnb.store.transaction import RedisTransaction
from streamnb.store.wire import Wire
from streamnb.values.config import Config

# Long enough to replace a connection that Redis closed while it was idle.
_RECONNECT_SECONDS = 0.1


class RedisStore:
    """See `Store`."""

    def __init__(self, config: Config) -> None:
        self._wire, self._keys = Wire(connect(config)), Keys(config.model)
        self._reader = Reader(self._wire, self._keys, config.mirror)
        self._name = secrets.token_hex(8)

    def head(self) -> Head | None:
        return retry(self._reader.head, _RECONNECT_SECONDS)

    def read(self, words: Words, max_age: float) -> tuple[Head, Counts] | None:
        return retry(lambda: self._reader.read(words, max_age), _RECONNECT_SECONDS)

    def words_in(self, head: Head, columns: Sequence[int]) -> Iterator[Strings]:
        for column in columns:
            key, cursor = self._keys.column(head, column), None
            while cursor != b"0":
                scan = pack("HSCAN", key, cursor or 0, "COUNT", SCAN_STEP)
                ((cursor, found),) = self._wire.send([scan])
                yield from_list(found[::2])

    def warm_up(self, seconds: float) -> bool:
        return retry(lambda: self._reader.warm_up(seconds), _RECONNECT_SECONDS)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        writer = f"{self._name}:{os.getpid()}"
        transaction = RedisTransaction(self._wire, self._keys, self._reader, writer)
        try:
            retry(transaction.begin, _RECONNECT_SECONDS)
            yield transaction
        finally:
            transaction.end()

    def close(self) -> None:
        self._wire.close()

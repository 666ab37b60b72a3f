"""A worker's side of the streams: claim a batch, then settle it."""

import os
import re
import secrets
import socket
import time
from collections.abc import Sequence
from typing import Any

import msgspec
import redis

from streamnb.connection import translated_errors
from streamnb.queues.interface import Batch, Delivery, Outcome, QueueName, Rejection
from streamnb.queues.messages import CONTENT_FIELDS, first_entry
from streamnb.queues.streams.keys import GROUP, Keys, load_script
from streamnb.values.config import Config
from streamnb.values.errors import InvalidDocument

_CLAIM = load_script("claim")
_SETTLE = load_script("settle")
_SETTLE_BYTES = 4 * 2**20
_PAST_EVERY_ENTRY = f"{2**64 - 1}-0"
_ENTRY = re.compile(rb"(\d{1,13})-(\d{1,20})")
_encode = msgspec.json.Encoder().encode


class StreamConsumer:
    """A member of the `workers` consumer group on both queues. See `Consumer`."""

    def __init__(self, client: redis.Redis, keys: Keys, config: Config) -> None:
        self._client = client
        self._keys = keys
        self._config = config
        self._name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(4)}"
        self._retention = int(config.verdict_retention * 1000)
        self._watched: dict[Any, Any] = {}
        self._claim_again = False

    def claim(self, order: Sequence[QueueName], learn_first: bool = False) -> Batch:
        config = self._config
        args = [self._name, config.batch_size, config.batch_bytes, int(config.reclaim_after * 1000)]
        args += [config.max_attempts, self._retention, int(learn_first), *order]
        reply = _CLAIM(self._client, self._keys.shared, args)
        queue, entries, more_to_learn, drained, self._claim_again, watched = reply
        self._watched = dict(watched)
        deliveries = []
        for entry, flat in entries:
            values = iter(flat)
            deliveries.append(Delivery(entry, dict(zip(values, values, strict=False))))
        self._fetch_contents(deliveries)
        return Batch(queue.decode() or None, deliveries, bool(more_to_learn), bool(drained))

    def settle(self, batch: Batch, outcomes: Sequence[Outcome]) -> None:
        values: list[bytes] = []
        start = size = 0
        for end, (delivery, outcome) in enumerate(zip(batch.deliveries, outcomes, strict=True), 1):
            if outcome is None:
                encoded = b""
            elif type(outcome) is Rejection:
                encoded = b"!" + outcome.reason.encode(errors="replace")
            else:
                encoded = _encode(outcome)
            values += (delivery.entry, encoded)
            size += len(encoded)
            # Verdicts over many classes can outweigh their messages.
            if size >= _SETTLE_BYTES or end == len(outcomes):
                contents = self._content_keys(batch.deliveries[start:end])
                args = [batch.queue, self._retention, *contents, *values]
                _SETTLE(self._client, [*self._keys.shared, *contents.values()], args)
                values, start, size = [], end, 0

    def keep_alive(self, queue: QueueName) -> None:
        # Reading our own history, of which there is none this late, resets our idle time.
        with translated_errors(self._client):
            self._client.xreadgroup(GROUP, self._name, {self._keys.queue(queue): _PAST_EVERY_ENTRY})

    def wait(self, seconds: float) -> None:
        if self._claim_again:
            return
        if not self._watched:
            time.sleep(seconds)
            return
        with translated_errors(self._client):
            self._client.xread(self._watched, count=1, block=max(1, int(seconds * 1000)))

    def identify(self, queue: QueueName, delivery: Delivery) -> tuple[str, int]:
        entry = _ENTRY.fullmatch(first_entry(delivery))
        if entry is None:
            raise InvalidDocument("The entry's id is not a time. Let XADD choose it, with `*`.")
        identity = f"{self._keys.queue(queue)}:{entry[0].decode()}"
        return identity, int(entry[1]) * 1000 + min(int(entry[2]), 999)

    def close(self) -> None:
        self.claim(())

    def _content_keys(self, deliveries: list[Delivery]) -> dict[bytes, bytes]:
        return {
            delivery.entry: self._keys.content(delivery.fields[b"content_key"])
            for delivery in deliveries
            if b"content_key" in delivery.fields
        }

    def _fetch_contents(self, deliveries: list[Delivery]) -> None:
        if not (keys := self._content_keys(deliveries)):
            return
        with translated_errors(self._client):
            found: Any = self._client.mget(list(keys.values()))
        contents = dict(zip(keys, found, strict=True))
        for delivery in deliveries:
            if content := contents.get(delivery.entry):
                for name in delivery.fields.keys() & CONTENT_FIELDS:
                    delivery.fields[name] = content

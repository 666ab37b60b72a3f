"""A worker's membership of one partition: claim a batch, then settle it."""

from collections.abc import Sequence
from typing import Any

from streamnb.connection import translated_errors
from streamnb.processes.throttle import Throttle
from streamnb.queues.interface import Batch, Delivery, QueueName, Rejection, Result
from streamnb.queues.messages import CONTENT_FIELDS, encode_verdict
from streamnb.queues.streams.group import (
    SETTLE_BYTES,
    SHEDDING,
    claim_arguments,
    log,
    show_alive,
)
from streamnb.queues.streams.keys import GROUP, load_script
from streamnb.queues.streams.partitions import Partition
from streamnb.values.config import Config

_CLAIM = load_script("claim", "group")
_SETTLE = load_script("settle")
_REVIVE = load_script("revive")


class PartitionConsumer:
    """In the `workers` consumer group of a partition's queues.

    Attributes:
        partitions: How many partitions there are, as far as it knows.
        watched: After an empty claim, the streams and ids past which new work may come.
        claim_again: Another claim would do more at once.
    """

    def __init__(self, partition: Partition, name: str, config: Config) -> None:
        self.partition, self._name, self._config = partition, name, config
        self._client, self._keys = partition.client, partition.keys
        self._suffix = partition.suffix.encode()
        self._retention = int(config.verdict_retention * 1000)
        self._warn = Throttle(log).warn
        self.partitions = 1
        self.watched: dict[Any, Any] = {}
        self.claim_again = False

    def claim(self, order: Sequence[QueueName], learn_first: bool = False) -> Batch:
        """As `Consumer.claim`, for this partition alone. With no `order`, it only hands back."""
        config = self._config
        args = claim_arguments(self._name, config)
        args += [self._retention, config.dead_bytes // self.partitions]
        # Repeating the number restores it, should a failover have lost it.
        args += [1 if self.partition.number else self.partitions, int(learn_first), *order]
        reply = _CLAIM(self._client, self._keys.shared, args)
        queue, span, rest, more_to_learn, drained, self.claim_again, watched, count, shed = reply
        self.watched, self.partitions = dict(watched), max(self.partitions, count)
        if shed:
            self._finish_shedding(shed)
        deliveries = self._deliveries(queue.decode(), span, rest)
        source = queue.decode() if deliveries else None
        return Batch(source, deliveries, bool(more_to_learn), bool(drained))

    def settle(self, batch: Batch, results: Sequence[Result]) -> None:
        header = [batch.queue, self._retention, self._config.verdict_bytes // self.partitions]
        values: list[bytes] = []
        start = size = 0
        for end, (delivery, result) in enumerate(zip(batch.deliveries, results, strict=True), 1):
            if result is None:
                encoded = b""
            elif type(result) is Rejection:
                encoded = b"!" + result.reason.encode(errors="replace")
            else:
                encoded = encode_verdict(result)
            values += (delivery.entry.removesuffix(self._suffix), encoded)
            size += len(encoded)
            # Verdicts over many classes can outweigh their messages.
            if size >= SETTLE_BYTES or end == len(results):
                contents = self._content_keys(batch.deliveries[start:end])
                args = [*header, *(entry.removesuffix(self._suffix) for entry in contents), *values]
                if _SETTLE(self._client, [*self._keys.shared, *contents.values()], args):
                    self._warn(SHEDDING.format("verdicts", "verdict_bytes"))
                values, start, size = [], end, 0

    def keep_alive(self, queue: QueueName) -> None:
        show_alive(self._client, self._keys.queue(queue), GROUP, self._name)

    def _deliveries(self, queue: str, span: list[Any], rest: list[Any]) -> list[Delivery]:
        """One that was deleted since the claim is left out. The next claim reports it lost."""
        with translated_errors(self._client):
            entries: Any = self._client.xrange(self._keys.queue(queue), *span) if span else []
        for entry, flat in rest:
            values = iter(flat)
            entries.append((entry, dict(zip(values, values, strict=False))))
        deliveries = [Delivery(entry + self._suffix, fields) for entry, fields in entries]
        self._fetch_contents(deliveries)
        return deliveries

    def _finish_shedding(self, shed: list[list[bytes]]) -> None:
        self._warn(SHEDDING.format("dead letters", "dead_bytes"))
        for letter, content in filter(None, shed):
            keys: list[str | bytes] = [*self._keys.shared, self._keys.content(content)]
            _REVIVE(self._client, keys, [letter, "discard"])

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

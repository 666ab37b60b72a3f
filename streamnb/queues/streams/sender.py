"""Put messages on a stream: each once, and no faster than workers take them off."""

import itertools
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import redis

from streamnb.connection import translated_errors
from streamnb.connection.deadline import retry_within
from streamnb.connection.limits import spans
from streamnb.connection.replicas import await_replicas
from streamnb.queues.interface import Fields, QueueName, Ticket
from streamnb.queues.messages import CONTENT_FIELDS, size_of
from streamnb.queues.pressure import wait_while_full
from streamnb.queues.streams.keys import QueueKeys, load_script
from streamnb.queues.streams.partitions import Partition, Partitions
from streamnb.values.config import Config
from streamnb.values.document import batched

# Lua copies and hashes all that passes through it, blocking Redis for up to 5 ms a megabyte. So a
# batch is small, and larger content than this travels in a key of its own.
MAX_INLINE_BYTES = 512 * 1024
_BATCH_BYTES = 2 * 2**20
_BATCH_MESSAGES = 500
_GRACE_SECONDS = 600
_ANNOUNCE_SECONDS = 1
_SEND = load_script("send")


class Sender:
    """Numbers its batches, so that Redis can tell a repeat after a lost reply from a new one."""

    def __init__(self, partitions: Partitions, config: Config) -> None:
        self._partitions = partitions
        self._turns = itertools.count(secrets.randbelow(config.partitions))
        self._announce_at = 0.0
        self._config = config
        self._name = secrets.token_hex(12)
        self._numbers = itertools.count(1)
        self._remember_seconds = int(config.send_timeout) + _GRACE_SECONDS

    def send(self, queue: QueueName, messages: Iterable[Fields]) -> Iterator[Ticket]:
        """Queue the messages in batches, yielding a ticket for each."""
        config = self._config
        count = config.partitions if queue == "classify" else 1
        capacity = max(config.queue_capacity // count, 1), config.queue_bytes // count
        most = min(_BATCH_MESSAGES, capacity[0]), min(_BATCH_BYTES, capacity[1] // 2)
        batches = map(_in_commands, batched(messages, size_of, *most))
        for batch in itertools.chain.from_iterable(batches):
            partition = self._next_partition() if count > 1 else self._partitions.first
            since, *entries = self._send_batch(partition, queue, batch, capacity).decode().split()
            milliseconds, suffix = int(since), partition.suffix
            yield from [Ticket(queue, entry + suffix, milliseconds) for entry in entries]

    def _next_partition(self) -> Partition:
        partitions, count = self._partitions, self._config.partitions
        # Again and again, in case Redis has gone back in time.
        if time.monotonic() >= self._announce_at:
            self._write(partitions.first, lambda client: partitions.announce(count, client))
            self._announce_at = time.monotonic() + _ANNOUNCE_SECONDS
        return partitions[next(self._turns) % count]

    def _send_batch(
        self, partition: Partition, queue: QueueName, batch: list[Fields], capacity: tuple[int, int]
    ) -> bytes:
        contents: dict[bytes, bytes] = {}
        values: list[int | bytes] = []
        total = 0
        for fields in batch:
            total += (size := size_of(fields))
            if size > MAX_INLINE_BYTES:
                fields = _set_aside(fields, partition.keys, contents)
            values.append(2 * len(fields))
            values.extend(itertools.chain.from_iterable(fields.items()))

        # Only one batch at a time can be on its way from one thread of one process.
        sender = partition.keys.sender(f"{self._name}:{os.getpid()}:{threading.get_ident()}")
        keys: list[str | bytes] = [*partition.keys.shared, sender, *contents]
        header = [queue, next(self._numbers), self._remember_seconds, len(batch), total, *capacity]
        while True:
            retry_within(
                lambda: self._upload(partition.client, contents), self._config.send_timeout
            )
            status, result = self._write(partition, lambda c: _SEND(c, keys, header + values))
            if status == b"sent":
                return bytes(result)
            self._wait_for_capacity(queue, lambda: _SEND(partition.client, keys, header))

    def _upload(self, client: redis.Redis, contents: dict[bytes, bytes]) -> None:
        for key, content in contents.items():
            with translated_errors(client):
                # It expires if we die before the message is queued.
                client.set(key, content, ex=2 * self._remember_seconds)

    def _write[T](self, partition: Partition, write: Callable[[redis.Redis], T]) -> T:
        """Repeat an idempotent write until Redis, and enough of its replicas, have it."""
        replicas = self._config.wait_replicas

        def attempt() -> T:
            if not replicas:
                return write(partition.client)
            client: Any = partition.client
            with translated_errors(client), client.client() as pinned:
                replicate = partial(await_replicas, pinned.connection, partition.keys.replicated)
                replicate(replicas)  # With too few, refuse before anything is queued.
                result = write(pinned)
                replicate(replicas)
                return result

        return retry_within(attempt, self._config.send_timeout)

    def _wait_for_capacity(self, queue: str, ask: Callable[[], list[bytes]]) -> None:
        def head_if_full() -> bytes | None:
            reply = retry_within(ask, self._config.send_timeout)
            return reply[1] if reply[0] == b"full" else None

        name = f"{queue} queue of model {self._config.model!r}"
        limits = "queue_capacity and queue_bytes"
        wait_while_full(head_if_full, self._config.send_timeout, name, limits)


def _in_commands(batch: list[Fields]) -> Iterator[list[Fields]]:
    """Cut a batch whose messages have too many fields for one command."""
    # A count, names and values. A batch has at most four contents to set aside, which also fit.
    arguments = 1 + 2 * max(map(len, batch))
    return (batch[span] for span in spans(len(batch), arguments))


def _set_aside(fields: Fields, keys: QueueKeys, contents: dict[bytes, bytes]) -> Fields:
    for name in CONTENT_FIELDS:
        if content := fields.get(name):
            key = secrets.token_hex(16).encode()
            contents[keys.content(key)] = content
            size = b"%d" % len(content)
            return {**fields, name: b"", b"content_key": key, b"content_bytes": size}
    return fields

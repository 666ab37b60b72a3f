"""Put messages on a stream: each once, and no faster than workers take them off."""

import itertools
import os
import secrets
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import redis

from streamnb.connection import retry, translated_errors
from streamnb.queues.interface import Fields, QueueName, Ticket
from streamnb.queues.messages import CONTENT_FIELDS
from streamnb.queues.streams.keys import Keys, load_script
from streamnb.values.config import Config
from streamnb.values.document import batched
from streamnb.values.errors import QueueFull

# Lua copies and hashes all that passes through it, blocking Redis for up to 5 ms a megabyte. So a
# batch is small, and larger content than this travels in a key of its own.
MAX_INLINE_BYTES = 512 * 1024
_BATCH_BYTES = 2 * 2**20
_BATCH_MESSAGES = 500
_GRACE_SECONDS = 600
_SEND = load_script("send")


class Sender:
    """Numbers its batches, so that Redis can tell a repeat after a lost reply from a new one."""

    def __init__(self, client: redis.Redis, keys: Keys, config: Config) -> None:
        self._client = client
        self._keys = keys
        self._config = config
        self._name = secrets.token_hex(12)
        self._numbers = itertools.count(1)
        self._remember_seconds = int(config.send_timeout) + _GRACE_SECONDS

    def send(self, queue: QueueName, messages: Iterable[Fields]) -> Iterator[Ticket]:
        """Queue the messages in batches, yielding a ticket for each."""
        max_messages = min(_BATCH_MESSAGES, self._config.queue_capacity)
        max_bytes = min(_BATCH_BYTES, self._config.queue_bytes // 2)
        for batch in batched(messages, _size, max_messages, max_bytes):
            since, *entries = self._send_batch(queue, batch).decode().split()
            milliseconds = int(since)
            yield from [Ticket(queue, entry, milliseconds) for entry in entries]

    def _send_batch(self, queue: QueueName, batch: list[Fields]) -> bytes:
        contents: dict[bytes, bytes] = {}
        values: list[int | bytes] = []
        total = 0
        for fields in batch:
            total += (size := _size(fields))
            if size > MAX_INLINE_BYTES:
                fields = self._set_aside(fields, contents)
            values.append(2 * len(fields))
            values.extend(itertools.chain.from_iterable(fields.items()))

        config = self._config
        # Only one batch at a time can be on its way from one thread of one process.
        sender = self._keys.sender(f"{self._name}:{os.getpid()}:{threading.get_ident()}")
        keys: list[str | bytes] = [*self._keys.shared, sender, *contents]
        header = [queue, next(self._numbers), self._remember_seconds, len(batch), total]
        header += [config.queue_capacity, config.queue_bytes]
        while True:
            retry(lambda: self._upload(contents), config.send_timeout)
            status, result = self._run(keys, header + values)
            if status == b"sent":
                return result
            self._wait_for_room(queue, keys, header)

    def _set_aside(self, fields: Fields, contents: dict[bytes, bytes]) -> Fields:
        for name in CONTENT_FIELDS:
            if content := fields.get(name):
                key = secrets.token_hex(16).encode()
                contents[self._keys.content(key)] = content
                size = b"%d" % len(content)
                return {**fields, name: b"", b"content_key": key, b"content_bytes": size}
        return fields

    def _upload(self, contents: dict[bytes, bytes]) -> None:
        for key, content in contents.items():
            with translated_errors(self._client):
                # It expires if we die before the message is queued.
                self._client.set(key, content, ex=2 * self._remember_seconds)

    def _run(self, keys: Sequence[str | bytes], args: list[Any]) -> tuple[bytes, bytes]:
        status, result = retry(lambda: _SEND(self._client, keys, args), self._config.send_timeout)
        return status, result

    def _wait_for_room(self, queue: str, keys: Sequence[str | bytes], header: list[Any]) -> None:
        head, moved = None, time.monotonic()
        while (reply := self._run(keys, header))[0] == b"full":
            still = time.monotonic() - moved
            if reply[1] != head:
                head, moved = reply[1], time.monotonic()
            elif still >= self._config.send_timeout:
                raise QueueFull(
                    f"The {queue} queue of model {self._config.model!r} is full and has not moved "
                    f"for {self._config.send_timeout:g} s. Start a worker (`streamnb work`), or "
                    "raise queue_capacity and queue_bytes."
                )
            time.sleep(min(0.002 + still / 4, 0.1))


def _size(fields: Fields) -> int:
    return sum(map(len, fields.values()))

"""The partitions of a model's queues. Each has a cluster slot, and so a client, of its own.

Lessons and the number of partitions are in partition 0. That number only grows, and a sender
raises it before it uses a partition, so whoever reads it finds every message.
"""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import redis

from streamnb.connection import client_for, connect, retry, translated_errors
from streamnb.queues.streams.keys import QueueKeys, load_script
from streamnb.values.config import Config
from streamnb.values.errors import Unavailable

_COUNT = load_script("count")
_PAUSE_SECONDS = 0.1


class Partition:
    def __init__(self, model: str, number: int, client: redis.Redis) -> None:
        self.number, self.client, self.keys = number, client, QueueKeys(model, number)
        self.suffix = f"@{number}" if number else ""
        """Ends the names of its entries, since two streams may give the same id."""


class Partitions:
    """Threads may share it."""

    def __init__(self, config: Config) -> None:
        self._model = config.model
        self.first = Partition(config.model, 0, connect(config, QueueKeys(config.model).prefix))
        self._opened = {0: self.first}

    def __getitem__(self, number: int) -> Partition:
        if number not in self._opened:
            client = client_for(self.first.client, QueueKeys(self._model, number).prefix)
            self._opened.setdefault(number, Partition(self._model, number, client))
        return self._opened[number]

    def holding(self, name: str) -> Partition:
        """Return the partition of a ticket's entry."""
        return self[int(name.partition("@")[2] or 0)]

    def every(self, patience: float = 0) -> list[Partition]:
        """Return all that any sender has used."""
        first = self.first
        count = retry(lambda: _COUNT(first.client, first.keys.shared, [1]), patience)
        return [self[number] for number in range(count)]

    def announce(self, count: int, client: redis.Redis) -> None:
        """Make sure that readers look at this many. `client` is on the first one's node."""
        _COUNT(client, self.first.keys.shared, [count])

    def close(self) -> None:
        for partition in list(self._opened.values()):
            partition.client.close()


class PartitionWatch:
    """Waits for news in any partition. One XREAD cannot span slots, so each has a thread."""

    def __init__(self) -> None:
        self._reading: set[Partition] = set()
        self._ended: SimpleQueue[tuple[Partition, bool | Exception]] = SimpleQueue()

    def wait(
        self, cursors: Mapping[Partition, Mapping[Any, Any]], seconds: float
    ) -> Sequence[Partition]:
        """Return some partitions with entries past their cursors; none if the time is up."""
        if len(cursors) == 1 and not self._reading:
            return [each for each in cursors if _has_news(each, cursors[each], seconds)]
        if news := self._collect(0):
            return news
        for partition in cursors.keys() - self._reading:
            self._reading.add(partition)
            arguments = partition, dict(cursors[partition]), seconds
            threading.Thread(target=self._read, args=arguments, daemon=True).start()
        return self._collect(seconds)

    def _read(self, partition: Partition, cursors: Mapping[Any, Any], seconds: float) -> None:
        try:
            self._ended.put((partition, _has_news(partition, cursors, seconds)))
        except Unavailable:
            time.sleep(_PAUSE_SECONDS)  # Or a waiter would spin while the node is away.
            self._ended.put((partition, False))
        except Exception as error:
            self._ended.put((partition, error))

    def _collect(self, seconds: float) -> list[Partition]:
        news = []
        with suppress(Empty):
            while True:
                partition, result = self._ended.get(timeout=seconds)
                self._reading.remove(partition)
                seconds = 0
                if isinstance(result, Exception):
                    raise result
                if result:
                    news.append(partition)
        return news


def _has_news(partition: Partition, cursors: Any, seconds: float) -> bool:
    with translated_errors(partition.client):
        return bool(partition.client.xread(cursors, count=1, block=max(1, int(seconds * 1000))))

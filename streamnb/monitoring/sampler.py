"""Look at Redis and the queues in the background, so that a scrape or a probe never waits."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import redis

from streamnb.connection import ask_redis, connect
from streamnb.queues import QueueStats, open_queues
from streamnb.store.keys import Keys
from streamnb.store.state import parse_state
from streamnb.store.trends import fetch_trends
from streamnb.store.usage import memory_by_part
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError
from streamnb.values.trends import Period

log = logging.getLogger("streamnb.monitoring")


_SAMPLE_SECONDS = 2.0
_STALE_SECONDS = 10.0
_WEIGH_SECONDS = 30.0


class ModelSample(NamedTuple):
    documents: int = 0
    vocabulary: int = 0
    memory: int = 0
    recent: Period | None = None


class Sampler[T]:
    """Reads from a source now and then, and opens it anew after an error."""

    def __init__(self, open_source: Callable[[], Any], read: Callable[[Any], T]) -> None:
        self._open, self._read = open_source, read
        self._sample: tuple[float, T] | None = None
        self._closing = threading.Event()
        threading.Thread(target=self._run, name="streamnb-sampler", daemon=True).start()

    def latest(self) -> T | None:
        """Return None while the source fails or hangs."""
        sample = self._sample
        return sample[1] if sample and time.monotonic() - sample[0] < _STALE_SECONDS else None

    def close(self) -> None:
        self._closing.set()

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                with closing(self._open()) as source:
                    while not self._closing.is_set():
                        value = self._read(source)
                        self._sample = time.monotonic(), value
                        self._closing.wait(_SAMPLE_SECONDS)
            except StreamnbError as error:
                self._sample = None
                log.debug("Cannot take a sample for the metrics. %s", error)
                self._closing.wait(_SAMPLE_SECONDS)


def sample_queues(config: Config) -> Sampler[QueueStats]:
    return Sampler(lambda: open_queues(config), lambda queues: queues.stats())


def sample_model(config: Config) -> Sampler[ModelSample]:
    keys, memory, weigh_at = Keys(config.model), 0, 0.0
    recent: Period | None = None

    def read(client: redis.Redis) -> ModelSample:
        nonlocal memory, recent, weigh_at
        fields: Any = client.hgetall(keys.model)
        if not (state := parse_state(fields)):
            return ModelSample()
        if time.monotonic() >= weigh_at:
            memory = sum(memory_by_part(client, keys, state).values())
            recent = fetch_trends(client, keys, state).recent
            weigh_at = time.monotonic() + _WEIGH_SECONDS
        return ModelSample(state.documents, state.vocabulary, memory, recent)

    return Sampler(lambda: connect(config), lambda client: ask_redis(client, lambda: read(client)))

"""A look at a model that loads no kernels, and costs the same at any model size."""

from typing import Any

import redis

from streamnb.connection import connect, translated_errors
from streamnb.store.head import Head, parse_head, stats_of
from streamnb.store.keys import Keys
from streamnb.values.config import Config
from streamnb.values.stats import Stats


def read_stats(config: Config) -> Stats:
    with connect(config) as client, translated_errors(client):
        return stats_of(_read_head(client, config))


def read_memory(config: Config) -> int:
    """Return Redis's estimate of the bytes that the model takes; zero if it will not say."""
    with connect(config) as client, translated_errors(client):
        head = _read_head(client, config)
        pipeline = client.pipeline(transaction=False)
        for key in Keys(config.model).all(head) if head else ():
            pipeline.memory_usage(key, samples=200)
        return sum(size for size in pipeline.execute(raise_on_error=False) if isinstance(size, int))


def _read_head(client: redis.Redis, config: Config) -> Head | None:
    fields: Any = client.hgetall(Keys(config.model).model)
    return parse_head(fields)

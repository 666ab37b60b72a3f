"""The review list in Redis. Each message has a key of its own, which Redis expires unaided."""

import hashlib
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import redis
from msgspec.structs import replace

from streamnb.connection import Script, ask_redis, retry
from streamnb.features.identity import digests
from streamnb.queues.decoder import decode_document
from streamnb.queues.encoder import encode_document
from streamnb.queues.interface import Delivery
from streamnb.queues.messages import VERSION, VERSIONS, size_of
from streamnb.review.preview import Preview, preview_of
from streamnb.store.keys import Keys
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.verdict import Verdict

_KEEP = Script(Path(__file__).with_name("keep.lua"))
_PREVIEW_CHARACTERS = 2000


class Unsure(msgspec.Struct, frozen=True):
    """A message that waits for a label. `kept` is in seconds since 1970."""

    name: str
    kept: float
    verdict: Verdict
    preview: Preview


class ReviewList:
    """A full list takes no more, so that messages stay put while someone reads them."""

    def __init__(self, client: redis.Redis, config: Config) -> None:
        self._client, self._config = client, config
        self._order = f"{Keys(config.model).prefix}:review"
        self._sizes = f"{self._order}:sizes"

    def add(self, document: Document, verdict: Verdict) -> bool:
        """Keep a message if it fits and is not there yet. Return False if the list is full."""
        config = self._config
        name = hashlib.sha256(repr((document.id, digests([document]))).encode()).hexdigest()[:32]
        preview = preview_of(document, _PREVIEW_CHARACTERS)
        shown = Unsure(name, time.time(), replace(verdict, explanations=None), preview)
        fields = {b"version": VERSION, b"shown": msgspec.json.encode(shown)}
        fields |= encode_document(document)
        size, lifetime = size_of(fields), int(config.review_retention * 1000)
        keys = [self._order, self._sizes, self._key(name)]
        arguments = [name, size, config.review_messages, config.review_bytes, lifetime]
        arguments += chain.from_iterable(fields.items())
        return bool(retry(lambda: _KEEP(self._client, keys, arguments), 0))

    def oldest(self, most: int) -> tuple[int, list[Unsure]]:
        """Return how many messages wait, and the first few."""

        def read(client: Any) -> tuple[int, list[Unsure]]:
            seconds, microseconds = client.time()
            names = client.zrangebyscore(self._order, seconds * 1000 + microseconds / 1000, "+inf")
            pipeline = client.pipeline(transaction=False)
            for name in names[:most]:
                pipeline.hmget(self._key(name.decode()), "version", "shown")
            found = [shown for version, shown in pipeline.execute() if version in VERSIONS]
            return len(names), [msgspec.json.decode(each, type=Unsure) for each in found]

        return self._run(read)

    def document(self, name: str) -> Document | None:
        """Return a message as it was classified. Labelled twice, it is still learned once."""
        if not (fields := self._run(lambda client: client.hgetall(self._key(name)))):
            return None
        return replace(decode_document(Delivery(name.encode(), fields)), key=f"review:{name}")

    def remove(self, name: str) -> bool:
        """Delete a message. Return whether it was there."""

        def delete(client: Any) -> bool:
            steps = client.pipeline(transaction=False).unlink(self._key(name))
            return bool(steps.hdel(self._sizes, name).zrem(self._order, name).execute()[0])

        return self._run(delete)

    def clear(self) -> None:
        for name in self._run(lambda client: client.zrange(self._order, 0, -1)):
            self.remove(name.decode())

    def _key(self, name: str) -> str:
        return f"{self._order}:message:{name}"

    def _run[T](self, commands: Callable[[Any], T]) -> T:
        return ask_redis(self._client, lambda: commands(self._client))

"""The review list in Redis. Each message has a key of its own, which Redis expires unaided."""

import hashlib
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import redis
from msgspec.structs import replace

from streamnb.connection import Script, ask_redis, retry
from streamnb.features.identity import digests
from streamnb.queues.decoder import decode_document
from streamnb.queues.encoder import encode_document
from streamnb.queues.interface import Delivery, Fields
from streamnb.queues.messages import VERSION, VERSIONS, size_of
from streamnb.review.preview import Preview, preview_of
from streamnb.review.recent import MOST_LESSONS
from streamnb.store.keys import Keys
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.verdict import Verdict

_KEEP = Script(Path(__file__).with_name("keep.lua"))
_PREVIEW_CHARACTERS = 2000
_FULL = "full"


class Unsure(msgspec.Struct, frozen=True):
    """A message that waits for a label. `kept` is in seconds since 1970."""

    name: str
    kept: float
    verdict: Verdict
    preview: Preview


class Waiting(NamedTuple):
    """How many messages wait, the first few, and whether others have found no room."""

    total: int
    messages: list[Unsure]
    is_full: bool


class ReviewList:
    """A full list takes no more, so that messages stay put while someone reads them.

    A labelled message is set aside under its lesson's id, so that an undo can bring it back.
    """

    def __init__(self, client: redis.Redis, config: Config) -> None:
        self._client, self._config = client, config
        self._order = f"{Keys(config.model).prefix}:review"
        self._sizes, self._labelled = f"{self._order}:sizes", f"{self._order}:labelled"

    def add(self, document: Document, verdict: Verdict) -> bool:
        """Keep a message if it fits and is not there yet. Return False if the list is full."""
        config = self._config
        name = _hashed(repr((document.id, digests([document]))))
        preview = preview_of(document, _PREVIEW_CHARACTERS)
        shown = Unsure(name, time.time(), replace(verdict, explanations=None), preview)
        fields = {b"version": VERSION, b"shown": msgspec.json.encode(shown)}
        fields |= encode_document(document)
        lifetime = int(config.review_retention * 1000)
        return self._keep(name, fields, config.review_messages, config.review_bytes, lifetime)

    def oldest(self, most: int) -> Waiting:
        def read(client: Any) -> Waiting:
            seconds, microseconds = client.time()
            names = client.zrangebyscore(self._order, seconds * 1000 + microseconds / 1000, "+inf")
            found = _shown(client, [self._key(name.decode()) for name in names[:most]])
            is_full = bool(names) and client.hexists(self._sizes, _FULL)
            # One that was brought back expires a moment later than it would have.
            messages = sorted(filter(None, found), key=lambda each: each.kept)
            return Waiting(len(names), messages, is_full)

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
            return bool(steps.hdel(self._sizes, name, _FULL).zrem(self._order, name).execute()[0])

        return self._run(delete)

    def set_aside(self, name: str, id: str) -> None:
        """Take a message off the list. It stays while it is among the latest, until it expires."""

        def move(client: Any) -> None:
            # Scores are a running total of bytes, so a difference is what has come since.
            newest = client.zrange(self._labelled, 0, -1, desc=True, withscores=True)
            total = (newest[0][1] if newest else 0) + int(client.hget(self._sizes, name) or 1)
            for place, (key, then) in enumerate(newest, 1):
                if place >= MOST_LESSONS or total - then > self._config.review_bytes:
                    client.unlink(key)
                    client.zrem(self._labelled, key)
            if (lifetime := client.pttl(self._key(name))) > 0:
                client.zadd(self._labelled, {self._aside(id): total})
                client.pexpire(self._labelled, max(lifetime, client.pttl(self._labelled)))
                with suppress(redis.ResponseError):  # Someone else has just labelled it.
                    client.rename(self._key(name), self._aside(id))

        self._run(move)
        self.remove(name)

    def labelled(self, ids: Iterable[str]) -> list[Unsure | None]:
        """Return the message that is set aside for each lesson, if any."""
        keys = list(map(self._aside, ids))
        return self._run(lambda client: _shown(client, keys))

    def bring_back(self, id: str) -> None:
        """Return a lesson's message to its old place, even on a list that has filled since."""
        key = self._aside(id)
        fields, lifetime = self._run(lambda client: (client.hgetall(key), client.pttl(key)))
        if fields and lifetime > 0:
            name = msgspec.json.decode(fields[b"shown"], type=Unsure).name
            self._keep(name, fields, sys.maxsize, sys.maxsize, lifetime)
            self._run(lambda client: (client.unlink(key), client.zrem(self._labelled, key)))

    def clear(self) -> None:
        for name in self._run(lambda client: client.zrange(self._order, 0, -1)):
            self.remove(name.decode())
        self._run(
            lambda client: client.unlink(*client.zrange(self._labelled, 0, -1), self._labelled)
        )

    def _keep(self, name: str, fields: Fields, most: int, most_bytes: int, lifetime: int) -> bool:
        keys = [self._order, self._sizes, self._key(name)]
        arguments = [name, size_of(fields), most, most_bytes, lifetime, *chain(*fields.items())]
        return bool(retry(lambda: _KEEP(self._client, keys, arguments), 0))

    def _key(self, name: str) -> str:
        return f"{self._order}:message:{name}"

    def _aside(self, id: str) -> str:
        return f"{self._labelled}:{_hashed(id)}"

    def _run[T](self, commands: Callable[[Any], T]) -> T:
        return ask_redis(self._client, lambda: commands(self._client))


def _shown(client: Any, keys: list[str]) -> list[Unsure | None]:
    pipeline = client.pipeline(transaction=False)
    for key in keys:
        pipeline.hmget(key, "version", "shown")
    return [
        msgspec.json.decode(shown, type=Unsure) if version in VERSIONS else None
        for version, shown in pipeline.execute()
    ]


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]

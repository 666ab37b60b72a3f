"""Put unsure messages on the review list from a thread, so that no verdict waits for Redis."""

import logging
import threading
from collections.abc import Iterable
from contextlib import suppress

import redis
from msgspec.structs import replace

from streamnb.connection import connect
from streamnb.review.waiting import ReviewList
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument, StreamnbError
from streamnb.values.verdict import Verdict

log = logging.getLogger("streamnb.review")

_BATCH_SECONDS = 0.5
_MAX_WAITING_BYTES = 8 * 2**20
_CLOSE_SECONDS = 3


class Keeper:
    """Does nothing unless `review` is set. Messages that do not fit, or fail, are passed over."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._waiting: list[tuple[Document, Verdict]] = []
        self._waiting_bytes = 0
        self._client: redis.Redis | None = None
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="streamnb-review", daemon=True)
        if config.review:
            self._thread.start()

    def offer(self, documents: Iterable[Document], verdicts: Iterable[Verdict]) -> None:
        if not self._config.review:
            return
        with self._lock:
            for document, verdict in zip(documents, verdicts, strict=True):
                if verdict.outcome != "unsure":
                    continue
                if len(self._waiting) >= self._config.review_messages:
                    return
                if (size := self._waiting_bytes + document.size) <= _MAX_WAITING_BYTES:
                    bare = replace(document, metadata=None, user=None, labels=None)
                    self._waiting.append((bare, replace(verdict, metadata=None)))
                    self._waiting_bytes = size

    def close(self) -> None:
        self._closing.set()
        if self._config.review:
            self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        is_last, problem = False, None
        while not is_last:
            is_last = self._closing.wait(_BATCH_SECONDS)
            with self._lock:
                batch, self._waiting, self._waiting_bytes = self._waiting, [], 0
            try:
                self._keep(batch)
            except StreamnbError as error:
                if problem != str(error):
                    log.warning("Unsure messages are not being kept for review. %s", error)
                problem = str(error)
        if self._client:
            self._client.close()

    def _keep(self, batch: list[tuple[Document, Verdict]]) -> None:
        for document, verdict in batch:
            self._client = self._client or connect(self._config)
            with suppress(InvalidDocument):  # A title of over a megabyte, say.
                if not ReviewList(self._client, self._config).add(document, verdict):
                    return

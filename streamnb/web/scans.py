"""The operations that scan a whole model: its strongest features, and its remembered verdicts."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import astuple, replace

from streamnb.classifier import Classifier, LiveModel
from streamnb.values.config import Config
from streamnb.values.remembered import Remembered
from streamnb.web.requests import ListQuery

Features = dict[str, list[tuple[str, float]]]

_PER_CLASS = 15
_REST_PER_SECOND_OF_WORK = 20


class HistoryQuery(ListQuery, frozen=True):
    search: Annotated[
        str, Meta(max_length=5000, description="Parts of its id, Message-ID, user or class.")
    ] = ""
    until: Annotated[int | None, Meta(description="In microseconds since 1970.")] = None


class History(msgspec.Struct, frozen=True):
    """How many verdicts match, and the latest of them, newest first."""

    matches: int
    verdicts: list[Remembered]


class ScanApi:
    def __init__(self, model: LiveModel, config: Config) -> None:
        self._model, self._config = model, config
        self._lock = asyncio.Lock()  # So that waiting requests do not take up the loop's threads.
        self._features: _ScanCache[Features] = _ScanCache({})
        self._message_ids: _ScanCache[dict[str, str]] = _ScanCache({})

    async def features(self) -> Features:
        """List each class's strongest features. The list lags behind a model that is learning."""
        stats = self._model.stats()
        return await self._features(stats, self._best_features) if stats.classes else {}

    async def history(self, query: HistoryQuery) -> History:
        """Find remembered verdicts, as they were given. A lesson needs only the `id` of one."""
        async with self._lock:
            return await asyncio.to_thread(self._search, query)

    async def message_ids(self, ids: set[str]) -> dict[str, str]:
        """Return the Message-ID of those mails that are remembered. It lags behind the lessons."""

        def scan() -> dict[str, str]:
            return {it.id: it.message_id for it in self._all() if it.id in ids and it.message_id}

        settings = self._model.settings
        if not (ids and settings and settings.remember):
            return {}
        return await self._message_ids(ids, scan)

    def _best_features(self) -> Features:
        with self._classifier() as classifier:
            return classifier.best_features(_PER_CLASS)

    def _search(self, query: HistoryQuery) -> History:
        words = [word.strip("<>") for word in query.search.casefold().split()]
        latest: deque[Remembered] = deque(maxlen=query.limit)
        matches = 0
        for each in self._all():
            text = " ".join([it for it in astuple(each) if isinstance(it, str)]).casefold()
            if (query.until is None or each.at < query.until) and all(w in text for w in words):
                latest.append(each)
                matches += 1
        return History(matches, sorted(latest, key=lambda each: -each.at))

    def _all(self) -> Iterator[Remembered]:
        with self._classifier() as classifier:
            yield from classifier.history()

    def _classifier(self) -> Classifier:
        # On a connection of its own: the model's writer would keep lessons waiting meanwhile.
        return Classifier(config=replace(self._config, mirror=False))


class _ScanCache[T]:
    """For answers that the page asks for every few seconds.

    It scans in a thread, one at a time, and for a twentieth of the time at most.
    """

    def __init__(self, empty: T) -> None:
        self._found = empty
        self._found_for: object = None
        self._rest_until = 0.0
        self._lock = asyncio.Lock()

    async def __call__(self, question: object, scan: Callable[[], T]) -> T:
        """Return the latest answer, which may be to an earlier `question`."""
        # A client that hangs up cannot stop a scan, so it must not free the lock for another.
        return await asyncio.shield(self._latest(question, scan))

    async def _latest(self, question: object, scan: Callable[[], T]) -> T:
        async with self._lock:
            started = time.monotonic()
            if question != self._found_for and started >= self._rest_until:
                self._found, self._found_for = await asyncio.to_thread(scan), question
                now = time.monotonic()
                self._rest_until = now + _REST_PER_SECOND_OF_WORK * (now - started)
            return self._found

"""Remembered verdicts: searching them, and naming the mail that a lesson was about."""

import asyncio
from collections import deque
from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import astuple, replace
from starlette.requests import Request

from streamnb.classifier import Classifier, LiveModel
from streamnb.values.config import Config
from streamnb.values.remembered import Remembered
from streamnb.web.requests import Page, read_query
from streamnb.web.rested import Rested


class HistoryQuery(Page, frozen=True):
    search: Annotated[
        str, Meta(max_length=5000, description="Parts of its id, Message-ID, user or class.")
    ] = ""
    until: Annotated[int | None, Meta(description="In microseconds since 1970.")] = None


class History(msgspec.Struct, frozen=True):
    """How many verdicts match, and the latest of them, newest first."""

    matches: int
    verdicts: list[Remembered]


class HistoryApi:
    def __init__(self, model: LiveModel, config: Config) -> None:
        self._model, self._config = model, config
        self._lock = asyncio.Lock()  # So that waiting requests do not take up the loop's threads.
        self._cached: Rested[dict[str, str]] = Rested({})

    async def history(self, request: Request) -> History:
        """Find remembered verdicts, as they were given. A lesson needs only the `id` of one."""
        query = read_query(request, HistoryQuery)
        async with self._lock:
            return await asyncio.to_thread(self._search, query)

    async def message_ids(self, ids: set[str]) -> dict[str, str]:
        """Return the Message-ID of those mails that are remembered. It lags behind the lessons."""

        def scan() -> dict[str, str]:
            return {it.id: it.message_id for it in self._all() if it.id in ids and it.message_id}

        settings = self._model.settings
        return await self._cached(ids, scan) if ids and settings and settings.remember else {}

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
        # On a connection of its own: the model's writer would keep lessons waiting meanwhile.
        with Classifier(config=replace(self._config, mirror=False)) as classifier:
            yield from classifier.history()

"""The operations of someone who tends a model: review, undo, dead letters, queues and the fleet."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Annotated, Any

import msgspec
import redis
from msgspec import Meta
from msgspec.structs import asdict, replace
from starlette.exceptions import HTTPException

from streamnb.classifier.precedence import OTHER_CONTENT
from streamnb.classifier.undo import is_same_report, retraction_of
from streamnb.connection import connect
from streamnb.monitoring import Member, read_fleet
from streamnb.queues import DeadLetter, Queues, QueueStats, open_queues
from streamnb.review.preview import Preview, whole_of
from streamnb.review.recent import recent_lessons
from streamnb.review.review_list import ReviewList, Unsure
from streamnb.store.usage import read_trends
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import Lesson, Receipt, Taught
from streamnb.values.trends import Trends
from streamnb.web.documents import DocumentApi, unless_refused
from streamnb.web.messages import Label, as_labels
from streamnb.web.requests import ListQuery
from streamnb.web.scans import ScanApi

_SOURCE = "review"
_NAMING_CHARACTERS = 100
_GONE = "That message is no longer on the review list."
_NEW_ID = "Another message was learned under its id, so this one was learned under a new id."


class Review(msgspec.Struct, frozen=True):
    """How many messages wait, and the oldest.

    Attributes:
        keeping: This server's `review` setting.
        is_full: Messages have been turned away since one last left the list.
    """

    model: str
    keeping: bool
    waiting: int
    messages: list[Unsure]
    is_full: bool


class Recent(Taught, frozen=True):
    """A lesson. `message` names its document, if the review list or `remember` has kept that."""

    message: str | None = None


class Labels(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One label, unless the model is multi-label."""

    labels: Annotated[tuple[Label, ...], Meta(max_length=1000)]


class Undo(msgspec.Struct, frozen=True):
    """A lesson, as the recent ones list it."""

    id: str
    submitted: int
    user: str | None = None


class Letters(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Dead letters, each by its `letter`."""

    letters: Annotated[list[str], Meta(min_length=1, max_length=1000)]


class Count(msgspec.Struct, frozen=True):
    """How many there were."""

    count: int


class _Remote[S]:
    """Redis or a broker, opened on first use. It has its own threads, in case it hangs."""

    def __init__(self, open_it: Callable[[], S], threads: int) -> None:
        self._open, self._lock = open_it, threading.Lock()
        self._opened: Any = None
        self._threads = ThreadPoolExecutor(threads, "streamnb-http")

    async def __call__[T](self, use: Callable[[S], T]) -> T:
        return await asyncio.wrap_future(self._threads.submit(self._use, use))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        if self._opened:
            self._opened.close()

    def _use[T](self, use: Callable[[S], T]) -> T:
        with self._lock:
            self._opened = self._opened or self._open()
        return use(self._opened)


class AdminApi:
    def __init__(self, documents: DocumentApi, scans: ScanApi, config: Config) -> None:
        self._teach, self._scans, self._config = documents.teach, scans, config
        self._redis: _Remote[redis.Redis] = _Remote(lambda: connect(config), 2)
        # One, since RabbitMQ hides the dead letters from others while they are being listed.
        self._queues: _Remote[Queues] = _Remote(lambda: open_queues(config), 1)

    async def review(self, query: ListQuery) -> Review:
        """List the unsure messages that have waited longest for a label."""
        found = await self._on_list(lambda kept: kept.oldest(query.limit))
        return Review(self._config.model, self._config.review, *found)

    async def whole(self, name: str) -> Preview:
        """Give all of a waiting message, as text."""
        return await asyncio.to_thread(whole_of, await self._waiting(name))

    async def label(self, name: str, body: Labels) -> Receipt:
        """Teach the shared model a waiting message, and take it off the list."""
        document = replace(await self._waiting(name), labels=as_labels(body.labels))
        [receipt] = await self._teach([Lesson(document, source=_SOURCE)])
        if receipt.reason == OTHER_CONTENT:
            [receipt] = await self._teach([Lesson(replace(document, id=None), source=_SOURCE)])
            receipt = replace(receipt, reason=receipt.reason or _NEW_ID)
        if receipt.status in ("refused", "retired"):
            raise InvalidDocument(receipt.reason)
        await self._on_list(lambda kept: kept.set_aside(name, receipt.id or name))
        return receipt

    async def dismiss(self, name: str) -> Count:
        """Delete a waiting message, and learn nothing."""
        return Count(int(await self._on_list(lambda kept: kept.remove(name))))

    async def recent(self) -> list[Recent]:
        """List the latest lessons, from any interface, newest first."""
        lessons = await self._recent()
        ids = [each.id for each in lessons]
        labelled = await self._on_list(lambda kept: kept.labelled(ids))
        message_ids = await self._scans.message_ids(set(ids))
        return [
            Recent(
                **asdict(each), message=_naming(kept.preview) if kept else message_ids.get(each.id)
            )
            for each, kept in zip(lessons, labelled, strict=True)
        ]

    async def undo(self, body: Undo) -> Receipt:
        """Take back a recent lesson for the one before it. A reviewed message waits again."""
        recent = await self._recent()
        for taught in recent:
            if Undo(taught.id, taught.submitted, taught.user) == body:
                halves = [taught, *(each for each in recent if is_same_report(taught, each))]
                receipt = unless_refused((await self._teach(list(map(retraction_of, halves))))[0])
                if taught.source == _SOURCE and receipt.status not in ("superseded", "expired"):
                    await self._on_list(lambda kept: kept.bring_back(body.id))
                return receipt
        raise HTTPException(
            404, "That lesson has changed, or is no longer recent. Unlearn it by id."
        )

    async def dead(self, query: ListQuery) -> list[DeadLetter]:
        """List the oldest dead letters."""
        return await self._queues(lambda queues: list(islice(queues.dead_letters(), query.limit)))

    async def retry(self, body: Letters) -> Count:
        """Queue dead letters again."""
        return Count(await self._queues(lambda queues: queues.retry_dead(body.letters)))

    async def discard(self, body: Letters) -> Count:
        """Delete dead letters."""
        return Count(await self._queues(lambda queues: queues.discard_dead(body.letters)))

    async def queues(self) -> QueueStats:
        """Give each queue's lag, and the numbers of verdicts and dead letters."""
        return await self._queues(lambda queues: queues.stats())

    async def fleet(self) -> list[Member]:
        """List the running workers and servers, with their throughput."""
        return await self._redis(lambda client: read_fleet(client, self._config.model))

    async def trends(self) -> Trends:
        """Give the verdicts, and their agreement with lessons, by hour and by day."""
        return await self._redis(lambda client: read_trends(client, self._config))

    def close(self) -> None:
        self._redis.close()
        self._queues.close()

    async def _waiting(self, name: str) -> Document:
        document = await self._on_list(lambda kept: kept.document(name))
        if not document:
            raise HTTPException(404, _GONE)
        return document

    async def _recent(self) -> list[Taught]:
        return await self._redis(lambda client: recent_lessons(client, self._config.model))

    async def _on_list[T](self, use: Callable[[ReviewList], T]) -> T:
        return await self._redis(lambda client: use(ReviewList(client, self._config)))


def _naming(preview: Preview) -> str:
    return (preview.subject or preview.text or preview.sender)[:_NAMING_CHARACTERS]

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
from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamnb.classifier.undo import is_same_report, retraction_of
from streamnb.connection import connect
from streamnb.monitoring import Member, read_fleet
from streamnb.queues import DeadLetter, Queues, QueueStats, open_queues
from streamnb.review.recent import recent_lessons
from streamnb.review.review_list import ReviewList, Unsure
from streamnb.store.usage import read_trends
from streamnb.values.config import Config
from streamnb.values.lesson import Lesson, Receipt, Taught
from streamnb.values.trends import Trends
from streamnb.web.documents import DocumentApi, unless_refused
from streamnb.web.messages import Label, as_labels
from streamnb.web.requests import read_json

_LISTED = 20
_GONE = "That message is no longer on the review list."


class Review(msgspec.Struct, frozen=True):
    """How many messages wait, and the oldest. `keeping` is this server's `review` setting."""

    model: str
    keeping: bool
    waiting: int
    messages: list[Unsure]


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

    def __init__(self, open_it: Callable[[], S]) -> None:
        self._open, self._lock = open_it, threading.Lock()
        self._opened: Any = None
        self._threads = ThreadPoolExecutor(2, "streamnb-http")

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
    def __init__(self, documents: DocumentApi, config: Config) -> None:
        self._teach, self._config = documents.teach, config
        self._redis: _Remote[redis.Redis] = _Remote(lambda: connect(config))
        self._queues: _Remote[Queues] = _Remote(lambda: open_queues(config))

    async def review(self, request: Request) -> Review:
        """List the unsure messages that have waited longest for a label."""
        found = await self._on_list(lambda kept: kept.oldest(_LISTED))
        return Review(self._config.model, self._config.review, *found)

    async def label(self, request: Request) -> Receipt:
        """Teach the shared model a waiting message, and take it off the list."""
        name, asked = request.path_params["name"], await read_json(request, self._config, Labels)
        if not (document := await self._on_list(lambda kept: kept.document(name))):
            raise HTTPException(404, _GONE)
        lesson = Lesson(replace(document, labels=as_labels(asked.labels)), source="review")
        receipt = unless_refused((await self._teach([lesson]))[0])
        await self._on_list(lambda kept: kept.remove(name))
        return receipt

    async def dismiss(self, request: Request) -> Count:
        """Delete a waiting message, and learn nothing."""
        name = request.path_params["name"]
        return Count(int(await self._on_list(lambda kept: kept.remove(name))))

    async def recent(self, request: Request) -> list[Taught]:
        """List the latest lessons, from any interface, newest first."""
        return await self._redis(lambda client: recent_lessons(client, self._config.model))

    async def undo(self, request: Request) -> Receipt:
        """Take back a recent lesson for the one before it, unless a later one stands."""
        asked = await read_json(request, self._config, Undo)
        recent = await self.recent(request)
        for taught in recent:
            if Undo(taught.id, taught.submitted, taught.user) == asked:
                halves = [taught, *(each for each in recent if is_same_report(taught, each))]
                return unless_refused((await self._teach(list(map(retraction_of, halves))))[0])
        raise HTTPException(
            404, "That lesson has changed, or is no longer recent. Unlearn it by id."
        )

    async def dead(self, request: Request) -> list[DeadLetter]:
        """List the oldest dead letters."""
        return await self._queues(lambda queues: list(islice(queues.dead_letters(), _LISTED)))

    async def retry(self, request: Request) -> Count:
        """Queue dead letters again."""
        asked = await read_json(request, self._config, Letters)
        return Count(await self._queues(lambda queues: queues.retry_dead(asked.letters)))

    async def discard(self, request: Request) -> Count:
        """Delete dead letters."""
        asked = await read_json(request, self._config, Letters)
        return Count(await self._queues(lambda queues: queues.discard_dead(asked.letters)))

    async def queues(self, request: Request) -> QueueStats:
        """Give each queue's lag, and the numbers of verdicts and dead letters."""
        return await self._queues(lambda queues: queues.stats())

    async def fleet(self, request: Request) -> list[Member]:
        """List the running workers and servers, with their throughput."""
        return await self._redis(lambda client: read_fleet(client, self._config.model))

    async def trends(self, request: Request) -> Trends:
        """Give the verdicts, and their agreement with lessons, by hour and by day."""
        return await self._redis(lambda client: read_trends(client, self._config))

    def close(self) -> None:
        self._redis.close()
        self._queues.close()

    async def _on_list[T](self, use: Callable[[ReviewList], T]) -> T:
        return await self._redis(lambda client: use(ReviewList(client, self._config)))

"""The operations on documents: classify, explain, preview, learn and unlearn."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import msgspec
from msgspec import Meta, Raw
from msgspec.structs import replace
from starlette.requests import Request

from streamnb.classifier import LiveModel
from streamnb.encoders import NOT_LOADED
from streamnb.monitoring import Meter
from streamnb.monitoring.watchdog import Watchdog
from streamnb.queues.messages import Detail
from streamnb.review.keeper import Keeper
from streamnb.review.preview import Preview, preview_of
from streamnb.values.config import Config
from streamnb.values.document import Document, batched
from streamnb.values.errors import InvalidDocument, Unavailable
from streamnb.values.lesson import Lesson, Receipt
from streamnb.values.stats import Stats
from streamnb.values.verdict import USUAL_EXPLAINED, Verdict
from streamnb.web.messages import Documents, Pacer, Query, as_labels
from streamnb.web.replies import JSON
from streamnb.web.requests import MAIL, read_body

# Each slice holds the loop for a millisecond or two.
_CLASSIFIED_AT_A_TIME, _EXPLAINED_AT_A_TIME = 128, 4
_TAUGHT_AT_A_TIME, _TAUGHT_BYTES = 500, 2**20
_PREVIEW_CHARACTERS = 20_000
_OUT_OF_REACH = "Redis is out of reach. Try again shortly; the server's log has the cause."
_REPEAT = "Some of it may have been carried out. Mail, and text with an id, is safe to send again."


class ClassifyQuery(Query, frozen=True):
    top_probabilities: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        Meta(description="Of only this many classes, the likeliest first."),
    ] = None


class ExplainQuery(ClassifyQuery, frozen=True):
    top: Annotated[int, Meta(ge=1, le=1000, description="How many features.")] = USUAL_EXPLAINED
    perplexity: Annotated[bool, Meta(description="Add each class's perplexity.")] = False


class LessonQuery(Query, frozen=True):
    label: Annotated[tuple[str, ...], Meta(description="For messages that have none.")] = ()
    source: Annotated[
        str, Meta(max_length=200, description="Who teaches it. By default its user, or `http`.")
    ] = ""


class DocumentApi:
    """Classifies on the loop, as the mail fronts do, and teaches from a thread."""

    def __init__(
        self, model: LiveModel, config: Config, meter: Meter, keeper: Keeper, watchdog: Watchdog
    ) -> None:
        self._watchdog = watchdog
        self._model, self._config, self._meter, self._keeper = model, config, meter, keeper
        self._teaching = ThreadPoolExecutor(1, "streamnb-http-teach")
        self._pacer = Pacer()

    async def classify(self, request: Request, query: ClassifyQuery) -> Verdict | list[Verdict]:
        """Classify one message, or each of a batch."""
        return await self._answer(request, query, Detail(top_probabilities=query.top_probabilities))

    async def explain(self, request: Request, query: ExplainQuery) -> Verdict | list[Verdict]:
        """Classify, and give the features that decided it. Nothing is kept for review."""
        detail = Detail(query.top, query.perplexity, query.top_probabilities)
        return await self._answer(request, query, detail)

    async def preview(self, request: Request) -> Preview:
        """Decode one message to the text that a reader would see."""
        document = (await self._read(request, Query())).only()
        document.check()
        return await asyncio.to_thread(preview_of, document, _PREVIEW_CHARACTERS)

    async def learn(self, request: Request, query: LessonQuery) -> Receipt | list[Receipt]:
        """Learn one message, or each of a batch. The reply comes once Redis has it."""
        return await self._report(request, query, unlearn=False)

    async def unlearn(self, request: Request, query: LessonQuery) -> Receipt | list[Receipt]:
        """Take back a mail, or any message by its id; or each of a batch."""
        return await self._report(request, query, unlearn=True)

    async def stats(self) -> Stats:
        """Give the model's counters and settings, as this process last saw them."""
        self._need_a_model()
        return self._model.stats()

    async def teach(self, lessons: Sequence[Lesson]) -> list[Receipt]:
        if not self._model.is_connected:  # Or requests would queue, each to wait for Redis in turn.
            raise Unavailable(_OUT_OF_REACH)
        receipts = []
        # In parts, so that a mail front's reports get their turn.
        for some in batched(lessons, _size_of, _TAUGHT_AT_A_TIME, _TAUGHT_BYTES):
            try:
                taught = await self._model.teach_in(self._teaching, some)
            except Unavailable as error:
                raise Unavailable(f"{error} {_REPEAT}") from None
            self._meter.lessons(taught)
            receipts += taught
        return receipts

    def close(self) -> None:
        self._teaching.shutdown(cancel_futures=True)

    async def _read(self, request: Request, query: Query, cuts_mail: bool = False) -> Documents:
        body = await read_body(request, self._config, JSON, MAIL, cuts_mail=cuts_mail)
        return Documents(body, query)

    async def _answer(
        self, request: Request, query: Query, detail: Detail
    ) -> Verdict | list[Verdict]:
        documents = await self._read(request, query, cuts_mail=True)

        def judge(some: list[Document]) -> list[Verdict]:
            verdicts = self._verdicts(request, some, detail, documents.is_whole)
            if documents.is_whole and not detail.explain:  # A mail's start must never be learned.
                self._keeper.offer(some, verdicts)
            return verdicts

        if not documents.is_batch:
            return judge([documents.only()])[0]
        most = _EXPLAINED_AT_A_TIME if detail.explain else _CLASSIFIED_AT_A_TIME
        if (settings := self._model.settings) and settings.encoder:
            most = 1  # An encoder takes milliseconds for each.
        slices = documents.slices(most, self._pacer)
        return [_encoded(each) async for some in slices for each in judge(some)]

    def _verdicts(
        self, request: Request, documents: list[Document], detail: Detail, is_whole: bool
    ) -> list[Verdict]:
        started, state = time.monotonic(), request.scope["state"]
        size = sum([each.size for each in documents])
        self._watchdog.scan(state["client"], state["if_stuck"], size)
        try:
            verdicts = self._model.classify_many(documents, *detail, is_whole=is_whole)
        finally:
            self._watchdog.rest()
        if verdicts[0].outcome == "untrained":
            self._need_a_model()
            if verdicts[0].reason == NOT_LOADED:
                raise Unavailable(NOT_LOADED)
        seconds = (time.monotonic() - started) / len(verdicts)
        for verdict in verdicts:
            self._meter.message(verdict.outcome, seconds)
        return verdicts

    def _need_a_model(self) -> None:
        """A model that cannot be read must not pass for an empty one."""
        if not (self._model.is_connected or (self._model.is_loaded and self._config.mirror)):
            raise Unavailable(_OUT_OF_REACH)

    async def _report(
        self, request: Request, query: LessonQuery, unlearn: bool
    ) -> Receipt | list[Receipt]:
        documents = await self._read(request, query)

        def lesson_of(document: Document) -> Lesson:
            if document.labels is None and query.label:
                document = replace(document, labels=as_labels(query.label))
            source = query.source or ("" if document.user else "http")
            return Lesson(document, unlearn, source=source)

        if not documents.is_batch:
            return unless_refused((await self.teach([lesson_of(documents.only())]))[0])
        # All are read first, so that a malformed batch teaches nothing.
        slices = documents.slices(_CLASSIFIED_AT_A_TIME, self._pacer)
        return await self.teach([lesson_of(each) async for some in slices for each in some])


def unless_refused(receipt: Receipt) -> Receipt:
    if receipt.status == "refused":
        raise InvalidDocument(receipt.reason)
    return receipt


def _encoded(verdict: Verdict) -> Verdict:
    """Encoding a large batch's verdicts all at once would hold the loop."""
    return Raw(msgspec.json.encode(verdict))  # type: ignore[return-value]


def _size_of(lesson: Lesson) -> int:
    return lesson.document.size

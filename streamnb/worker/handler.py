"""Decide what becomes of each message of a batch. A bad one harms no other."""

import logging
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence

from streamnb.connection import AccessDenied
from streamnb.monitoring import Meter
from streamnb.queues.decoder import (
    decode_detail,
    decode_document,
    decode_lesson,
    decode_model,
)
from streamnb.queues.interface import Consumer, Delivery, Rejection, Result
from streamnb.queues.messages import NO_DETAIL, Detail
from streamnb.review.keeper import Keeper
from streamnb.values.document import Document
from streamnb.values.errors import IncompatibleFormat, StreamnbError, Unavailable, UnusableEncoder
from streamnb.values.lesson import Lesson
from streamnb.values.verdict import Verdict
from streamnb.worker.events import EventDecoder
from streamnb.worker.models import Models

log = logging.getLogger("streamnb.worker")

type Apply[T] = Callable[[str, list[T]], Sequence[Result]]
"""Work on a model, by its name, with a result for each item."""
type Groups[T] = dict[str, dict[int, T]]
"""Each model's items, by their places in the batch."""
Question = tuple[Document, Detail]


class Handler:
    """Gives a result per delivery.

    It raises when the fault is no message's: Redis is away, the worker's own model is unusable,
    or it lacks the encoder that another worker may well have.
    """

    def __init__(self, models: Models, meter: Meter, keeper: Keeper, events: EventDecoder) -> None:
        self._models, self._meter, self._keeper, self._events = models, meter, keeper, events

    def classify(self, deliveries: list[Delivery]) -> list[Result]:
        def decode(delivery: Delivery) -> Question:
            if delivery.event:
                return self._events.document(delivery, delivery.event), self._events.detail
            return decode_document(delivery), decode_detail(delivery.fields)

        results, groups = self._by_model(deliveries, decode)
        with self._models.read_together(groups):
            return self._applied(self._answer, groups, results)

    def learn(self, deliveries: list[Delivery], consumer: Consumer) -> list[Result]:
        def decode(delivery: Delivery) -> Lesson:
            identity, queued = consumer.identify(delivery)
            if delivery.event:
                return self._events.lesson(delivery.event, queued)
            return decode_lesson(delivery, identity, queued)

        results, groups = self._by_model(deliveries, decode)
        return self._applied(self._teach, groups, results)

    def _answer(self, model: str, questions: list[Question]) -> Sequence[Result]:
        self._events.notice_json(questions[0][0])
        # Explaining costs many times more than classifying, so only those who ask pay for it.
        groups: defaultdict[Detail, list[Document]] = defaultdict(list)
        for document, detail in questions:
            groups[detail].append(document)
        answers = {each: iter(self._verdicts(model, some, each)) for each, some in groups.items()}
        return [next(answers[detail]) for _, detail in questions]

    def _verdicts(self, model: str, documents: list[Document], detail: Detail) -> list[Verdict]:
        wanted = {} if detail == NO_DETAIL else detail._asdict()
        verdicts = self._models.get(model).classify_many(documents, **wanted)
        if model == self._models.own_name:
            self._keeper.offer(documents, verdicts)
        return verdicts

    def _teach(self, model: str, lessons: list[Lesson]) -> Sequence[Result]:
        self._events.notice_json(lessons[0].document)
        receipts = self._models.get(model).teach(lessons)
        self._meter.lessons(receipts)
        return [
            Rejection(receipt.reason or receipt.status, lesson.is_bare)
            if receipt.status in ("refused", "expired")
            else None
            for lesson, receipt in zip(lessons, receipts, strict=True)
        ]

    def _by_model[T](
        self, deliveries: list[Delivery], decode: Callable[[Delivery], T]
    ) -> tuple[list[Result], Groups[T]]:
        """Return the results so far, which reject what cannot be decoded, and all the rest."""
        if any(delivery.event for delivery in deliveries):
            self._events.use_columns(self._models.own.stats().columns)
        results: list[Result] = [None] * len(deliveries)
        groups: Groups[T] = defaultdict(dict)
        for place, delivery in enumerate(deliveries):
            try:
                item = decode(delivery)
                groups[decode_model(delivery.fields, self._models.own_name)][place] = item
            except Exception as error:
                results[place] = _rejection(error)
        return results, groups

    def _applied[T](
        self, apply: Apply[T], groups: Groups[T], results: list[Result]
    ) -> list[Result]:
        for model, group in groups.items():
            applied = self._isolating(apply, model, list(group.values()))
            for place, result in zip(group, applied, strict=True):
                results[place] = result
        return results

    def _isolating[T](self, apply: Apply[T], model: str, items: list[T]) -> Sequence[Result]:
        """Apply to all at once, and after an error to each half. Teaching is safe to repeat."""
        try:
            return apply(model, items)
        except Unavailable, UnusableEncoder:
            raise
        except (AccessDenied, IncompatibleFormat) as error:
            if model == self._models.own_name:
                raise
            return [_rejection(error)] * len(items)
        except Exception as error:
            if len(items) == 1:
                return [_rejection(error)]
        halves = items[: len(items) // 2], items[len(items) // 2 :]
        return [result for half in halves for result in self._isolating(apply, model, half)]


def _rejection(error: Exception) -> Rejection:
    if isinstance(error, StreamnbError):
        return Rejection(str(error))
    # The text of an unforeseen error might quote the message, so give only its kind and place.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    reason = (
        f"The worker failed on it: {type(error).__name__} in {frame.name}, line {frame.lineno}."
    )
    log.error("A message became a dead letter. %s", reason)
    return Rejection(reason)

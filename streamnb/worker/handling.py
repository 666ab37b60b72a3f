"""Decide what becomes of each message of a batch. A bad one harms no other."""

import logging
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from streamnb.connection import AccessDenied
from streamnb.monitoring import Meter
from streamnb.queues.decoding import (
    decode_detail,
    decode_document,
    decode_lesson,
    decode_model,
    wants_multi_label,
)
from streamnb.queues.interface import Batch, Consumer, Delivery, Outcome, Rejection
from streamnb.queues.messages import NO_DETAIL, Detail
from streamnb.review.keeper import Keeper
from streamnb.values.document import Document
from streamnb.values.errors import IncompatibleFormat, InvalidSettings, StreamnbError, Unavailable
from streamnb.values.lesson import Lesson
from streamnb.values.settings import settings_for
from streamnb.worker.models import Models

log = logging.getLogger("streamnb.worker")

T = TypeVar("T")


def handle(
    batch: Batch, consumer: Consumer, models: Models, own_model: str, meter: Meter, keeper: Keeper
) -> list[Outcome]:
    """Learn or classify a batch, and return an outcome per delivery.

    Raises when the fault is no message's: Redis is away, or the worker's own model is unusable.
    """

    def question_of(delivery: Delivery) -> tuple[Document, Detail]:
        return decode_document(delivery), decode_detail(delivery.fields)

    def classify(model: str, questions: list[tuple[Document, Detail]]) -> Sequence[Outcome]:
        # Explaining costs many times more than classifying, so only those who ask pay for it.
        groups: defaultdict[Detail, list[Document]] = defaultdict(list)
        for document, detail in questions:
            groups[detail].append(document)
        answers = {}
        for detail, documents in groups.items():
            wanted = {} if detail == NO_DETAIL else detail._asdict()
            verdicts = models.get(model).classify_many(documents, **wanted)
            if model == own_model:
                keeper.offer(documents, verdicts)
            answers[detail] = iter(verdicts)
        return [next(answers[detail]) for _, detail in questions]

    def lesson_of(delivery: Delivery) -> tuple[Lesson, bool]:
        lesson = decode_lesson(delivery, *consumer.identify("learn", delivery))
        return lesson, wants_multi_label(delivery.fields, lesson)

    def teach(model: str, items: list[tuple[Lesson, bool]]) -> Sequence[Outcome]:
        classifier, lessons = models.get_to_teach(model), [lesson for lesson, _ in items]
        if any(multi_label for _, multi_label in items) and classifier.stats().settings is None:
            first = (lesson.document for lesson in lessons if not lesson.unlearn)
            with suppress(InvalidSettings):  # Someone else has just made the model.
                classifier.create(settings_for(first, changes={"multi_label": True}))
        receipts = classifier.teach(lessons)
        meter.lessons(receipts)
        return [
            Rejection(r.reason or r.status) if r.status in ("refused", "expired") else None
            for r in receipts
        ]

    if batch.queue == "learn":
        return _by_model(batch.deliveries, own_model, lesson_of, teach)
    return _by_model(batch.deliveries, own_model, question_of, classify)


def _by_model(
    deliveries: list[Delivery],
    own_model: str,
    decode: Callable[[Delivery], T],
    apply: Callable[[str, list[T]], Sequence[Outcome]],
) -> list[Outcome]:
    outcomes: list[Outcome] = [None] * len(deliveries)
    groups: defaultdict[str, dict[int, T]] = defaultdict(dict)
    for place, delivery in enumerate(deliveries):
        try:
            item = decode(delivery)
            groups[decode_model(delivery.fields, own_model)][place] = item
        except Exception as error:
            outcomes[place] = _rejection(error)

    def isolate(model: str, items: list[T]) -> Sequence[Outcome]:
        try:
            return apply(model, items)
        except Unavailable:
            raise
        except (AccessDenied, IncompatibleFormat) as error:
            if model == own_model:
                raise
            return [_rejection(error)] * len(items)
        except Exception as error:
            if len(items) == 1:
                return [_rejection(error)]
        # Teaching is idempotent, so it is safe to try again in halves.
        middle = len(items) // 2
        return [*isolate(model, items[:middle]), *isolate(model, items[middle:])]

    for model, group in groups.items():
        for place, outcome in zip(group, isolate(model, list(group.values())), strict=True):
            outcomes[place] = outcome
    return outcomes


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

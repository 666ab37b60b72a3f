"""Decide what becomes of each message of a batch. A bad one harms no other."""

import logging
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from streamnb.connection import AccessDenied
from streamnb.queues.interface import Batch, Consumer, Delivery, Outcome, Rejection
from streamnb.queues.messages import decode_document, decode_lesson, decode_model
from streamnb.values.document import Document
from streamnb.values.errors import IncompatibleFormat, StreamnbError, Unavailable
from streamnb.values.lesson import Lesson
from streamnb.worker.models import Models

log = logging.getLogger("streamnb.worker")

T = TypeVar("T")


def handle(batch: Batch, consumer: Consumer, models: Models, own_model: str) -> list[Outcome]:
    """Learn or classify a batch, and return an outcome per delivery.

    Raises when the fault is no message's: Redis is away, or the worker's own model is unusable.
    """

    def classify(model: str, documents: list[Document]) -> Sequence[Outcome]:
        return models.get(model).classify_many(documents)

    def lesson_of(delivery: Delivery) -> Lesson:
        return decode_lesson(delivery, *consumer.identify("learn", delivery))

    def teach(model: str, lessons: list[Lesson]) -> Sequence[Outcome]:
        return [
            Rejection(r.reason or r.status) if r.status in ("refused", "expired") else None
            for r in models.get_to_teach(model).teach(lessons)
        ]

    if batch.queue == "learn":
        return _by_model(batch.deliveries, own_model, lesson_of, teach)
    return _by_model(batch.deliveries, own_model, decode_document, classify)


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

"""The user's own events as documents to classify, and their feedback as lessons."""

import logging
import re
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from streamnb.processes.throttle import Throttle
from streamnb.queues.interface import Delivery, Event, Queues, Rejection, Result
from streamnb.queues.messages import Detail, is_mail_body
from streamnb.readers.events import Events, parse_object
from streamnb.readers.options import Named, Options, flagged_columns, listed_names, named_columns
from streamnb.readers.rows import no_text
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import Lesson

log = logging.getLogger("streamnb.worker")

_QUIET_SECONDS = 3600
_LIKE_JSON = re.compile(rb'\s*(\{\s*"|\[\s*\{)')
_NO_OBJECT = "The event's body is not an object in valid JSON or MessagePack."
_REBALANCE_SECONDS = 5


class EventDecoder:
    """Each method raises InvalidDocument for an event that cannot be used."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.detail = Detail(top_probabilities=config.top_probabilities)
        self._named = flagged_columns(config)
        self._warn = Throttle(log, _QUIET_SECONDS).warn
        self._take_columns({})

    def use_columns(self, taught: Named) -> None:
        """Take the model's own columns, which serve in the roles for which no flag names any."""
        if taught != self._taught:
            self._take_columns(taught)

    def document(self, delivery: Delivery, event: Event) -> Document:
        """With no id of its own, an event has its entry's name, by which feedback can find it."""
        _check_source(event, self._config.from_, "--from")
        document = _read(self._events, event, may_be_plain=not self._events.names_columns)
        if document.content is None:
            raise InvalidDocument(no_text(self._named.get("text", ())))
        if document.id is None:
            document = replace(document, id=delivery.entry.decode(errors="replace"))
        document.check()
        return document

    def lesson(self, event: Event, queued: int) -> Lesson:
        _check_source(event, self._config.feedback_from, "--feedback-from")
        document = _read(self._feedback, event, may_be_plain=False)
        if document.labels is None:
            name = self._config.label_column or self._taught.get("label", ["label"])[0]
            raise InvalidDocument(
                f"The event has no label in {name!r}. Name another "
                "field with --label-column, or a class such as NA with --keep-labels."
            )
        document.check()
        return Lesson(document, source=event.source, submitted=queued)

    def notice_json(self, document: Document) -> None:
        """Say so if an object's keys and all its values are being read as one text."""
        text = document.content
        if "text" in self._named or not (isinstance(text, str) and text[:1] == "{"):
            return
        with suppress(InvalidDocument):  # As a text, it may be nested to any depth.
            if parse_object(text.encode()):
                self._warn(
                    "Messages look like JSON, and no field was named, so each is read whole as one "
                    "text. Use `work --from NAME --text-column PATH`; see docs/events.md."
                )

    def _take_columns(self, taught: Named) -> None:
        config, self._taught = self._config, taught
        named = self._named
        roles: Sequence[str] = ("text", "category", "number", "id", "title")
        options = Options(
            named=_of(named, roles), taught=_of(taught, roles), decimal=config.decimal, keys=False
        )
        self._events = Events(options, on_lacking=self._note_lacking)
        # A text in feedback is as likely to be someone's comment as the document.
        named, roles = named | named_columns(id=config.feedback_id_column), ("id", "label")
        kept = listed_names(config.keep_labels)
        options = Options(
            named=_of(named, roles), taught=_of(taught, roles), kept_labels=kept, keys=False
        )
        self._feedback = Events(options, only=("id", "label", "labels"))

    def _note_lacking(self, name: str) -> None:
        self._warn(
            f"Some events have no {name!r}, which the model learned from, so are read without."
        )


def _read(events: Events, event: Event, may_be_plain: bool) -> Document:
    if isinstance(data := event.data, list):
        return events.of_entry(data)
    if (members := parse_object(data)) is not None:
        return events.of_object(members)
    if not may_be_plain or not data or _LIKE_JSON.match(data):
        raise InvalidDocument(_NO_OBJECT)
    try:
        return Document(data if is_mail_body(data) else data.decode())
    except UnicodeDecodeError:
        raise InvalidDocument(f"{_NO_OBJECT} Nor is it a mail, or text in UTF-8.") from None


def _check_source(event: Event, expected: str | None, flag: str) -> None:
    """An earlier streamnb retried a broker's events through queues that any worker reads."""
    if event.source != expected:
        raise InvalidDocument(f"A worker without `{flag} {event.source}` took the event. Retry it.")


def _of(named: Named, roles: Sequence[str]) -> Named:
    return {role: names for role, names in named.items() if role in roles}


class FeedbackDelay:
    """Holds back feedback that has overtaken the events that it is about.

    The two come from different queues, and a new worker starts both at their oldest.
    """

    def __init__(self, queues: Queues, config: Config) -> None:
        self._queues, self._batch_size = queues, config.batch_size
        # Long enough for a dead worker's events to be taken over.
        self._grace = 2 * config.reclaim_after + _REBALANCE_SECONDS
        self._deadline: float | None = None

    def applies(self, deliveries: list[Delivery], results: Sequence[Result]) -> bool:
        """Say if a batch of lessons should be tried again, since it may yet find its ids."""
        if not any(delivery.event for delivery in deliveries):
            return False
        if any(type(each) is Rejection and each.may_be_early for each in results) and self._waits():
            return True
        self._deadline = None
        return False

    def _waits(self) -> bool:
        waiting, now = self._queues.stats().classify.unfinished, time.monotonic()
        # The first miss always waits, since RabbitMQ does not count the events that workers hold.
        if self._deadline is None or waiting > self._batch_size:
            self._deadline = now + self._grace
            return True
        # A steady trickle of events never quite ends.
        return waiting > 0 and now < self._deadline

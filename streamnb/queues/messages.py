"""What both ends know of a message, which is a set of named fields. See docs/queues.md."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from streamnb.queues.interface import Delivery, Fields
from streamnb.readers.mail import LOOKS_LIKE_MAIL
from streamnb.values.document import Content
from streamnb.values.errors import IncompatibleFormat, InvalidDocument
from streamnb.values.lesson import Lesson
from streamnb.values.verdict import Verdict

VERSION = b"1"
VERSION_WITH_FIELDS = b"2"
"""For `texts` and `categories`. A worker from before them must refuse these, not ignore them."""
VERSIONS = (VERSION, VERSION_WITH_FIELDS)
CONTENT_FIELDS = (b"mail", b"text", b"features")
MAX_TOP_DIGITS = 9
CLOCK_SKEW_MICROSECONDS = 3600 * 10**6
"""How far ahead a lesson's time may be. One from the future would outrank every correction."""
EXCERPT_BYTES = 2000
_SNIFFED_BYTES = 2**16
_OWN_FIELDS = b"content content_key entry first_entry queued submitted version".split()

encode_verdict = msgspec.json.Encoder().encode
_decode_verdict = msgspec.json.Decoder(Verdict).decode


class Detail(NamedTuple):
    """What a message wants on its verdict, as `Classifier.classify` takes it."""

    explain: int = 0
    perplexity: bool = False
    top_probabilities: int | None = None


NO_DETAIL = Detail()


def microseconds() -> int:
    return time.time_ns() // 1000


def size_of(fields: Fields) -> int:
    return sum(map(len, fields.values()))


def is_mail_body(body: bytes) -> bool:
    """Say if a broker's body that names no kind is a mail, and not text."""
    return bool(LOOKS_LIKE_MAIL.match(body, 0, _SNIFFED_BYTES))


def first_entry(delivery: Delivery) -> bytes:
    """Return the entry as which a message was first queued. A retry gives it another."""
    return delivery.fields.get(b"first_entry", delivery.entry)


def excerpt_of(fields: Fields, body: bytes | None) -> str:
    """Return the start of a dead letter's message as it came, since it may be past decoding."""
    lines = [
        name + b": " + value[:EXCERPT_BYTES]
        for name, value in fields.items()
        if value and name not in _OWN_FIELDS and not name.startswith(b"dead_")
    ]
    # Shortest first, so that a long one does not push the others out of sight.
    text = b"\n".join([*sorted(lines, key=len), (body or b"")[:EXCERPT_BYTES]])
    return text.strip()[:EXCERPT_BYTES].decode(errors="replace")


def check_lesson(lesson: Lesson) -> None:
    if lesson.is_bare and lesson.document.id is None:
        raise InvalidDocument(CONTENT.missing)
    if not lesson.unlearn and lesson.document.labels is None:
        raise InvalidDocument("A document to learn needs a `label` or `labels`.")


def decode_verdict(fields: Fields, json: bytes | None) -> Verdict:
    """Return a published verdict. `fields` came with it, and may name its format's version."""
    with suppress(msgspec.DecodeError):
        if fields.get(b"version", VERSION) == VERSION:
            return _decode_verdict(json or b"")
    raise IncompatibleFormat("A verdict is in a format that this streamnb cannot read. Upgrade it.")


class ContentFields:
    """The fields that can hold a message's content, under one interface's names for them."""

    def __init__(self, *names: str) -> None:
        self._too_many = f"The message may have only one of {_listed(*names)}."
        every = _listed(*names, "texts", "categories", "numbers")
        self.missing = f"The message needs one of the fields {every}."

    def choose(self, given: Sequence[Content], has_others: bool, has_id: bool) -> Content | None:
        """Return the content, from those of the fields that a message has. None is a bare id.

        `has_others` says that it has texts, categories or numbers, which need no content.
        """
        if len(given) > 1:
            raise InvalidDocument(self._too_many)
        if given:
            return given[0]
        if not (has_others or has_id):
            raise InvalidDocument(self.missing)
        return "" if has_others else None


def choose_labels[T](label: T | None, labels: Sequence[T] | None) -> tuple[T, ...] | None:
    if labels is None:
        return None if label is None else (label,)
    if label is not None:
        raise InvalidDocument("The message may have only one of `label` and `labels`.")
    return tuple(labels)


def _listed(*names: str) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} and {last}"


CONTENT = ContentFields(*map(bytes.decode, CONTENT_FIELDS))

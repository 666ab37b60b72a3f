"""Messages, verdicts and dead letters on a broker: the content is the body, the rest headers."""

import hashlib
import secrets
import threading
import time
from typing import Any

import msgspec

from streamnb.queues.brokers.address import Route
from streamnb.queues.interface import DeadLetter, Event, Fields, QueueName, Rejection
from streamnb.queues.messages import (
    CLOCK_SKEW_MICROSECONDS,
    CONTENT_FIELDS,
    decode_verdict,
    encode_verdict,
    excerpt_of,
    is_mail_body,
    microseconds,
)
from streamnb.values.verdict import Verdict

HEADER_PREFIX = "streamnb-"
"""Producers have headers of their own called `id`, `version` or `user`."""

_NO_CONTENT = b"none"
_EVENT = b"event"
LETTER = b"dead_letter"
_MAX_REASON_BYTES = 2000
_MAX_STUB_NAME_BYTES = 500
_time_lock, _last_time = threading.Lock(), 0


class Envelope(msgspec.Struct, gc=False):
    """One message on a broker.

    Attributes:
        headers: Ours alone, without their prefix.
        key: Kafka's record key, or AMQP's correlation id. The verdict gets it too.
        reply_to: The queue of a sender that waits for a copy of the result.
        original: All the headers or properties that it came with, as the broker's client gave
            them. Publishing passes on those that are not ours.
        problem: Why its headers cannot be used.
    """

    body: bytes | None
    headers: Fields
    key: bytes | None = None
    reply_to: str | None = None
    original: Any = None
    problem: str | None = None


class Received(msgspec.Struct, gc=False):
    """A message that a worker has fetched.

    Attributes:
        entry: Its name, which is the same at every delivery.
        queued: For a lesson, microseconds since 1970. Unless it `has_own_time`, when it came.
        redelivered: It may have been with a worker before.
        handle: What the broker needs to acknowledge it.
        problem: As in `Envelope`.
        event, original: For one of the user's own events, its body and `Envelope.original`.
    """

    entry: bytes
    queued: int
    has_own_time: bool
    fields: Fields
    key: bytes | None
    reply_to: str | None
    size: int
    redelivered: bool
    handle: Any
    problem: str | None = None
    event: Event | None = None
    original: Any = None

    def identity(self) -> str:
        """Return a name for it. The content counts too, since producers reuse message ids."""
        content = self.event or sorted(self.fields.items())
        packed = msgspec.msgpack.encode((self.entry, content))
        return hashlib.sha256(packed).hexdigest()[:32]


def reserve_times(count: int) -> int:
    """Return the first of some microseconds, about now, that this process gives no other."""
    global _last_time
    with _time_lock:
        first = max(microseconds(), _last_time + 1)
        _last_time = first + count - 1
    return first


def pack(fields: Fields, entry: bytes, queued: int | None) -> Envelope:
    """Return the envelope of a message. Only a lesson needs its time."""
    headers = {**fields, b"entry": entry, b"content": _NO_CONTENT}
    if queued is not None:
        headers[b"queued"] = b"%d" % queued
    for name in CONTENT_FIELDS:
        if name in fields:
            headers[b"content"] = name
            return Envelope(headers.pop(name), headers)
    return Envelope(b"", headers)


def _pack_event(message: Received, event: Event) -> Envelope:
    """Return an event as a dead letter carries it, and as it is retried."""
    assert isinstance(event.data, bytes)
    headers = {b"entry": message.entry, b"queued": b"%d" % message.queued}
    headers |= {b"content": _EVENT, b"event_from": event.source.encode()}
    return Envelope(event.data, headers, original=message.original)


class Clock:
    """Gives the lessons of one queue, or partition, times that keep their order."""

    def __init__(self) -> None:
        self._last = 0

    def at(self, milliseconds: int) -> int:
        """Return the broker's time for the next message, in microseconds."""
        queued = milliseconds * 1000
        self._last = self._last + 1 if 0 <= self._last - queued < 999 else queued
        return self._last


def unpack(
    envelope: Envelope, route: Route, entry: bytes, queued: int, redelivered: bool, handle: Any
) -> Received:
    """Use up an envelope. The broker's `entry` and `queued`, or 0, stand in for missing headers."""
    body, fields, problem = envelope.body, envelope.headers, envelope.problem
    entry, has_own_time = fields.pop(b"entry", entry), True
    if (stamp := fields.pop(b"queued", b"")).isdigit() and len(stamp) < 20:
        queued = int(stamp)
    if route.queue == "learn" and not 0 < queued < microseconds() + CLOCK_SKEW_MICROSECONDS:
        queued, has_own_time = reserve_times(1), False
    kind = fields.pop(b"content", None) or _kind_of(body, fields)
    key, reply_to, size = envelope.key, envelope.reply_to, len(body or b"")
    message = Received(
        entry, queued, has_own_time, fields, key, reply_to, size, redelivered, handle, problem
    )
    if route.source or kind == _EVENT:
        source = route.source or event_source(fields)
        message.event, message.original = Event(source, body or b""), envelope.original
        message.fields, message.reply_to = {}, None
        return message
    if kind in CONTENT_FIELDS:
        fields[kind] = body or b""
    elif kind != _NO_CONTENT:
        fields[_kind_of(body, fields)] = body or b""
        message.problem = (
            f"The header `{HEADER_PREFIX}content` must be mail, text, features or none."
        )
    if route.label is not None and b"labels" not in fields:
        fields.setdefault(b"label", route.label)
    return message


def event_source(headers: Fields) -> str:
    """Return where the event in a dead letter came from, if it holds one."""
    return headers.get(b"event_from", b"").decode(errors="replace")


def _kind_of(body: bytes | None, fields: Fields) -> bytes:
    if body is None or (not body and b"action" in fields):
        return _NO_CONTENT
    return b"mail" if is_mail_body(body) else b"text"


def verdict_envelope(message: Received, verdict: Verdict) -> Envelope:
    headers = {b"entry": message.entry}
    return Envelope(encode_verdict(verdict), headers, message.key, message.reply_to)


def routed_envelope(message: Received, verdict: Verdict) -> Envelope:
    assert message.event
    assert isinstance(message.event.data, bytes)
    headers = {b"verdict": encode_verdict(verdict)}
    return Envelope(message.event.data, headers, message.key, original=message.original)


def dead_envelope(queue: QueueName, message: Received, reason: str, whole: bool) -> Envelope:
    """Return a dead letter. Unless it is `whole`, it only names the message."""
    if whole:
        if message.event:
            envelope = _pack_event(message, message.event)
        else:
            envelope = pack(message.fields, message.entry, message.queued)
        if message.key is not None:
            envelope.headers[b"dead_key"] = message.key
    else:
        names = {
            k: v[:_MAX_STUB_NAME_BYTES] for k in (b"id", b"origin") if (v := message.fields.get(k))
        }
        envelope = Envelope(b"", {**names, b"entry": message.entry[:_MAX_STUB_NAME_BYTES]})
    # Kafka removes a record by its key, so each letter needs its own.
    envelope.key = envelope.headers[LETTER] = secrets.token_hex(8).encode()
    envelope.headers[b"dead_queue"] = queue.encode()
    envelope.headers[b"dead_reason"] = reason.encode(errors="replace")[:_MAX_REASON_BYTES]
    envelope.headers[b"dead_at"] = b"%d" % time.time()
    envelope.reply_to = message.reply_to
    return envelope


def revived(letter: Envelope) -> Envelope:
    """Return the message that a dead letter holds."""
    headers = {k: v for k, v in letter.headers.items() if not k.startswith(b"dead_")}
    original = letter.original if event_source(headers) else None
    return Envelope(letter.body, headers, letter.headers.get(b"dead_key"), original=original)


def read_letter(envelope: Envelope) -> DeadLetter:
    def text(name: bytes) -> str:
        return envelope.headers.get(name, b"").decode(errors="replace")

    name, queue = text(b"id") or text(b"origin") or text(b"entry"), text(b"dead_queue")
    retryable = b"content" in envelope.headers and queue in ("classify", "learn")
    at = int(stamp) if (stamp := envelope.headers.get(b"dead_at", b"")[:19]).isdigit() else None
    excerpt = excerpt_of(envelope.headers, envelope.body)
    return DeadLetter(text(LETTER), queue, name, text(b"dead_reason"), retryable, at, excerpt)


def read_verdict(envelope: Envelope) -> Verdict:
    return decode_verdict(envelope.headers, envelope.body)


def read_result(envelope: Envelope) -> Verdict | Rejection:
    if LETTER in envelope.headers:
        return Rejection(read_letter(envelope).reason)
    return read_verdict(envelope)

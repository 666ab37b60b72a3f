"""Envelopes as AMQP properties."""

from typing import Any

import msgspec
from pika import BasicProperties

from streamnb.queues.brokers.envelope import HEADER_PREFIX, Envelope
from streamnb.queues.interface import Fields
from streamnb.queues.rabbitmq.frames import (
    PERSISTENT,
    Publication,
    encode_own_properties,
    encode_properties,
)

CLASSIC = {"x-queue-type": "classic"}
REPLY_PREFIX = "streamnb.reply."
_PREFIX = HEADER_PREFIX.encode()
# `CC` would send an event to those queues again, and its source may be among them.
_FOR_THE_BROKER = {"CC", "BCC", "x-delivery-count"}


def read_envelope(properties: Any, body: bytes) -> Envelope:
    headers: Fields = {}
    for name, value in (properties.headers or {}).items():
        if type(name) is str and name.startswith(HEADER_PREFIX) and value is not None:
            headers[name[len(HEADER_PREFIX) :].encode()] = as_bytes(value)
    if properties.content_type == "message/rfc822":
        headers.setdefault(b"content", b"mail")
    key = properties.correlation_id or properties.message_id
    # Another producer's reply queue expects some other answer than ours.
    is_ours = type(to := properties.reply_to) is str and to.startswith(REPLY_PREFIX)
    return Envelope(
        body, headers, as_bytes(key) if key else None, to if is_ours else None, properties
    )


def publication_of(queue: str, envelope: Envelope, copies: list[str] | None) -> Publication:
    """A result has `copies`: more queues for the broker to put it in, if they exist."""
    body, reply_to = envelope.body or b"", envelope.reply_to
    if envelope.original is not None:
        ours = {HEADER_PREFIX + k.decode(): _as_text(v) for k, v in envelope.headers.items()}
        return Publication(queue, body, encode_properties(_passed_on(envelope.original, ours)))
    headers = {_PREFIX + name: value for name, value in envelope.headers.items()}
    key = envelope.key if len(envelope.key or b"") < 256 else None
    if copies is not None and reply_to:
        copies, reply_to = [*copies, reply_to], None
    properties = encode_own_properties(headers, copies, key, reply_to)
    return Publication(queue, body, properties, copies is not None)


def _passed_on(original: BasicProperties, ours: dict[Any, Any]) -> BasicProperties:
    properties = BasicProperties()
    # The broker refuses another login's `user_id`, and an `expiration` would lose the event.
    vars(properties).update(vars(original), user_id=None, expiration=None)
    theirs = {
        name: value
        for name, value in (original.headers or {}).items()
        if name not in _FOR_THE_BROKER
        and not (type(name) is str and name.startswith(HEADER_PREFIX))
    }
    properties.headers, properties.delivery_mode = theirs | ours, PERSISTENT
    return properties


def as_bytes(value: Any) -> bytes:
    """A header may be a number, a flag, an array or a table too. Those are read as JSON."""
    if type(value) is str:
        return value.encode()
    if type(value) is bytes:
        return value
    return msgspec.json.encode(value, enc_hook=int)


def _as_text(value: bytes) -> Any:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value

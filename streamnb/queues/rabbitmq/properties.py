"""A message's AMQP properties, and envelopes to and from them.

A value stays encoded until it is needed. So a producer's headers pass through as they came,
whatever their types or depth, and cost little.
"""

from functools import cache, lru_cache
from struct import Struct

import msgspec
from pika.data import decode_value
from pika.exceptions import InvalidFrameError

from streamnb.queues.brokers.envelope import HEADER_PREFIX, Envelope
from streamnb.queues.rabbitmq.frames import Publication

CLASSIC = {"x-queue-type": "classic"}
REPLY_PREFIX = "streamnb.reply."
PREFIX = HEADER_PREFIX.encode()
DELIVERY_COUNT = b"x-delivery-count"

# The flag of each property. They travel in this order, from the highest bit down.
_CONTENT_TYPE, _HEADERS, _DELIVERY_MODE, _PRIORITY = 1 << 15, 1 << 13, 1 << 12, 1 << 11
_CORRELATION_ID, _REPLY_TO, _EXPIRATION, MESSAGE_ID = 1 << 10, 1 << 9, 1 << 8, 1 << 7
_TIMESTAMP, _USER_ID = 1 << 6, 1 << 4
# The other properties start with their size, and so do headers of the other types.
_PROPERTY_SIZES = {_DELIVERY_MODE: 1, _PRIORITY: 1, _TIMESTAMP: 8}
_TYPES_BY_SIZE = {0: b"V", 1: b"tbB", 2: b"suU", 4: b"Iif", 5: b"D", 8: b"lLdT"}
_TYPE_SIZES = {kind: size for size, kinds in _TYPES_BY_SIZE.items() for kind in kinds}
_PERSISTENT = b"\2"
_SIZE, _TYPE_AND_SIZE = Struct(">I"), Struct(">cI").pack


class Properties(msgspec.Struct, gc=False):
    """The `values` are by their flags. Each of the `headers` starts with its type's letter."""

    values: dict[int, bytes]
    headers: dict[bytes, bytes]

    def encode(self) -> bytes:
        values, flags = self.values, sum(self.values, _HEADERS)
        parts = [flags.to_bytes(2)]
        for flag, size in _layout(flags):
            if flag == _HEADERS:
                table = b"".join([b"%c%b%b" % (len(k), k, v) for k, v in self.headers.items()])
                parts += _SIZE.pack(len(table)), table
            else:
                parts.append(values[flag] if size else b"%c%b" % (len(values[flag]), values[flag]))
        return b"".join(parts)

    def number(self, header: bytes) -> int:
        """Return a header that the broker sets to a whole number, or 0."""
        value = self.headers.get(header, b"V")
        return int.from_bytes(value[1:], signed=True) if value[0] in b"bsIl" else 0

    def for_resending(self) -> Properties:
        copy = Properties(dict(self.values), dict(self.headers))
        copy.values.pop(_USER_ID, None)  # The broker refuses any name but our own.
        for name in (b"CC", b"BCC"):  # It would go to those queues again.
            copy.headers.pop(name, None)
        return copy


def decode_properties(data: bytes) -> Properties:
    """The broker has checked that they are well formed."""
    values, headers, at = {}, {}, 2
    for flag, size in _layout(data[0] << 8 | data[1]):
        if flag == _HEADERS:
            end = at + 4 + _SIZE.unpack_from(data, at)[0]
            at += 4
            while at < end:
                start = at + 1 + data[at]
                name = data[at + 1 : start]
                if (fixed := _TYPE_SIZES.get(data[start])) is None:
                    at = start + 5 + _SIZE.unpack_from(data, start + 1)[0]
                else:
                    at = start + 1 + fixed
                headers[name] = data[start:at]
        else:
            if not size:
                size, at = data[at], at + 1
            values[flag] = data[at : at + size]
            at += size
    return Properties(values, headers)


def encode_header(value: bytes) -> bytes:
    # As text if it is any. Other clients show a byte array as such, and some cannot read one.
    is_text = value.isascii() or value.decode(errors="ignore").encode() == value
    return _TYPE_AND_SIZE(b"S" if is_text else b"x", len(value)) + value


def read_envelope(properties: Properties, body: bytes) -> Envelope:
    values = properties.values
    key = values.get(_CORRELATION_ID) or values.get(MESSAGE_ID) or None
    envelope = Envelope(body, {}, key, None, properties)
    for name, value in properties.headers.items():
        if name.startswith(PREFIX) and value != b"V":
            field = name[len(PREFIX) :]
            try:
                envelope.headers[field] = value[5:] if value[0] in b"Sx" else _as_json(value)
            except InvalidFrameError:
                envelope.headers[field] = value
                envelope.problem = (
                    f"The header {name.decode(errors='replace')!a} is nested over 32 deep. "
                    "Send it as JSON in a string."
                )
    if values.get(_CONTENT_TYPE) == b"message/rfc822":
        envelope.headers.setdefault(b"content", b"mail")
    # Another producer's reply queue expects some other answer than ours.
    if (to := values.get(_REPLY_TO)) and to.isascii() and to.startswith(REPLY_PREFIX.encode()):
        envelope.reply_to = to.decode()
    return envelope


def publication_of(queue: str, envelope: Envelope, copies: list[str] | None) -> Publication:
    """A result has `copies`: more queues for the broker to put it in, if they exist."""
    headers = {PREFIX + name: encode_header(value) for name, value in envelope.headers.items()}
    reply_to, values = envelope.reply_to, {}
    if envelope.original is not None:
        theirs = envelope.original.for_resending()
        theirs.headers.pop(DELIVERY_COUNT, None)
        headers = {k: v for k, v in theirs.headers.items() if not k.startswith(PREFIX)} | headers
        values = theirs.values
        values.pop(_EXPIRATION, None)  # It would lose the event.
    elif envelope.key and len(envelope.key) < 256:
        values[_CORRELATION_ID] = envelope.key
    if copies is not None:
        headers[b"BCC"] = _array(*copies, reply_to) if reply_to else _array(*copies)
    elif reply_to:
        values[_REPLY_TO] = reply_to.encode()
    values[_DELIVERY_MODE] = _PERSISTENT
    encoded = Properties(values, headers).encode()
    return Publication(queue, envelope.body or b"", encoded, copies is not None)


@cache
def _layout(flags: int) -> list[tuple[int, int]]:
    """Return the flag and size of each property that is present. A size of 0 varies."""
    every = (1 << bit for bit in range(15, 1, -1))
    return [(flag, _PROPERTY_SIZES.get(flag, 0)) for flag in every if flags & flag]


@lru_cache(1024)
def _array(*texts: str) -> bytes:
    items = b"".join(encode_header(text.encode()) for text in texts)
    return _TYPE_AND_SIZE(b"A", len(items)) + items


def _as_json(value: bytes) -> bytes:
    """A header may be a number, a flag, an array or a table too."""
    return msgspec.json.encode(decode_value(value, 0)[0], enc_hook=int)

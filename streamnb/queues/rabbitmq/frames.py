"""AMQP 0-9-1 frames that we write and read ourselves, where pika takes several times as long."""

from functools import lru_cache
from struct import Struct
from typing import Any, NamedTuple

import pika
from pika import BasicProperties, spec
from pika.frame import Method

PERSISTENT = 2
# Around a body's part; the properties have a further 12 bytes before them.
FRAME_BYTES = spec.FRAME_HEADER_SIZE + spec.FRAME_END_SIZE

_FRAME, _HEADER_FRAME = Struct(">BHI").pack, Struct(">BHIHxxQ").pack
_FLAGS_AND_TABLE, _SIZED = Struct(">HI").pack, Struct(">cI").pack
_END = bytes([spec.FRAME_END])
_METHOD, _HEADER = Struct(">BHII").unpack_from, Struct(">BHI4xQ").unpack_from
_BODY = Struct(">BHI").unpack_from


class Publication(NamedTuple):
    """`properties` are encoded. With `has_copies` they name more queues, which may take it."""

    queue: str
    body: bytes
    properties: bytes
    has_copies: bool = False


def encode_properties(properties: Any) -> bytes:
    return b"".join(properties.encode())


def encode_own_properties(
    headers: dict[bytes, bytes], copies: list[str] | None, key: bytes | None, reply_to: str | None
) -> bytes:
    """Return the properties of a persistent message. The `key` is its correlation id."""
    table = [_short(name) + _long(value) for name, value in headers.items()]
    if copies is not None:
        table.append(_blind_copies(*copies))
    fields = b"".join(table)
    flags = BasicProperties.FLAG_HEADERS | BasicProperties.FLAG_DELIVERY_MODE
    rest = b"%c" % PERSISTENT
    if key:
        flags, rest = flags | BasicProperties.FLAG_CORRELATION_ID, rest + _short(key)
    if reply_to:
        flags, rest = flags | BasicProperties.FLAG_REPLY_TO, rest + _short(reply_to.encode())
    return _FLAGS_AND_TABLE(flags, len(fields)) + fields + rest


def frames_of(message: Publication, channel: int, frame_max: int) -> list[bytes]:
    """Return the bytes that publish a message, as mandatory, through the default exchange."""
    queue, body, properties, _ = message
    header = _HEADER_FRAME(
        spec.FRAME_HEADER, channel, 12 + len(properties), BasicProperties.INDEX, len(body)
    )
    frames = [_method(channel, queue), header, properties, _END]
    for start in range(0, len(body), frame_max - FRAME_BYTES):
        part = body[start : start + frame_max - FRAME_BYTES]
        frames += _FRAME(spec.FRAME_BODY, channel, len(part)), part, _END
    return frames


@lru_cache(1024)
def _method(channel: int, queue: str) -> bytes:
    return bytes(Method(channel, spec.Basic.Publish(0, "", queue, mandatory=True)).marshal())


@lru_cache(1024)
def _blind_copies(*queues: str) -> bytes:
    names = b"".join(_long(queue.encode()) for queue in queues)
    return _short(b"BCC") + _SIZED(b"A", len(names)) + names


def _short(value: bytes) -> bytes:
    return b"%c%b" % (len(value), value)


def _long(value: bytes) -> bytes:
    # As text if it is any. Other clients show a byte array as such, and some cannot read one.
    is_text = value.isascii() or value.decode(errors="ignore").encode() == value
    return _SIZED(b"S" if is_text else b"x", len(value)) + value


class QuickConnection(pika.SelectConnection):
    """pika gets every other frame, and any delivery that has not come whole, in one body frame."""

    def _on_data_available(self, data_in: bytes) -> None:
        data, at = bytes(self._frame_buffer) + data_in, 0
        self._frame_buffer.clear()
        while at < len(data) and not self.is_closed:
            if not (end := self._deliver(data, at)):
                end = at + FRAME_BYTES + int.from_bytes(data[at + 3 : at + 7])
                super()._on_data_available(data[at:end])
            at = end

    def _deliver(self, data: bytes, at: int) -> int:
        """Hand on the delivery that starts here, and return where it ends; else zero."""
        try:
            kind, number, size, method_id = _METHOD(data, at)
            if kind != spec.FRAME_METHOD or method_id != spec.Basic.Deliver.INDEX:
                return 0
            header = at + FRAME_BYTES + size
            kind, header_number, size, body_size = _HEADER(data, header)
            body = header + FRAME_BYTES + size
            end = body + FRAME_BYTES + body_size
            if (
                (kind, header_number) != (spec.FRAME_HEADER, number)
                or _BODY(data, body) != (spec.FRAME_BODY, number, body_size)
                or end > len(data)
            ):
                return 0
            method = spec.Basic.Deliver().decode(data, at + 11)
            properties = spec.BasicProperties().decode(data[header + 19 : body - 1])
            channel: Any = self._channels[number]
            on_message = channel._consumers[method.consumer_tag]
        except Exception:  # pika meets the same fault, and knows what to do about it.
            return 0
        if not channel.is_open or body_size > self.params.max_inbound_message_body_size:
            return 0
        self.bytes_received += end - at
        on_message(channel, method, properties, data[body + 7 : end - 1])
        return int(end)

"""The AMQP 0-9-1 frames of messages, on which pika would take several times as long."""

from collections.abc import Callable
from functools import lru_cache
from struct import Struct

import msgspec
import pika
from pika import spec
from pika.frame import Method

FRAME_BYTES = spec.FRAME_HEADER_SIZE + spec.FRAME_END_SIZE
"""What a frame has around its payload."""

_FRAME = Struct(">BHI")  # Its kind, its channel, and the size of its payload.
_HEADER_FRAME = Struct(">BHIHxxQ")  # Then the class, and the body's size. Properties follow.
_END = bytes([spec.FRAME_END])
_DELIVER = spec.Basic.Deliver.INDEX.to_bytes(4)
_TAG_AND_REDELIVERED = Struct(">Q?").unpack_from


class Publication(msgspec.Struct, gc=False):
    """`properties` are encoded. With `has_copies` they name more queues, which may take it."""

    queue: str
    body: bytes
    properties: bytes
    has_copies: bool = False


def frames_of(message: Publication, channel: int, frame_max: int) -> list[bytes]:
    """Return the bytes that publish a message, as mandatory, through the default exchange."""
    body, properties = message.body, message.properties
    header = _HEADER_FRAME.pack(
        spec.FRAME_HEADER, channel, 12 + len(properties), spec.BasicProperties.INDEX, len(body)
    )
    frames = [_method(channel, message.queue), header, properties, _END]
    for start in range(0, len(body), frame_max - FRAME_BYTES):
        part = body[start : start + frame_max - FRAME_BYTES]
        frames += _FRAME.pack(spec.FRAME_BODY, channel, len(part)), part, _END
    return frames


@lru_cache(1024)
def _method(channel: int, queue: str) -> bytes:
    return bytes(Method(channel, spec.Basic.Publish(0, "", queue, mandatory=True)).marshal())


class Connection(pika.SelectConnection):
    """For one channel. pika gets every frame but those of deliveries.

    Attributes:
        on_delivery: Takes the tag, whether it is redelivered, the encoded properties and the body.
    """

    on_delivery: Callable[[int, bool, bytes, bytes], None] | None = None
    _tag = 0  # Of the delivery that is coming in.

    def _on_data_available(self, data_in: bytes) -> None:
        if not self.on_delivery:
            super()._on_data_available(data_in)
            return
        data, at = bytes(self._frame_buffer) + data_in, 0
        self._frame_buffer.clear()
        while at + FRAME_BYTES <= len(data):
            kind, _, size = _FRAME.unpack_from(data, at)
            start, end = at + spec.FRAME_HEADER_SIZE, at + size + FRAME_BYTES
            if end > len(data):
                break
            if kind == spec.FRAME_METHOD and data.startswith(_DELIVER, start):
                past_consumer = start + 5 + data[start + 4]
                self._tag, self._redelivered = _TAG_AND_REDELIVERED(data, past_consumer)
            elif self._tag and kind in (spec.FRAME_HEADER, spec.FRAME_BODY):
                if kind == spec.FRAME_HEADER:
                    self._missing = _HEADER_FRAME.unpack_from(data, at)[-1]
                    self._properties, self._parts = data[at + _HEADER_FRAME.size : end - 1], []
                else:
                    self._missing -= size
                    self._parts.append(data[start : end - 1])
                if not self._missing:
                    tag, self._tag = self._tag, 0
                    body = b"".join(self._parts)
                    self.on_delivery(tag, self._redelivered, self._properties, body)
            else:
                self.bytes_received -= end - at  # pika counts these itself.
                super()._on_data_available(data[at:end])
            at = end
        self.bytes_received += at
        self._frame_buffer += data[at:]

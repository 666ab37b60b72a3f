"""A connection that reads the usual delivery in one step, where pika takes it frame by frame."""

from struct import Struct
from typing import Any

import pika
from pika import spec

from streamnb.queues.rabbitmq.frames import FRAME_BYTES

_METHOD, _HEADER = Struct(">BHII").unpack_from, Struct(">BHI4xQ").unpack_from
_BODY = Struct(">BHI").unpack_from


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

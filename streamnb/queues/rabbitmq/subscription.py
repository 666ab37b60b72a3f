"""Reading one queue, on a connection of its own."""

from collections import deque
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import pika

from streamnb.queues.rabbitmq.link import Link, Refusal

T = TypeVar("T")


class Subscription(Generic[T]):
    """What `convert` makes of each delivery collects in `arrived`. Closing hands it all back."""

    def __init__(
        self, parameters: pika.URLParameters, name: str, convert: Callable[[Any, Any, bytes], T]
    ) -> None:
        self.link = Link(parameters)
        self.arrived: deque[T] = deque()
        self.bytes_arrived = 0
        self._name = name
        self._convert = convert
        self._is_cancelled = False
        self.link.channel.add_on_cancel_callback(self._on_cancel)

    def start(self, prefetch: int, exclusive: bool = False) -> None:
        """Let `prefetch` more messages be unacknowledged."""
        self.link.call("basic_qos", prefetch_count=prefetch)
        self.link.call("basic_consume", self._name, self._on_message, exclusive=exclusive)

    def pump(self, seconds: float) -> bool:
        came = self.link.pump(seconds)
        if self._is_cancelled:
            raise Refusal(f"{self.link.name} has lost the queue {self._name!r}.")
        return came

    def has_more(self, held: int) -> bool:
        """Say if more than `held` have arrived, are on their way, or are ready in the queue."""

        def came() -> bool:
            return len(self.arrived) > held

        # The first answer can overtake deliveries that it no longer counts. The second cannot.
        for _ in range(2):
            if came():
                return True
            reply = self.link.call("queue_declare", self._name, passive=True, unless=came)
            if came() or reply.message_count:
                return True
        return False

    def acknowledge(self, tag: int, multiple: bool) -> None:
        self.link.pump(0)
        self.link.channel.basic_ack(tag, multiple)
        self.link.pump(0)

    def close(self) -> None:
        self.link.close()

    def _on_message(self, _: object, method: Any, properties: Any, body: bytes) -> None:
        self.arrived.append(self._convert(method, properties, body))
        self.bytes_arrived += len(body)

    def _on_cancel(self, _: object) -> None:
        self._is_cancelled = True

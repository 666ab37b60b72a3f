"""Reading one queue, on a connection of its own."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pika

from streamnb.queues.rabbitmq.link import Link, Refusal
from streamnb.queues.rabbitmq.renewal import queue_copies, times_returned
from streamnb.values.errors import StreamnbError


class Subscription[T]:
    """What `convert` makes of each delivery collects in `arrived`. Closing hands it all back.

    Attributes:
        wear: The highest count that a quorum queue has against a delivery, since `renew`.
    """

    def __init__(
        self, parameters: pika.URLParameters, name: str, convert: Callable[[Any, Any, bytes], T]
    ) -> None:
        self.link = Link(parameters)
        self.arrived: deque[T] = deque()
        self.bytes_arrived = 0
        self.wear = 0
        self._parameters = parameters
        self._name = name
        self._consumers: list[str] = []
        # By tag, from the first worn one on: copying those after it too keeps their order.
        self._to_renew: dict[int, tuple[Any, bytes]] = {}
        self._last_fresh = 0  # The last tag of the others, while any may be unacknowledged.
        self._convert = convert
        self._is_cancelled = False
        self.link.channel.add_on_cancel_callback(self._on_cancel)

    def start(self, prefetch: int, exclusive: bool = False) -> None:
        """Let `prefetch` more messages be unacknowledged."""
        self.link.call("basic_qos", prefetch_count=prefetch)
        reply = self.link.call("basic_consume", self._name, self._on_message, exclusive=exclusive)
        self._consumers.append(reply.consumer_tag)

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
        for done in [each for each in self._to_renew if each <= tag] if multiple else [tag]:
            self._to_renew.pop(done, None)
        if multiple and tag >= self._last_fresh:
            self._last_fresh = 0
        self.link.pump(0)

    def renew(self) -> bool:
        """If any delivery is worn, stop, and swap what we hold for copies. Say if that was done."""
        if not self._to_renew:
            return False
        self.wear = 0
        self._stop()
        if not queue_copies(self._parameters, self._name, self._to_renew.values()):
            return False
        # A quorum queue holds back a flood of acknowledgements, and forgets them if we then leave.
        tags, is_all = list(self._to_renew), not self._last_fresh
        for tag in tags[-1:] if is_all else tags:
            self.acknowledge(tag, multiple=is_all)
        self.arrived.clear()
        self.bytes_arrived = 0
        return True

    def close(self) -> None:
        try:
            with suppress(StreamnbError):  # The broker takes back what we could not renew.
                self.renew()
        finally:
            self.link.close()

    def _stop(self) -> None:
        # pika gives back whatever comes after a cancel, so first take in what is on its way.
        count = None
        while count != (count := len(self.arrived)):
            for _ in range(2):  # See `has_more`.
                self.link.call("queue_declare", self._name, passive=True)
        while self._consumers:
            self.link.call("basic_cancel", self._consumers.pop())

    def _on_message(self, _: object, method: Any, properties: Any, body: bytes) -> None:
        self.arrived.append(self._convert(method, properties, body))
        self.bytes_arrived += len(body)
        if (wear := times_returned(method, properties)) or self._to_renew:
            self.wear = max(self.wear, wear)
            self._to_renew[method.delivery_tag] = properties, body
        else:
            self._last_fresh = method.delivery_tag

    def _on_cancel(self, _: object) -> None:
        self._is_cancelled = True

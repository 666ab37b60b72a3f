"""Reading one queue, on a connection of its own.

A quorum queue counts each time that a message is given back, for any reason, and drops it at a
limit: 20 by default since RabbitMQ 4.0. A client can neither see nor lift that. But a copy starts
at zero, so we renew a worn message by queueing one in its place.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing, suppress

import pika

from streamnb.queues.rabbitmq.frames import Publication
from streamnb.queues.rabbitmq.link import Link, Refusal
from streamnb.queues.rabbitmq.properties import DELIVERY_COUNT, Properties, decode_properties
from streamnb.queues.rabbitmq.publisher import Publisher
from streamnb.values.errors import StreamnbError

log = logging.getLogger("streamnb.queues")

_ZERO = b"I\0\0\0\0"


class Subscription[T]:
    """What `convert` makes of each delivery collects in `arrived`. Closing hands it all back.

    `convert` takes the tag, whether it or its original was delivered before, the properties and
    the body.

    Attributes:
        wear: The highest count that a quorum queue has against a delivery, since `renew`.
    """

    def __init__(
        self,
        parameters: pika.URLParameters,
        name: str,
        convert: Callable[[int, bool, Properties, bytes], T],
    ) -> None:
        self.link = Link(parameters)
        self.arrived: deque[T] = deque()
        self.bytes_arrived = 0
        self.wear = 0
        self._parameters = parameters
        self._name = name
        self._consumers: list[str] = []
        # By tag, from the first worn one on: copying those after it too keeps their order.
        self._to_renew: dict[int, tuple[Properties, bytes]] = {}
        self._last_fresh = 0  # The last tag of the others, while any may be unacknowledged.
        self._convert = convert
        self._is_cancelled = False
        self.link.channel.add_on_cancel_callback(self._on_cancel)
        self.link.connection.on_delivery = self._on_delivery

    def start(self, prefetch: int, exclusive: bool = False) -> None:
        """Let `prefetch` more messages be unacknowledged."""
        self.link.call("basic_qos", prefetch_count=prefetch)
        reply = self.link.call("basic_consume", self._name, lambda *_: None, exclusive=exclusive)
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

    def renew(self) -> None:
        """If any delivery is worn, stop, and swap it and those after it for copies."""
        if not self._to_renew:
            return
        self.wear = 0
        self._stop()
        worn = dict(self._to_renew)
        if not queue_copies(self._parameters, self._name, worn.values()):
            return
        # A quorum queue holds back a flood of acknowledgements, and forgets them if we then leave.
        tags, is_all = list(worn), not self._last_fresh
        for tag in tags[-1:] if is_all else tags:
            self.acknowledge(tag, multiple=is_all)
        for _, body in reversed(worn.values()):
            if self.arrived:
                self.arrived.pop()
                self.bytes_arrived -= len(body)

    def close(self) -> None:
        # The broker takes back what we could not renew.
        with closing(self.link), suppress(StreamnbError):
            self.renew()

    def _stop(self) -> None:
        # What is on its way must be copied too.
        count = None
        while count != (count := len(self.arrived)):
            for _ in range(2):  # See `has_more`.
                self.link.call("queue_declare", self._name, passive=True)
        while self._consumers:
            self.link.call("basic_cancel", self._consumers.pop())

    def _on_delivery(self, tag: int, redelivered: bool, encoded: bytes, body: bytes) -> None:
        properties = decode_properties(encoded)
        was_delivered = redelivered or DELIVERY_COUNT in properties.headers
        self.arrived.append(self._convert(tag, was_delivered, properties, body))
        self.bytes_arrived += len(body)
        if (wear := redelivered and properties.number(DELIVERY_COUNT)) or self._to_renew:
            self.wear = max(self.wear, wear)
            self._to_renew[tag] = properties, body
        else:
            self._last_fresh = tag

    def _on_cancel(self, _: object) -> None:
        self._is_cancelled = True


def queue_copies(
    parameters: pika.URLParameters, name: str, messages: Iterable[tuple[Properties, bytes]]
) -> bool:
    """Put a copy of each message at the back of a queue, and say if all are safe there."""
    batch = []
    for properties, body in messages:
        copy = properties.for_resending()
        copy.headers[DELIVERY_COUNT] = _ZERO
        batch.append(Publication(name, body, copy.encode()))
    try:
        with closing(Publisher(parameters, {})) as publisher:
            return not publisher.publish(batch)
    except StreamnbError as error:
        log.warning("Cannot renew messages that the queue %r may drop. %s", name, error)
        return False

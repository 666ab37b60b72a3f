"""A worker's subscriptions."""

import hashlib
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pika

from streamnb.queues.brokers.address import Address
from streamnb.queues.brokers.envelope import Clock, Received, unpack
from streamnb.queues.interface import QueueName
from streamnb.queues.rabbitmq.link import LOCKED, Refusal
from streamnb.queues.rabbitmq.properties import (
    CLASSIC,
    MESSAGE_ID,
    PREFIX,
    REPLY_PREFIX,
    Properties,
    encode_header,
    read_envelope,
)
from streamnb.queues.rabbitmq.subscription import Subscription
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError

_IN_EXCLUSIVE_USE = 403
_BATCHES_HELD = 3  # One is being finished, one is in hand, and one is arriving.
_LESSON_POLL_SECONDS = 0.1
# Lessons are kept while Redis is full or away, but not for ever: another worker may reach it.
_HOLD_SECONDS = 60
# Workers that die renew nothing, so those after them must. This is half the default limit.
_WORN_OUT = 10


class RabbitFeed:
    """See `Feed`.

    AMQP does not say how many messages workers hold. So a worker subscribes to a learn queue
    alone, and only while it has lessons: a subscriber there means that some are unfinished.
    """

    def __init__(
        self,
        parameters: pika.URLParameters,
        address: Address,
        config: Config,
        inspect: Callable[[str], Any],
    ) -> None:
        self._parameters = parameters
        self._address = address
        self._config = config
        self._inspect = inspect
        self._open: dict[str, Subscription[Received]] = {}
        self._turns = {queue: address.feeding(queue) for queue in ("classify", "learn")}
        self._clock = Clock()
        self._moved_at: dict[str, float] = {}  # When each was opened, or last acknowledged.

    def fetch(self, queues: Collection[QueueName]) -> None:
        turns = self._turns["learn"]
        turns[:] = turns[1:] + turns[:1]  # No label's queue may starve.
        for name, source in self._address.routes.items():
            with self._using(name):
                if source.queue in queues:
                    self._fetch(name, source.queue == "learn")
                elif name in self._open and source.queue == "learn" and self._is_stalled(name):
                    self._open.pop(name).close()
                elif name in self._open:
                    self._open[name].pump(0)

    def fetched(self, queue: QueueName) -> Sequence[Received]:
        subscriptions = (self._open[name] for name in self._turns[queue] if name in self._open)
        return next((each.arrived for each in subscriptions if each.arrived), ())

    def acknowledge(self, queue: QueueName, messages: Sequence[Received]) -> None:
        name, tag = messages[-1].handle
        subscription = self._open.get(name)
        if not (subscription and subscription.arrived and subscription.arrived[0] is messages[0]):
            return  # We were cut off, and the broker has taken them back.
        with self._using(name):
            for message in messages:
                subscription.arrived.popleft()
                subscription.bytes_arrived -= message.size
            subscription.acknowledge(tag, multiple=True)
            self._moved_at[name] = time.monotonic()
            if queue == "learn" and not subscription.has_more(0):
                self._open.pop(name).close()

    def has_more(self, queue: QueueName, held: int) -> bool:
        fetched = self.fetched(queue)
        for name in self._turns[queue]:
            if subscription := self._open.get(name):
                with self._using(name):
                    if subscription.has_more(held if subscription.arrived is fetched else 0):
                        return True
            else:
                state = self._inspect(name)
                if state.message_count or (queue == "learn" and state.consumer_count):
                    return True
        return False

    def wait(self, queues: Collection[QueueName], seconds: float) -> None:
        names = [name for queue in queues for name in self._turns[queue] if name in self._open]
        deadline = time.monotonic() + min(seconds, _LESSON_POLL_SECONDS)
        while not any(map(self.fetched, queues)) and (left := deadline - time.monotonic()) > 0:
            if not names:
                time.sleep(left)
            for name in names:
                with self._using(name):
                    self._open[name].pump(left if len(names) == 1 else 0.001)

    def read_ahead(self) -> None:
        for name, subscription in list(self._open.items()):
            with suppress(StreamnbError), self._using(name):
                self._read(subscription)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    @contextmanager
    def _using(self, name: str) -> Iterator[None]:
        try:
            yield
        except StreamnbError as error:
            if name in self._open:
                self._open.pop(name).close()
            # Another worker has just become the learner.
            if not (isinstance(error, Refusal) and error.code in (LOCKED, _IN_EXCLUSIVE_USE)):
                raise

    def _fetch(self, name: str, lessons: bool) -> None:
        if name not in self._open:
            state = self._inspect(name)
            if lessons and (state.consumer_count or not state.message_count):
                return
            self._open[name] = Subscription(self._parameters, name, partial(self._receive, name))
            self._moved_at[name] = time.monotonic()
            self._start(name, lessons)
        subscription = self._open[name]
        self._read(subscription)
        if subscription.wear >= _WORN_OUT:
            subscription.renew()
            self._start(name, lessons)  # For the copies, or to go on without them.
        if lessons and not subscription.has_more(0):
            self._open.pop(name).close()

    def _start(self, name: str, lessons: bool) -> None:
        subscription = self._open[name]
        if lessons:
            # Quorum queues ignore an exclusive subscription, so an exclusive queue is the lock.
            # Its name is one that the user already has permission for.
            lock = f"{REPLY_PREFIX}learner.{hashlib.sha256(name.encode()).hexdigest()[:32]}"
            subscription.link.call("queue_declare", lock, exclusive=True, arguments=CLASSIC)
        subscription.start(_BATCHES_HELD * self._config.batch_size, exclusive=lessons)

    def _is_stalled(self, name: str) -> bool:
        return time.monotonic() - self._moved_at[name] >= _HOLD_SECONDS

    def _read(self, subscription: Subscription[Received]) -> None:
        most = _BATCHES_HELD * self._config.batch_size
        most_bytes = _BATCHES_HELD * self._config.batch_bytes
        while subscription.pump(0):
            if len(subscription.arrived) >= most or subscription.bytes_arrived >= most_bytes:
                break

    def _receive(
        self, name: str, tag: int, again: bool, properties: Properties, body: bytes
    ) -> Received:
        envelope = read_envelope(properties, body)
        entry = properties.values.get(MESSAGE_ID) or envelope.key or b""
        if not (entry or b"entry" in envelope.headers):
            entry = hashlib.sha256(body).hexdigest().encode()
        route = self._address.routes[name]
        if route.queue != "learn":
            return unpack(envelope, route, entry, 0, again, (name, tag))
        # AMQP's own timestamp is in seconds: too coarse to put a correction after its mistake.
        arrival = properties.number(b"timestamp_in_ms")
        message = unpack(
            envelope, route, entry, arrival and self._clock.at(arrival), again, (name, tag)
        )
        # Should it be renewed, it must not outrank the lessons that its copy lands behind.
        properties.headers[PREFIX + b"queued"] = encode_header(b"%d" % message.queued)
        return message

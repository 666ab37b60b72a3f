"""RabbitMQ as a `Broker`."""

import secrets
import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from streamnb.queues.brokers.address import Address, default_name
from streamnb.queues.brokers.broker import MAX_KEPT_REPLIES
from streamnb.queues.brokers.envelope import Envelope
from streamnb.queues.rabbitmq.feed import RabbitFeed
from streamnb.queues.rabbitmq.link import LOCKED, Refusal, parameters_of
from streamnb.queues.rabbitmq.properties import (
    CLASSIC,
    REPLY_PREFIX,
    Properties,
    publication_of,
    read_envelope,
)
from streamnb.queues.rabbitmq.publisher import Publisher
from streamnb.queues.rabbitmq.subscription import Subscription
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError, Unavailable

_PAGE = 1000
_LISTING_PAGE = 20_000
_RETURN_SECONDS = 2
_REPLY_QUEUE = {
    **CLASSIC,
    "x-max-length": MAX_KEPT_REPLIES,
    "x-expires": 24 * 3600 * 1000,  # In case its sender is killed.
}

Reader = Subscription[tuple[int, Envelope]]


class RabbitBroker:
    """Reading a queue empties it, so waiting senders and a follower get copies of results."""

    size_cure = (
        "Raise max_message_size in rabbitmq.conf, or use Redis Streams. "
        "A message's headers must fit in 128 KiB."
    )

    def __init__(self, address: Address, config: Config) -> None:
        self._address = address
        self._config = config
        self._parameters = parameters_of(address)
        verdicts = address.names["verdicts"]
        self._follower_queue = f"{verdicts}.follow"
        self._copies = {verdicts: [self._follower_queue], address.names["dead"]: []}
        self._reply_queue: str | None = None
        self._name = secrets.token_hex(12)
        self._replies: Reader | None = None
        # A quorum queue, which may be the default, must be written again to be listed.
        queues: dict[str, Any] = {name: dict(CLASSIC) for name in address.all_names}
        # A queue that the user named has a consumer, which must miss nothing.
        if verdicts == default_name(config.model, "verdicts"):
            queues[verdicts]["x-message-ttl"] = min(int(config.verdict_retention * 1000), 2**32 - 1)
        self._publisher = Publisher(self._parameters, queues)
        self._publisher.inspect(verdicts)

    def publish(self, messages: Sequence[tuple[str, Envelope]]) -> list[int]:
        copies = self._copies.get
        batch = [publication_of(name, e, copies(name)) for name, e in messages]
        return self._publisher.publish(batch)

    def prepare(self, names: Collection[str]) -> dict[str, str]:
        # With no arguments, a missing one gets the broker's default type.
        self._publisher.add_queues({name: {} for name in names})
        return {}

    def backlog(self, name: str) -> int:
        return int(self._publisher.inspect(name).message_count)

    def feed(self) -> RabbitFeed:
        return RabbitFeed(self._parameters, self._address, self._config, self._publisher.inspect)

    def expect_replies(self) -> str:
        self._reply_queue = REPLY_PREFIX + self._name
        self._publisher.add_queues({self._reply_queue: _REPLY_QUEUE})
        self._publisher.inspect(self._reply_queue)  # This also puts off its expiry.
        return self._reply_queue

    def replies(self, seconds: float) -> list[Envelope]:
        try:
            if not (self._replies and self._replies.link.is_sound()):
                self._stop_replies()
                self._replies = self._reader(self.expect_replies())
                self._replies.start(_PAGE)
            return _take(self._replies, seconds)
        except StreamnbError:
            self._stop_replies()
            raise

    def verdicts(self, follow: bool) -> Iterator[Envelope]:
        listed = False
        while True:
            try:
                with closing(self._reader(self._follower_queue)) as follower:
                    if follow:
                        self._follow(follower)
                    if not listed:
                        yield from (each for each, _ in self._list(self._address.names["verdicts"]))
                    listed = True
                    while follow:
                        yield from _take(follower, 1)
                    return
            except Unavailable:
                if not listed:
                    raise
                time.sleep(0.5)

    def dead_letters(self) -> Generator[tuple[Envelope, Callable[[], None]]]:
        return self._list(self._address.names["dead"])

    def close(self) -> None:
        self._stop_replies()
        if self._reply_queue:
            with suppress(StreamnbError), self._publisher.linked() as link:
                link.call("queue_delete", self._reply_queue)
        self._publisher.close()

    def _reader(self, name: str) -> Reader:
        def convert(tag: int, _: bool, properties: Properties, body: bytes) -> tuple[int, Envelope]:
            return tag, read_envelope(properties, body)

        return Subscription(self._parameters, name, convert)

    def _follow(self, follower: Reader) -> None:
        try:
            bound = {"x-max-length": MAX_KEPT_REPLIES}
            follower.link.call(
                "queue_declare", self._follower_queue, exclusive=True, arguments=bound
            )
        except Refusal as error:
            if error.code == LOCKED:
                raise StreamnbError("On RabbitMQ, one process at a time may follow.") from None
            raise
        follower.start(_PAGE)

    def _list(self, name: str) -> Generator[tuple[Envelope, Callable[[], None]]]:
        """Borrow what a queue has now. Closing puts back, in order, all that is not removed."""
        before = self._publisher.inspect(name)
        if not (length := before.message_count):
            return
        with ExitStack() as stack:
            stack.callback(self._await_return, name, before.consumer_count)
            reader = stack.enter_context(closing(self._reader(name)))
            for number in range(length):
                if number % _LISTING_PAGE == 0:
                    reader.renew()  # By the page, or a quorum queue would have to fit in memory.
                    reader.start(min(_LISTING_PAGE, length - number))
                while not reader.arrived:
                    if not (reader.pump(0.02) or reader.has_more(0)):
                        return  # Another consumer took the rest.
                tag, envelope = reader.arrived.popleft()
                yield envelope, partial(reader.acknowledge, tag, multiple=False)

    def _await_return(self, name: str, consumers: int) -> None:
        """A quorum queue takes a moment to notice that we left. Until then it seems empty."""
        deadline = time.monotonic() + _RETURN_SECONDS
        with suppress(StreamnbError):
            while self._publisher.inspect(name).consumer_count > consumers:
                if time.monotonic() > deadline:
                    return  # Someone else has subscribed.
                time.sleep(0.005)

    def _stop_replies(self) -> None:
        if self._replies:
            self._replies.close()
            self._replies = None


def _take(reader: Reader, seconds: float) -> list[Envelope]:
    reader.pump(0 if reader.arrived else seconds)
    taken = [reader.arrived.popleft() for _ in range(len(reader.arrived))]
    if taken:
        with suppress(Unavailable):  # They will come again, which does no harm.
            reader.acknowledge(taken[-1][0], multiple=True)
    return [envelope for _, envelope in taken]

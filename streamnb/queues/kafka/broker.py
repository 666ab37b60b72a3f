"""Kafka as a `Broker`."""

import threading
import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial

from confluent_kafka import KafkaError, KafkaException

from streamnb.connection.deadline import patience
from streamnb.queues.brokers.address import Address
from streamnb.queues.brokers.envelope import LETTER, Envelope
from streamnb.queues.kafka.clients import (
    REQUEST_SECONDS,
    Clients,
    check_topic_name,
    gravest,
    headers_of,
)
from streamnb.queues.kafka.feed import KafkaFeed
from streamnb.queues.kafka.topics import Offsets, TopicReader, Topics
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings, Unavailable

_ANY_PARTITION = -1
_TOO_LARGE = {KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE}


class KafkaBroker:
    """A dead letter is removed by a tombstone: a record with its key and no value."""

    size_cure = (
        "Raise max.message.bytes (1 MiB by default) on the Kafka topics, or use Redis Streams."
    )

    def __init__(self, address: Address, config: Config) -> None:
        self._address = address
        self._config = config
        self._verdicts, self._dead = address.names["verdicts"], address.names["dead"]
        # One partition keeps lessons in order and with one learner, and dead letters in order.
        self._partitions = {address.names["learn"]: 0, self._dead: 0}
        self._clients = Clients(address, config)
        self._producer = self._clients.producer()
        self._lock = threading.Lock()
        for topic in address.all_names:
            if not self._await_topic(topic, time.monotonic() + patience(REQUEST_SECONDS)):
                raise InvalidSettings(
                    f"{self._no_topic(topic)} Create each of {', '.join(address.all_names)}."
                )
        self._has_topic: dict[str, bool] = {}
        self._topics = Topics(self._clients)
        self._replies_start: Offsets | None = None
        self._replies: TopicReader | None = None
        self._standing: tuple[Offsets, Offsets, set[bytes | None]] = {}, {}, set()

    def publish(self, messages: Sequence[tuple[str, Envelope]]) -> list[int]:
        errors = self._produce(messages)
        if failures := [error for error in errors.values() if error.code() not in _TOO_LARGE]:
            raise gravest(map(self._clients.translate, failures))
        if len(messages) == 1:
            return list(errors)
        # The broker refuses records a batch at a time, so each must have a chance alone.
        return [place for place in sorted(errors) if self.publish([messages[place]])]

    def prepare(self, names: Collection[str]) -> dict[str, str]:
        problems, deadline = {}, time.monotonic() + REQUEST_SECONDS
        for name in names:
            check_topic_name(name)
            if not self._has_topic.get(name):
                # Only the first question can be ahead of the topic's creation.
                until = 0 if name in self._has_topic else deadline
                self._has_topic[name] = self._await_topic(name, until)
            if not self._has_topic[name]:
                problems[name] = f"{self._no_topic(name)} Create it, and retry."
        return problems

    def backlog(self, name: str) -> int:
        if name == self._dead:
            return len(self._standing_letters()[2])
        return self._topics.length(name) if name == self._verdicts else self._topics.lag(name)

    def feed(self) -> KafkaFeed:
        return KafkaFeed(self._topics, self._address, self._config)

    def expect_replies(self) -> None:
        with self._lock:
            if self._replies_start is None:
                ends = self._topics.ends
                self._replies_start = ends(self._verdicts) | ends(self._dead)

    def replies(self, seconds: float) -> list[Envelope]:
        self._replies = self._replies or TopicReader(self._clients, self._replies_start or {})
        return self._replies.read(seconds)

    def verdicts(self, follow: bool) -> Iterator[Envelope]:
        starts = self._topics.starts(self._verdicts)
        if not follow:
            yield from self._topics.scan(starts, self._topics.ends(self._verdicts))
            return
        with closing(TopicReader(self._clients, starts)) as reader:
            while True:
                yield from reader.read(1)

    def dead_letters(self) -> Generator[tuple[Envelope, Callable[[], None]]]:
        def remove(key: bytes | None) -> None:
            self.publish([(self._dead, Envelope(None, {}, key))])

        starts, ends, keys = self._standing_letters()
        left = set(keys)
        for envelope in self._topics.scan(starts, ends) if left else ():
            if envelope.key in left:
                left.remove(envelope.key)
                yield envelope, partial(remove, envelope.key)

    def close(self) -> None:
        if self._replies:
            self._replies.close()
            self._replies = None
        self._topics.close()
        self._producer.close()

    def _standing_letters(self) -> tuple[Offsets, Offsets, set[bytes | None]]:
        """Return the dead topic's bounds, and the keys in it that have no tombstone."""
        bounds = self._topics.starts(self._dead), self._topics.ends(self._dead)
        if bounds != self._standing[:2]:
            keys: set[bytes | None] = set()
            for envelope in self._topics.scan(*bounds):
                if LETTER in envelope.headers:
                    keys.add(envelope.key)
                elif envelope.body is None:
                    keys.discard(envelope.key)
            self._standing = *bounds, keys
        return self._standing

    def _produce(self, messages: Sequence[tuple[str, Envelope]]) -> dict[int, KafkaError]:
        errors: dict[int, KafkaError] = {}

        def report(place: int, error: KafkaError | None, _: object) -> None:
            if error is not None:
                errors[place] = error

        with self._lock:
            produce, partition_of = self._producer.produce, self._partitions.get
            for place, (topic, each) in enumerate(messages):
                try:
                    produce(
                        topic,
                        each.body,
                        each.key,
                        partition_of(topic, _ANY_PARTITION),
                        on_delivery=partial(report, place),
                        headers=headers_of(each),
                    )
                except KafkaException as error:
                    errors[place] = error.args[0]
            with self._clients.translated_errors():
                self._producer.flush()  # Each is delivered or has failed within message.timeout.ms.
        return errors

    def _no_topic(self, topic: str) -> str:
        return f"{self._clients.name} has no topic {topic!r}, and creates none by itself."

    def _await_topic(self, topic: str, deadline: float) -> bool:
        """Say if it exists. A producer's question creates it, where the cluster allows that."""
        while True:
            try:
                error = self._producer.list_topics(topic, 1).topics[topic].error
            except KafkaException as failure:
                self._producer.poll(0)
                error = self._clients.trouble or failure.args[0]
            if error is None:
                return True
            problem = self._clients.translate(error)
            if time.monotonic() < deadline and isinstance(problem, Unavailable):
                time.sleep(0.1)
            elif error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return False
            else:
                raise problem

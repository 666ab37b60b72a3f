"""A worker's membership of the consumer group."""

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streamnb.queues.brokers.address import Address
from streamnb.queues.brokers.envelope import Clock, Received, unpack
from streamnb.queues.interface import QueueName
from streamnb.queues.kafka.clients import Clients, gravest, read_envelope
from streamnb.queues.kafka.topics import Offsets, Place, Topics, as_partitions
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError

# Kafka does not say what is delivered again, but it can only be a partition's first batch.
_LARGEST_BATCH = 1000
_REBALANCING = {
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.STALE_MEMBER_EPOCH,
    KafkaError.FENCED_MEMBER_EPOCH,
    KafkaError._ASSIGNMENT_LOST,
}


class KafkaFeed:
    """See `Feed`. Partitions change hands only inside `fetch` and `wait`, between batches."""

    def __init__(self, topics: Topics, address: Address, config: Config) -> None:
        self._clients = Clients(address, config)  # Its own, so that a failure is this client's.
        self._topics = topics
        self._address = address
        self._config = config
        self._fetched: dict[QueueName, deque[Received]] = {"classify": deque(), "learn": deque()}
        self._owned: dict[Place, int] = {}  # How many records each has brought.
        self._paused: set[Place] = set()
        self._clocks: defaultdict[Place, Clock] = defaultdict(Clock)
        self._ends: Offsets = {}
        self._finished: Offsets = {}
        self._committed: Offsets = {}
        self._client = self._clients.consumer()
        self._client.subscribe(
            list(address.routes), on_assign=self._on_assign, on_revoke=self._on_revoke
        )

    def fetch(self, queues: Collection[QueueName]) -> None:
        with self._clients.translated_errors():
            # Records come mixed, so those that we cannot work on must not pile up.
            unwanted = {p for p in self._owned if self._queue_of(p) not in queues}
            if unwanted != self._paused:
                self._client.pause([TopicPartition(*p) for p in unwanted - self._paused])
                self._client.resume([TopicPartition(*p) for p in self._paused - unwanted])
                self._paused = unwanted
            sizes = [message.size for queue in queues for message in self._fetched[queue]]
            wanted = self._config.batch_size - len(sizes)
            if wanted > 0 and sum(sizes) < self._config.batch_bytes:
                self._take_in(self._client.consume(wanted, 0))
            # A producer's transaction markers take up offsets, and no record tells of them.
            for place in [p for p in self._ends if not self._fetched[self._queue_of(p)]]:
                self._finished[place] = max(self._ends.pop(place), self._finished.get(place, 0))
            self._commit()

    def fetched(self, queue: QueueName) -> Sequence[Received]:
        return self._fetched[queue]

    def acknowledge(self, queue: QueueName, messages: Sequence[Received]) -> None:
        fetched = self._fetched[queue]
        for message in messages:
            if fetched and fetched[0] is message:
                place, offset = fetched.popleft().handle
                self._finished[place] = offset + 1
        with self._clients.translated_errors():
            self._commit()

    def has_more(self, queue: QueueName, held: int) -> bool:
        if len(self._fetched[queue]) > held:
            return True
        return sum(map(self._topics.lag, self._address.feeding(queue))) > held

    def wait(self, queues: Collection[QueueName], seconds: float) -> None:
        if not any(map(self.fetched, queues)):
            with self._clients.translated_errors():
                record = self._client.poll(seconds)
                self._take_in([] if record is None else [record])

    def read_ahead(self) -> None:
        """librdkafka's own threads fetch, and send the heartbeats."""

    def close(self) -> None:
        with suppress(StreamnbError), self._clients.translated_errors():
            self._commit()
        if not self._clients.has_failed:  # Or its `close` would never return.
            with self._clients.translated_errors():
                self._client.close()

    def _queue_of(self, place: Place) -> QueueName:
        return self._address.routes[place[0]].queue

    def _commit(self) -> None:
        """A commit that fails is tried again, for as long as the partition is ours."""
        due = {p: end for p, end in self._finished.items() if end != self._committed.get(p, 0)}
        if not due:
            return
        try:
            results = self._client.commit(offsets=as_partitions(due), asynchronous=False)
        except KafkaException as error:
            if error.args[0].code() not in _REBALANCING:
                raise
            return
        self._committed |= {(r.topic, r.partition): r.offset for r in results if not r.error}

    def _take_in(self, records: list[Any]) -> None:
        problems = []
        for record in records:
            place, error = (record.topic(), record.partition()), record.error()
            if error is not None and error.code() != KafkaError._PARTITION_EOF:
                # Raised later: the records after it must not be lost.
                problems.append(self._clients.translate(error))
            elif place not in self._owned:
                continue
            elif error is None:
                self._fetched[self._queue_of(place)].append(self._receive(place, record))
            else:
                self._ends[place] = record.offset()
        if problems:
            raise gravest(problems)

    def _receive(self, place: Place, record: Any) -> Received:
        offset, source = record.offset(), self._address.routes[place[0]]
        queued = self._clocks[place].at(record.timestamp()[1])
        self._owned[place] = count = self._owned[place] + 1
        entry = f"{place[0]}:{place[1]}:{offset}".encode()
        may_be_repeat = count <= _LARGEST_BATCH
        return unpack(read_envelope(record), source, entry, queued, may_be_repeat, (place, offset))

    def _on_assign(self, _: object, partitions: list[TopicPartition]) -> None:
        self._owned |= {(each.topic, each.partition): 0 for each in partitions}

    def _on_revoke(self, _: object, partitions: list[TopicPartition]) -> None:
        lost = {(each.topic, each.partition) for each in partitions}
        with suppress(KafkaException):
            self._commit()
        with suppress(KafkaException):  # A pause would outlast the assignment.
            self._client.resume([TopicPartition(*place) for place in self._paused & lost])
        self._paused -= lost
        for table in (self._owned, self._clocks, self._ends, self._finished, self._committed):
            for place in lost:
                table.pop(place, None)
        for queue, fetched in self._fetched.items():
            self._fetched[queue] = deque(m for m in fetched if m.handle[0] not in lost)

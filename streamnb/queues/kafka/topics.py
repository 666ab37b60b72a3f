"""Looking at topics without joining the workers' group or moving its offsets."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, KafkaError, KafkaException, TopicPartition

from streamnb.connection.deadline import patience
from streamnb.queues.brokers.envelope import Envelope
from streamnb.queues.kafka.clients import REQUEST_SECONDS, Clients, read_envelope
from streamnb.values.errors import Unavailable

Place = tuple[str, int]
"""A topic and a partition."""
Offsets = dict[Place, int]

_PAGE = 500
_METADATA_SECONDS = 5
_SILENCE_SECONDS = 30


def as_partitions(offsets: Mapping[Place, int]) -> list[TopicPartition]:
    return [TopicPartition(*place, offset) for place, offset in offsets.items()]


class Topics:
    """Threads may share it. Its client fetches nothing, so no request waits behind a fetch."""

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._client = clients.consumer()
        self._lock = threading.Lock()
        self._places: dict[str, tuple[float, list[Place]]] = {}

    def starts(self, topic: str) -> Offsets:
        return self._offsets(topic, OFFSET_BEGINNING)

    def ends(self, topic: str) -> Offsets:
        return self._offsets(topic, OFFSET_END)

    def length(self, topic: str) -> int:
        return sum(self.ends(topic).values()) - sum(self.starts(topic).values())

    def lag(self, topic: str) -> int:
        """Return how far the workers' committed offsets are from the end."""
        ends = self.ends(topic)
        if not any(ends.values()):
            return 0
        with self._lock, self._clients.translated_errors():
            done = _checked(self._client.committed(as_partitions(ends), patience(REQUEST_SECONDS)))
        if done == ends:
            return 0
        starts = self.starts(topic)
        return sum(max(0, end - max(done[p], starts.get(p, 0))) for p, end in ends.items())

    def scan(self, starts: Offsets, ends: Offsets) -> Iterator[Envelope]:
        """Yield the records between these offsets."""
        left = {place: end for place, end in ends.items() if end > starts.get(place, 0)}
        if not left:
            return
        with closing(TopicReader(self._clients, {p: starts.get(p, 0) for p in left})) as reader:
            heard = time.monotonic()
            while any(reader.positions[place] < end for place, end in left.items()):
                if page := reader.read(0.05, left):
                    yield from page
                    heard = time.monotonic()
                elif time.monotonic() - heard > _SILENCE_SECONDS:
                    raise Unavailable(f"{self._clients.name} stopped answering. Try again.")

    def close(self) -> None:
        self._client.close()

    def _offsets(self, topic: str, which: int) -> Offsets:
        with self._lock, self._clients.translated_errors():
            self._client.poll(0)  # Connection errors would pile up unread.
            if self._places.get(topic, (0, []))[0] <= time.monotonic():
                found = self._client.list_topics(topic, patience(REQUEST_SECONDS)).topics[topic]
                if found.error:
                    raise KafkaException(found.error)
                places = [(topic, number) for number in found.partitions]
                self._places[topic] = time.monotonic() + _METADATA_SECONDS, places
            wanted = as_partitions(dict.fromkeys(self._places[topic][1], which))
            return _checked(self._client.offsets_for_times(wanted, patience(REQUEST_SECONDS)))


class TopicReader:
    """Reads on from some offsets."""

    def __init__(self, clients: Clients, starts: Offsets) -> None:
        self.positions = dict(starts)
        self._clients = clients
        self._client = clients.consumer()
        self._client.assign(as_partitions(starts))

    def read(self, seconds: float, ends: Offsets | None = None) -> list[Envelope]:
        with self._clients.translated_errors():
            first = self._client.poll(seconds)
            records = [] if first is None else [first, *self._client.consume(_PAGE, 0)]
        envelopes = []
        for record in records:
            place, offset = (record.topic() or "", record.partition() or 0), record.offset() or 0
            if (error := record.error()) is None:
                self.positions[place] = offset + 1
                envelope = read_envelope(record)
                if (ends is None or offset < ends[place]) and not envelope.problem:
                    envelopes.append(envelope)
            elif error.code() == KafkaError._PARTITION_EOF:
                self.positions[place] = offset
            elif not isinstance(problem := self._clients.translate(error), Unavailable):
                raise problem
        return envelopes

    def close(self) -> None:
        self._client.close()


def _checked(partitions: list[TopicPartition]) -> Offsets:
    for each in partitions:
        if each.error:
            raise KafkaException(each.error)
    return {(each.topic, each.partition): each.offset for each in partitions}

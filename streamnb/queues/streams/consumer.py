"""A worker's side of the streams: take turns at every partition."""

import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import groupby

from streamnb.queues.interface import Batch, Delivery, QueueName, Result
from streamnb.queues.messages import first_entry
from streamnb.queues.streams.group import new_member_name, time_of_entry
from streamnb.queues.streams.partition_consumer import PartitionConsumer
from streamnb.queues.streams.partitions import Partitions, PartitionWatch
from streamnb.values.config import Config
from streamnb.values.errors import InvalidDocument, Unavailable

_ENTRY = re.compile(rb"(\d{1,13})-(\d{1,20})(@\d+)?")
# While others have work, a node that took long to fail is left alone for a few times as long.
_TURNS_PER_SECOND_LOST = 200

Lane = tuple[int, QueueName]
"""A queue of a partition."""
_LESSONS: Lane = (0, "learn")


class StreamConsumer:
    """See `Consumer`.

    A claim tries the lanes in the order that they fall due. One that had work goes to the back of
    the line, and an empty one sits out a turn for each partition. So busy lanes get equal shares,
    and all the empty ones together cost about one round trip a batch.
    """

    def __init__(self, partitions: Partitions, config: Config) -> None:
        self._partitions, self._config = partitions, config
        self._name = new_member_name()
        self._consumers = [PartitionConsumer(partitions.first, self._name, config)]
        self._holder, self._is_settled = self._consumers[0], True
        self._turn = 0
        self._due: dict[Lane, int] = {_LESSONS: 0, (0, "classify"): 0}
        self._more_to_learn = False
        self._watch = PartitionWatch()
        self._watched: dict[PartitionConsumer, dict[bytes, bytes]] = {}

    def claim(self, order: Sequence[QueueName], learn_first: bool = False) -> Batch:
        # A claim hands back only in its own partition, and this one may go to another.
        if not self._is_settled and len(self._consumers) > 1:
            with suppress(Unavailable):  # Its next turn hands back too.
                self._holder.claim(())
            self._is_settled = True
        self._turn += 1
        self._watched = {}
        drained: dict[int, bool] = {}
        failure = None
        for number, queues in self._visits(order, learn_first):
            # Partition 0 holds the lessons, so only there does the script see to `learn_first`.
            if number and learn_first and (self._more_to_learn or failure):
                continue
            try:
                batch = self._visit(self._consumers[number], queues, learn_first)
            except Unavailable as error:
                failure = error  # The other nodes may be well.
                continue
            if batch.queue:
                self._grow()
                return Batch(batch.queue, batch.deliveries, self._more_to_learn, False)
            drained[number] = batch.drained
        self._due[_LESSONS] = 0
        if self._grow():
            return self.claim(order, learn_first)
        if failure:
            raise failure
        return Batch(None, [], self._more_to_learn, sum(drained.values()) == len(self._consumers))

    def settle(self, batch: Batch, results: Sequence[Result]) -> None:
        self._holder.settle(batch, results)
        self._is_settled = True

    def keep_alive(self, queue: QueueName) -> None:
        self._holder.keep_alive(queue)

    def wait(self, seconds: float) -> None:
        if any(consumer.claim_again for consumer in self._watched):
            return
        cursors = {consumer.partition: ids for consumer, ids in self._watched.items() if ids}
        if not cursors:
            time.sleep(seconds)
            return
        for partition in self._watch.wait(cursors, seconds):
            self._due[partition.number, "classify"] = 0

    def identify(self, delivery: Delivery) -> tuple[str, int]:
        entry = _ENTRY.fullmatch(first_entry(delivery))
        if entry is None:
            raise InvalidDocument("The entry's id is not a time. Let XADD choose it, with `*`.")
        identity = f"{self._partitions.first.keys.queue('learn')}:{entry[0].decode()}"
        return identity, time_of_entry(entry[1], entry[2])

    def prepare(self, destinations: Collection[str]) -> dict[str, str]:
        return {}  # These streams hold no events.

    def close(self) -> None:
        # The holder goes first, since a node that is down ends the loop.
        for consumer in sorted(self._consumers, key=lambda consumer: consumer is not self._holder):
            consumer.claim(())

    def _visits(
        self, order: Sequence[QueueName], learn_first: bool
    ) -> list[tuple[int, list[QueueName]]]:
        """Return the partitions to try, each with its queues."""
        lanes = [lane for lane in self._due if lane != _LESSONS and "classify" in order]
        lanes.sort(key=self._due.__getitem__)
        if "learn" in order:
            is_due = self._due[_LESSONS] <= self._turn or (learn_first and self._more_to_learn)
            leads = is_due and (learn_first or order[0] == "learn")
            lanes.insert(0 if leads else len(lanes), _LESSONS)
        visits = [(n, [queue for _, queue in run]) for n, run in groupby(lanes, lambda x: x[0])]
        return visits or [(0, [])]

    def _visit(
        self, consumer: PartitionConsumer, queues: list[QueueName], learn_first: bool
    ) -> Batch:
        number, started = consumer.partition.number, time.monotonic()
        rest = len(self._consumers)  # The turns that an empty lane sits out.
        try:
            batch = consumer.claim(queues, learn_first)
        except Unavailable:
            if rest > 1:
                rest += int((time.monotonic() - started) * _TURNS_PER_SECOND_LOST)
            self._due.update(((number, queue), self._turn + rest) for queue in queues)
            raise
        if number == 0:
            self._more_to_learn = batch.more_to_learn
        for queue in queues:
            if queue == batch.queue:
                self._due[number, queue] = self._turn
                self._holder, self._is_settled = consumer, False
                break
            self._due[number, queue] = self._turn + rest
        self._watched.setdefault(consumer, {}).update(consumer.watched)
        return batch

    def _grow(self) -> bool:
        """Join the partitions that senders have added. Return whether there were any."""
        known, count = len(self._consumers), self._consumers[0].partitions
        if count == known:
            return False
        for number in range(known, count):
            self._consumers.append(
                PartitionConsumer(self._partitions[number], self._name, self._config)
            )
            self._due[number, "classify"] = 0
        for consumer in self._consumers:
            consumer.partitions = count
        return True

"""A worker's side of a broker: publish a batch's results, and only then acknowledge it."""

import threading
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from streamnb.queues.brokers.address import Address
from streamnb.queues.brokers.broker import Broker
from streamnb.queues.brokers.envelope import (
    Envelope,
    Received,
    dead_envelope,
    routed_envelope,
    verdict_envelope,
)
from streamnb.queues.brokers.redeliveries import Redeliveries
from streamnb.queues.interface import Batch, Delivery, QueueName, Rejection, Result, Routed
from streamnb.values.config import Config
from streamnb.values.document import batched
from streamnb.values.errors import StreamnbError, Unavailable

# What is too large for the broker must shrink, or it would come back for ever.
_AS_IT_IS, _AS_DEAD_LETTER, _WITHOUT_MESSAGE = _FORMS = range(3)


class BrokerConsumer:
    """See `Consumer`.

    Under a backlog, a thread finishes one batch while the next is classified. The worker and the
    broker would otherwise take turns to wait for each other.
    """

    def __init__(self, broker: Broker, address: Address, config: Config) -> None:
        self._broker = broker
        self._names = address.names
        self._config = config
        self._redeliveries = Redeliveries(config)
        self._feed = broker.feed()
        self._lock = threading.RLock()  # For the feed, which `keep_alive` and the thread use too.
        self._wanted: Sequence[QueueName] = ()
        self._more_to_learn = False
        self._batch: Batch | None = None
        self._held: list[Received] = []
        self._by_delivery: dict[int, Received] = {}  # By `id`: producers may reuse entries.
        self._earlier_attempts: dict[str, int] = {}
        self._singly = 0  # How many more messages to take one at a time.
        self._has_backlog = self._is_failing = False
        self._put_off: tuple[list[Received], Sequence[Result]] | None = None
        self._thread = ThreadPoolExecutor(1, "streamnb-settle")
        self._finishing: Future[None] | None = None

    def claim(self, order: Sequence[QueueName], learn_first: bool = False) -> Batch:
        self._await_thread()
        with self._lock:
            try:
                return self._claim(order, learn_first)
            finally:
                # Only now, since a claim's questions would wait behind the results.
                if put_off := self._put_off:
                    self._put_off = None
                    self._finishing = self._thread.submit(self._finish, "classify", *put_off)

    def settle(self, batch: Batch, results: Sequence[Result]) -> None:
        self._await_thread()
        with self._lock:
            if batch is not self._batch or not batch.queue:
                return
            # After a failure, a return must mean that the broker works again.
            if self._has_backlog and batch.queue == "classify" and not self._is_failing:
                self._put_off = self._held, results
            else:
                self._finish(batch.queue, self._held, results)
            self._hand_back()

    def keep_alive(self, queue: QueueName) -> None:
        with self._lock:
            self._feed.read_ahead()

    def wait(self, seconds: float) -> None:
        with self._lock:
            self._feed.wait(self._wanted, seconds)

    def identify(self, delivery: Delivery) -> tuple[str, int]:
        message = self._by_delivery[id(delivery)]
        return message.identity(), message.queued

    def prepare(self, destinations: Collection[str]) -> dict[str, str]:
        return self._broker.prepare(destinations)

    def close(self) -> None:
        with closing(self._redeliveries), closing(self._feed), self._thread:
            self._await_thread()
            with self._lock:
                self._catch_up()
                self._hand_back()

    def _claim(self, order: Sequence[QueueName], learn_first: bool) -> Batch:
        self._hand_back()
        feed = self._feed
        if learn_first:
            self._more_to_learn = feed.has_more("learn", 0)
            order = [queue for queue in order if queue == "learn" or not self._more_to_learn]
        self._wanted = order
        feed.fetch(order)
        for queue in order:
            if held := self._take(queue):
                if queue == "learn":
                    self._redeliveries.keep_first_times(held)
                    self._more_to_learn = feed.has_more("learn", len(held))
                return self._hold(queue, held)
        self._catch_up()
        self._more_to_learn = feed.has_more("learn", 0)
        drained = not (self._more_to_learn or feed.has_more("classify", 0))
        return Batch(None, [], self._more_to_learn, drained)

    def _await_thread(self) -> None:
        finishing, self._finishing = self._finishing, None
        if finishing:
            finishing.result()

    def _catch_up(self) -> None:
        put_off, self._put_off = self._put_off, None
        if put_off:
            self._finish("classify", *put_off)

    def _hand_back(self) -> None:
        self._batch, self._held, self._by_delivery = None, [], {}
        self._redeliveries.record_attempts(self._earlier_attempts)
        self._earlier_attempts = {}

    def _hold(self, queue: QueueName, held: list[Received]) -> Batch:
        # With no fields it is sure to be rejected, and `_finish` then gives the true reason.
        deliveries = [
            Delivery(m.entry, {}) if m.problem else Delivery(m.entry, m.fields, m.event)
            for m in held
        ]
        if queue == "learn":
            self._by_delivery = dict(zip(map(id, deliveries), held, strict=True))
        self._batch, self._held = Batch(queue, deliveries, self._more_to_learn, False), held
        return self._batch

    def _take(self, queue: QueueName) -> list[Received]:
        """Return the next batch. What was in the hands of a worker that died comes alone."""
        config, history = self._config, self._redeliveries
        while fetched := self._unsettled(queue):
            # While one destination is full, each try of a whole batch would flood the others.
            most = 1 if self._singly else config.batch_size
            batch = next(batched(fetched, lambda m: m.size, most, config.batch_bytes))
            names = {place: m.identity() for place, m in enumerate(batch) if m.redelivered}
            self._has_backlog = len(fetched) > len(batch) and not names
            if not names:
                return batch
            self._catch_up()  # Should this batch kill us, it must be the only suspect.
            counts = dict(zip(names, history.attempts(list(names.values())), strict=True))
            # The batch ends before the first suspect, unless that leads it and so goes alone.
            suspect = next((place for place, count in counts.items() if count), len(batch))
            batch = batch[: max(suspect, 1)]
            earlier = {names[place]: counts[place] for place in names if place < len(batch)}
            self._earlier_attempts = earlier
            if (deaths := counts.get(0, 0)) <= config.max_attempts:
                history.record_attempts({name: count + 1 for name, count in earlier.items()})
                return batch
            reason = f"The message stopped {deaths} workers in a row."
            self._finish(queue, batch, [Rejection(reason)])
        return []

    def _unsettled(self, queue: QueueName) -> Sequence[Received]:
        fetched = self._feed.fetched(queue)
        if not self._put_off:
            return fetched
        settled = set(map(id, self._put_off[0]))
        return [message for message in fetched if id(message) not in settled]

    def _finish(self, queue: QueueName, held: list[Received], results: Sequence[Result]) -> None:
        self._is_failing = True
        try:
            self._publish(queue, held, results)
        except Unavailable:
            if any(type(result) is Routed for result in results):
                self._singly = self._config.batch_size
            raise
        with self._lock:
            self._is_failing, self._singly = False, max(0, self._singly - 1)
            if attempts := self._earlier_attempts:
                self._redeliveries.record_attempts(dict.fromkeys(attempts, 0))
                self._earlier_attempts = {}
            self._feed.acknowledge(queue, held)
            self._feed.read_ahead()

    def _publish(self, queue: QueueName, held: list[Received], results: Sequence[Result]) -> None:
        left = list(zip(held, results, strict=True))
        for form in _FORMS:
            outgoing = [
                (place, each)
                for place, (message, result) in enumerate(left)
                for each in self._envelopes_for(queue, message, result, form)
            ]
            if not outgoing:
                return
            too_large = self._broker.publish([each for _, each in outgoing])
            left = [left[place] for place in sorted({outgoing[at][0] for at in too_large})]
        if left:
            raise StreamnbError(f"Even an empty dead letter is too large. {self._broker.size_cure}")

    def _envelopes_for(
        self, queue: QueueName, message: Received, result: Result, form: int
    ) -> list[tuple[str, Envelope]]:
        if result is None:
            return []
        if isinstance(result, Rejection):
            reason = message.problem or result.reason
        elif form != _AS_IT_IS:
            reason = "Its verdict is too large for the broker."
        elif isinstance(result, Routed):
            envelope = routed_envelope(message, result.verdict)
            return [(name, envelope) for name in result.destinations]
        else:
            return [(self._names["verdicts"], verdict_envelope(message, result))]
        if form == _WITHOUT_MESSAGE:
            reason += " The message is too large to keep with this letter."
        if form != _AS_IT_IS:
            reason += f" {self._broker.size_cure}"
        letter = dead_envelope(queue, message, reason, whole=form != _WITHOUT_MESSAGE)
        return [(self._names["dead"], letter)]

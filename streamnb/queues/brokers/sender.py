"""Put messages on a broker, no faster than workers take them off, and wait for their results."""

import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from streamnb.connection.deadline import retry_within
from streamnb.queues.brokers.address import Address
from streamnb.queues.brokers.broker import MAX_KEPT_REPLIES, Broker
from streamnb.queues.brokers.envelope import Envelope, pack, read_result, reserve_times
from streamnb.queues.interface import Fields, QueueName, Rejection, Ticket
from streamnb.queues.messages import size_of
from streamnb.queues.pressure import wait_while_full
from streamnb.values.config import Config
from streamnb.values.document import batched
from streamnb.values.errors import InvalidDocument, StreamnbError
from streamnb.values.verdict import Verdict

_BATCH_MESSAGES = 1000
# A larger message ends its batch, so nothing is queued after one that the broker refuses.
_BATCH_BYTES = 900_000
_MAX_HEADER_BYTES = 100_000
_TURN_SECONDS = 0.05


class Sender:
    """Names each message, so that a repeat after a lost confirmation is known for one."""

    def __init__(self, broker: Broker, address: Address, config: Config) -> None:
        self._broker = broker
        self._names = address.names
        self._config = config
        self.suffix = b"-" + secrets.token_hex(6).encode()
        """Ends the name of each message that it sends."""

    def send(self, queue: QueueName, messages: Iterable[Fields]) -> Iterator[Ticket]:
        """Queue the messages in batches, yielding a ticket for each."""
        broker, timeout = self._broker, self._config.send_timeout
        most = min(_BATCH_MESSAGES, self._config.queue_capacity)
        for batch in batched(messages, size_of, most, _BATCH_BYTES):
            self._wait_for_capacity(queue, len(batch))
            reply_to = retry_within(broker.expect_replies, timeout) if queue == "classify" else None
            envelopes, tickets, refusal = [], [], None
            for queued, fields in enumerate(batch, reserve_times(len(batch))):
                entry = b"%d%b" % (queued, self.suffix)
                envelope = pack(fields, entry, queued if queue == "learn" else None)
                if (size := size_of(envelope.headers)) > _MAX_HEADER_BYTES:
                    refusal = (
                        f"The title, metadata and other fields have {size:,} bytes; the limit on "
                        f"a broker is {_MAX_HEADER_BYTES:,}. Send an id in place of the metadata."
                    )
                    break
                envelope.reply_to = reply_to
                envelopes.append((self._names[queue], envelope))
                tickets.append(Ticket(queue, entry.decode(), queued // 1000))
            if refused := retry_within(partial(broker.publish, envelopes), timeout):
                del tickets[refused[0] :]
                size = size_of(batch[refused[0]])
                refusal = f"A message of {size:,} bytes is too large. {broker.size_cure}"
            yield from tickets
            if refusal:
                raise InvalidDocument(refusal)

    def _wait_for_capacity(self, queue: QueueName, count: int) -> None:
        config, backlog = self._config, partial(self._broker.backlog, self._names[queue])

        def length_if_full() -> int | None:
            length = retry_within(backlog, config.send_timeout)
            return length if length + count > config.queue_capacity else None

        name = f"queue {self._names[queue]!r}"
        wait_while_full(length_if_full, config.send_timeout, name, "queue_capacity")


class Replies:
    """Waiting threads take turns to read the replies, each for all of them."""

    def __init__(self, broker: Broker, suffix: bytes) -> None:
        self._broker, self._suffix = broker, suffix
        self._lock = threading.Lock()
        self._kept: OrderedDict[str, Envelope] = OrderedDict()
        self._waiters: dict[int, tuple[set[str], dict[str, Envelope]]] = {}

    def results(self, tickets: Sequence[Ticket], seconds: float) -> dict[str, Verdict | Rejection]:
        deadline = time.monotonic() + seconds
        wanted = {ticket.entry for ticket in tickets}
        if not all(entry.encode().endswith(self._suffix) for entry in wanted):
            raise StreamnbError("On RabbitMQ and Kafka, wait with the Client that sent the ticket.")
        with self._lock:
            found = {entry: self._kept[entry] for entry in wanted if entry in self._kept}
            self._waiters[id(found)] = wanted, found
        try:
            while len(found) < len(wanted):
                left = max(deadline - time.monotonic(), 0)
                if not retry_within(partial(self._read, wanted, found, left), left) and not left:
                    break
        finally:
            with self._lock:
                del self._waiters[id(found)]
        return {entry: read_result(envelope) for entry, envelope in found.items()}

    def _read(self, wanted: set[str], found: dict[str, Envelope], seconds: float) -> bool:
        """Return whether any reply to this sender came."""
        with self._lock:
            if len(found) == len(wanted):
                return True
            came = False
            for envelope in self._broker.replies(min(seconds, _TURN_SECONDS)):
                if (name := envelope.headers.get(b"entry", b"")).endswith(self._suffix):
                    came = True
                    self._deliver(name.decode(errors="replace"), envelope)
        time.sleep(0)  # Locks are not fair: let a thread that is waiting have its turn.
        return came

    def _deliver(self, entry: str, envelope: Envelope) -> None:
        self._kept[entry] = envelope
        if len(self._kept) > MAX_KEPT_REPLIES:
            self._kept.popitem(last=False)
        for wanted, found in self._waiters.values():
            if entry in wanted:
                found[entry] = envelope

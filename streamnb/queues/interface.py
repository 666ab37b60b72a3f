"""What senders and workers need of a broker. tests/queues/test_contract.py holds each to it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, Protocol

import msgspec

from streamnb.values.verdict import Verdict

QueueName = Literal["classify", "learn"]

Fields = dict[bytes, bytes]
"""A message as it travels. docs/queues.md says what the fields mean."""


class Ticket(msgspec.Struct, frozen=True, gc=False):
    """Proof that a message was queued.

    Attributes:
        entry: The broker's name for the message.
        since: When it was queued, in milliseconds on the broker's clock.
    """

    queue: QueueName
    entry: str
    since: int


class Event(msgspec.Struct, frozen=True, gc=False):
    """A message in the user's own format.

    Attributes:
        source: The stream, queue or topic that it came from.
        data: A broker's body, or a stream entry's names and values in turn. A name may repeat.
    """

    source: str
    data: bytes | list[bytes]


class Delivery(msgspec.Struct, frozen=True, gc=False):
    """A message that a worker holds, and the broker's name for it. An `event` has no `fields`."""

    entry: bytes
    fields: Fields
    event: Event | None = None


class Batch(msgspec.Struct, frozen=True):
    """The answer to a claim.

    Attributes:
        queue: Where the deliveries came from; None if there are none.
        more_to_learn: The learn queue has unfinished messages besides these.
        drained: No message of either queue is unread or held by any worker. RabbitMQ does not
            show what other workers are classifying.
    """

    queue: QueueName | None
    deliveries: list[Delivery]
    more_to_learn: bool
    drained: bool


class Rejection(msgspec.Struct, frozen=True):
    """Why a message becomes a dead letter.

    Attributes:
        may_be_early: It is a lesson with no content, whose document may be classified yet.
    """

    reason: str
    may_be_early: bool = False


class Routed(msgspec.Struct, frozen=True, gc=False):
    """An event's verdict, and the streams, queues or topics that get the event with it."""

    verdict: Verdict
    destinations: tuple[str, ...]


Result = Verdict | Routed | Rejection | None
"""What became of a delivery. None is a lesson that was taken."""


class DeadLetter(msgspec.Struct, frozen=True):
    """A message that could not be used.

    Attributes:
        letter: The name by which to retry or discard it.
        id: The document's id, or else its origin, or else its queue entry.
        retryable: False if the message itself is gone.
        at: When it failed, in seconds since 1970; None for an older version's letter on a broker.
        excerpt: The start of its fields and content, as text.
    """

    letter: str
    queue: str
    id: str
    reason: str
    retryable: bool
    at: float | None
    excerpt: str


class Lag(msgspec.Struct, frozen=True):
    """How many messages no worker has taken yet, and how many workers hold.

    Only Redis tells the latter. Kafka counts them as unread, and RabbitMQ not at all.
    """

    unread: int
    pending: int

    @property
    def unfinished(self) -> int:
        return self.unread + self.pending


class QueueStats(msgspec.Struct, frozen=True):
    """Each queue's lag, with that of `from` or `feedback_from`, and how many results are kept."""

    classify: Lag
    learn: Lag
    verdicts: int
    dead: int

    @property
    def unfinished(self) -> int:
        return self.classify.unfinished + self.learn.unfinished


class Consumer(Protocol):
    """One worker's side of the queues. It holds one batch at a time."""

    def claim(self, order: Sequence[QueueName], learn_first: bool = False) -> Batch:
        """Take a batch from the first of these queues that has one, without waiting.

        Whatever is still unsettled of the last batch is handed back, and counts as no attempt.
        One consumer at a time gets the lessons that `send` queued. With `learn_first`, there is
        nothing to classify until every lesson is settled.
        """

    def settle(self, batch: Batch, results: Sequence[Result]) -> None:
        """Publish a result per delivery, and only then acknowledge it.

        On Redis that happens once. Elsewhere a message may get a second result, with the same id,
        and under a backlog the next claim starts this work and a later call raises its errors.
        """

    def keep_alive(self, queue: QueueName) -> None:
        """Say that the batch is still being worked on. Any thread may call this."""

    def wait(self, seconds: float) -> None:
        """After an empty claim, block until another may succeed or the time is up."""

    def identify(self, delivery: Delivery) -> tuple[str, int]:
        """Return a name that no other lesson has, and when it was queued, in microseconds."""

    def prepare(self, destinations: Collection[str]) -> dict[str, str]:
        """Get ready to route the batch in hand. Return why, for each that cannot take events."""

    def close(self) -> None:
        """Hand back what is unsettled, and leave."""


class Queues(Protocol):
    """One model's queues. Threads may share it."""

    def send(self, queue: QueueName, messages: Iterable[Fields]) -> Iterator[Ticket]:
        """Queue each message, in order, waiting while a full queue drains.

        A ticket is yielded once its message is queued. Raises QueueFull if the queue stops moving.
        """

    def consumer(self) -> Consumer:
        """Return a new consumer."""

    def results(self, tickets: Sequence[Ticket], seconds: float) -> dict[str, Verdict | Rejection]:
        """Wait for messages sent to classify; return, by entry, those that ended in time."""

    def verdicts(self, follow: bool = False) -> Iterator[Verdict]:
        """Yield the verdicts kept, oldest first. With `follow`, go on for ever."""

    def dead_letters(self) -> Iterator[DeadLetter]:
        """Yield the dead letters, oldest first."""

    def retry_dead(self, letters: Collection[str] | None = None) -> int:
        """Queue these dead letters, or all, again as they were; return how many."""

    def discard_dead(self, letters: Collection[str] | None = None) -> int:
        """Delete these dead letters, or all; return how many."""

    def stats(self) -> QueueStats:
        """Return the queues' lag, at the same cost for any length."""

    def close(self) -> None:
        """Disconnect."""

"""The little that differs between brokers. Each method raises Unavailable while one is away."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from typing import Protocol

from streamnb.queues.brokers.envelope import Envelope, Received
from streamnb.queues.interface import QueueName

MAX_KEPT_REPLIES = 100_000
"""How many results that nobody is waiting for yet a sender keeps."""


class Feed(Protocol):
    """A worker's subscription, for one thread at a time."""

    def fetch(self, queues: Collection[QueueName]) -> None:
        """Take in what has arrived for these queues, up to a few batches, without waiting."""

    def fetched(self, queue: QueueName) -> Sequence[Received]:
        """Return messages in their order. They stay until acknowledged, or lost to another."""

    def acknowledge(self, queue: QueueName, messages: Sequence[Received]) -> None:
        """Finish with the first of the fetched messages, unless they were lost meanwhile."""

    def has_more(self, queue: QueueName, held: int) -> bool:
        """Say if anything is unfinished, besides the first `held` of the fetched messages."""

    def wait(self, queues: Collection[QueueName], seconds: float) -> None:
        """Block until a fetch may bring something, or the time is up."""

    def read_ahead(self) -> None:
        """Stay connected while a batch is held, and maybe fetch the next. It raises nothing."""

    def close(self) -> None:
        """Leave, and let the broker give what is unacknowledged to others."""


class Broker(Protocol):
    """Threads may share it.

    Attributes:
        size_cure: What to do about a message that is too large.
    """

    size_cure: str

    def publish(self, messages: Sequence[tuple[str, Envelope]]) -> list[int]:
        """Return once each is safe in the named queue, but for those too large: their places."""

    def prepare(self, names: Collection[str]) -> dict[str, str]:
        """Create those of these queues that are missing. Return why, for each that cannot be."""

    def backlog(self, name: str) -> int:
        """Return how many messages a queue has for its readers."""

    def feed(self) -> Feed:
        """Return a new subscription."""

    def expect_replies(self) -> str | None:
        """Prepare `replies` for messages about to be sent, and return their `reply_to`."""

    def replies(self, seconds: float) -> list[Envelope]:
        """Wait for new verdicts and dead letters, ours among them. One thread at a time."""

    def verdicts(self, follow: bool) -> Iterator[Envelope]:
        """Yield the verdicts, and leave them there."""

    def dead_letters(self) -> Generator[tuple[Envelope, Callable[[], None]]]:
        """Yield each dead letter, and a way to remove it that lasts until the next is taken."""

    def close(self) -> None:
        """Disconnect."""

"""The user's own streams, queues or topics, which workers read in turn with streamnb's."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from streamnb.queues.interface import Batch, Consumer, Delivery, Lag, QueueName, QueueStats, Result
from streamnb.values.config import Config
from streamnb.values.errors import Unavailable

_REST_SECONDS = 0.1


class Source(NamedTuple):
    """Where events come from, and whether they are to classify or to learn."""

    name: str
    queue: QueueName


def sources_of(config: Config) -> list[Source]:
    named: dict[QueueName, str | None] = {"classify": config.from_, "learn": config.feedback_from}
    return [Source(name, queue) for queue, name in named.items() if name]


class OpenSource(Protocol):
    """A connection to a source."""

    def consumers(self) -> list[Consumer]:
        """Return new consumers for one worker. The first is the one to wait on."""

    def lag(self) -> Lag: ...

    def close(self) -> None: ...


class Sources:
    """Connects to them at first use, since a sender with the same settings never needs to."""

    def __init__(self, config: Config, open_source: Callable[[Source], OpenSource]) -> None:
        self._sources, self._open = sources_of(config), open_source
        self._opened: dict[Source, OpenSource] = {}
        self._lock = threading.Lock()

    def merged_with(self, own: Consumer) -> Consumer:
        """Return a consumer of the sources and of streamnb's own queues. It takes over `own`."""
        others: list[tuple[Consumer, QueueName]] = []
        with ExitStack() as on_failure:
            on_failure.callback(own.close)
            for source in self._sources:
                for consumer in self._get(source).consumers():
                    on_failure.callback(consumer.close)
                    others.append((consumer, source.queue))
            on_failure.pop_all()
        return _MergedConsumer(own, others) if others else own

    def added_to(self, stats: QueueStats) -> QueueStats:
        for source in self._sources:
            own, lag = getattr(stats, source.queue), self._get(source).lag()
            total = Lag(own.unread + lag.unread, own.pending + lag.pending)
            stats = replace(stats, **{source.queue: total})
        return stats

    def close(self) -> None:
        while self._opened:
            self._opened.popitem()[1].close()

    def _get(self, source: Source) -> OpenSource:
        with self._lock:
            if source not in self._opened:
                self._opened[source] = self._open(source)
            return self._opened[source]


@dataclass(eq=False)
class _Member:
    consumer: Consumer
    queues: tuple[QueueName, ...]
    due: float = 0
    last: Batch = Batch(None, [], more_to_learn=False, drained=False)  # noqa: RUF009


class _MergedConsumer:
    """See `Consumer`.

    A member that had work goes to the back of the line, and one that had none rests a moment. So
    busy ones get equal shares, and idle ones cost little. Only the first source can end a wait.
    """

    def __init__(self, own: Consumer, sources: Sequence[tuple[Consumer, QueueName]]) -> None:
        self._own = _Member(own, ("learn", "classify"))
        self._members = [self._own, *(_Member(each, (queue,)) for each, queue in sources)]
        self._awaited = self._members[1]
        self._holder, self._is_settled = self._own, True

    def claim(self, order: Sequence[QueueName], learn_first: bool = False) -> Batch:
        if not self._is_settled:
            with suppress(Unavailable):  # Its next turn hands back too.
                self._holder.consumer.claim(())
            self._is_settled = True
        now, failure = time.monotonic(), None
        for member in sorted(self._members, key=lambda member: member.due):
            # A drain ends on our word, so then none may be passed over.
            if member.due > now and member is not self._awaited and not learn_first:
                continue
            member.due = now + _REST_SECONDS
            try:
                member.last = self._claim_from(member, order, learn_first)
            except Unavailable as error:
                failure = error  # On a cluster, the others' nodes may be well.
                continue
            if member.last.queue:
                member.due, self._holder, self._is_settled = now, member, False
                return member.last
        if failure:
            raise failure
        drained = all(member.last.drained for member in self._members)
        return Batch(None, [], self._own.last.more_to_learn, drained)

    def settle(self, batch: Batch, results: Sequence[Result]) -> None:
        self._holder.consumer.settle(batch, results)
        self._is_settled = True

    def keep_alive(self, queue: QueueName) -> None:
        self._holder.consumer.keep_alive(queue)

    def wait(self, seconds: float) -> None:
        self._awaited.consumer.wait(min(seconds, _REST_SECONDS))

    def identify(self, delivery: Delivery) -> tuple[str, int]:
        return self._holder.consumer.identify(delivery)

    def prepare(self, destinations: Collection[str]) -> dict[str, str]:
        return self._holder.consumer.prepare(destinations)

    def close(self) -> None:
        with ExitStack() as stack:
            for member in self._members:
                stack.callback(member.consumer.close)

    def _claim_from(self, member: _Member, order: Sequence[QueueName], learn_first: bool) -> Batch:
        if member is self._own:
            return member.consumer.claim(order, learn_first)
        # Feedback follows verdicts, so `learn_first` means only the lessons in our own queue.
        is_barred = learn_first and self._own.last.more_to_learn
        return member.consumer.claim([q for q in order if q in member.queues and not is_barred])

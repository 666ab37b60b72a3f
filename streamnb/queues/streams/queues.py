"""One model's queues on Redis Streams: sending, and reading what became of messages."""

import heapq
import math
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from streamnb.connection import ask_redis, retry
from streamnb.connection.deadline import time_limit
from streamnb.queues.interface import (
    Consumer,
    DeadLetter,
    Delivery,
    Fields,
    Lag,
    QueueName,
    QueueStats,
    Rejection,
    Ticket,
)
from streamnb.queues.messages import EXCERPT_BYTES, decode_verdict, excerpt_of, first_entry
from streamnb.queues.sources import Sources
from streamnb.queues.streams.consumer import StreamConsumer
from streamnb.queues.streams.events import StreamSource, source_of
from streamnb.queues.streams.keys import load_script
from streamnb.queues.streams.partitions import Partition, Partitions, PartitionWatch
from streamnb.queues.streams.sender import Sender
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError, Unavailable
from streamnb.values.verdict import Verdict

_LAG = load_script("lag")
_REVIVE = load_script("revive")
_PAGE = 500
_DEAD_PAGE = 20  # Dead letters hold whole messages.
_OWN_DEAD_FIELDS = 3

Entries = list[tuple[bytes, Fields]]


class StreamQueues:
    """See `Queues`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        with time_limit(config.send_timeout):
            self._partitions = Partitions(config)
        self._sender = Sender(self._partitions, config)
        self._sources = Sources(config, partial(StreamSource, self._partitions.first, config))
        # Waiting for tickets one by one would otherwise scan from the start for each.
        self._last_pages: dict[Partition, dict[str, Fields]] = {}

    def send(self, queue: QueueName, messages: Iterable[Fields]) -> Iterator[Ticket]:
        return self._sender.send(queue, messages)

    def consumer(self) -> Consumer:
        return self._sources.merged_with(StreamConsumer(self._partitions, self._config))

    def results(self, tickets: Sequence[Ticket], seconds: float) -> dict[str, Verdict | Rejection]:
        deadline = time.monotonic() + seconds
        groups: defaultdict[Partition, list[Ticket]] = defaultdict(list)
        for ticket in tickets:
            groups[self._partitions.holding(ticket.entry)].append(ticket)
        found: dict[str, Verdict | Rejection] = {}
        with time_limit(seconds):
            for partition, group in groups.items():
                found |= self._results_in(partition, group, deadline)
        return found

    def verdicts(self, follow: bool = False) -> Iterator[Verdict]:
        if follow:
            return self._follow()
        return (_verdict(fields) for *_, fields in self._scan_all("verdicts", _PAGE))

    def dead_letters(self) -> Iterator[DeadLetter]:
        for partition, letter, fields in self._scan_all("dead", _DEAD_PAGE):
            entry = first_entry(Delivery(fields[b"dead_entry"] + partition.suffix.encode(), fields))
            name = fields.get(b"id") or fields.get(b"origin") or entry
            yield DeadLetter(
                letter.decode() + partition.suffix,
                fields[b"dead_queue"].decode(),
                name.decode(errors="replace"),
                fields[b"dead_reason"].decode(),
                retryable=len(fields) > _OWN_DEAD_FIELDS,
                at=int(letter.partition(b"-")[0]) / 1000,
                excerpt=excerpt_of(fields, _start_of_content(partition, fields)),
            )

    def retry_dead(self, letters: Collection[str] | None = None) -> int:
        return self._revive(letters, "retry")

    def discard_dead(self, letters: Collection[str] | None = None) -> int:
        return self._revive(letters, "discard")

    def stats(self) -> QueueStats:
        every = self._partitions.every()
        rows = [retry(partial(_LAG, each.client, each.keys.shared), 0) for each in every]
        totals = [sum(values) for values in zip(*rows, strict=True)]
        return self._sources.added_to(QueueStats(Lag(*totals[:2]), Lag(*totals[2:4]), *totals[4:]))

    def close(self) -> None:
        self._sources.close()
        self._partitions.close()

    def _results_in(
        self, partition: Partition, tickets: list[Ticket], deadline: float
    ) -> dict[str, Verdict | Rejection]:
        keys, suffix = partition.keys, partition.suffix
        found: dict[str, Verdict | Rejection] = {}
        page = self._last_pages.get(partition, {})
        found.update((t.entry, _verdict(page[t.entry])) for t in tickets if t.entry in page)
        wanted = {ticket.entry for ticket in tickets} - found.keys()
        start = f"{min(ticket.since for ticket in tickets) - 1}-{2**64 - 1}".encode()
        cursors = {keys.verdicts: start, keys.dead: start}
        while wanted:
            left = deadline - time.monotonic()
            pages = _read(partition, cursors, min(left, 1), patience=left)
            if verdicts := pages.get(keys.verdicts):
                page = {each.get(b"entry", b"").decode() + suffix: each for _, each in verdicts}
                self._last_pages[partition] = page
                found.update((entry, _verdict(page[entry])) for entry in page.keys() & wanted)
                wanted.difference_update(page)
            for _, fields in pages.get(keys.dead, ()):
                entry = fields[b"dead_entry"].decode() + suffix
                if entry in wanted and fields[b"dead_queue"] == b"classify":
                    found[entry] = Rejection(fields[b"dead_reason"].decode())
                    wanted.remove(entry)
            if left <= 0 and all(len(entries) < _PAGE for entries in pages.values()):
                break
        return found

    def _follow(self) -> Iterator[Verdict]:
        watch = PartitionWatch()
        cursors: dict[Partition, dict[str, bytes]] = {}
        while True:
            for partition in self._partitions.every(math.inf):
                cursors.setdefault(partition, {partition.keys.verdicts: b"0-0"})
            with suppress(Unavailable):  # The next look at the partitions waits it out.
                for partition in watch.wait(cursors, 1):
                    for entries in _read(partition, cursors[partition], 0, 0).values():
                        yield from (_verdict(fields) for _, fields in entries)

    def _revive(self, letters: Collection[str] | None, action: str) -> int:
        chosen = None if letters is None else set(letters)
        count = 0
        for partition, letter, fields in self._scan_all("dead", _DEAD_PAGE):
            possible = action == "discard" or len(fields) > _OWN_DEAD_FIELDS
            if possible and (chosen is None or letter.decode() + partition.suffix in chosen):
                name = fields.get(b"content_key")
                content = [] if name is None else [partition.keys.content(name)]
                keys: list[str | bytes] = [*partition.keys.shared, *content]
                args = [letter, action, partition.suffix]
                if action == "retry" and (source := source_of(fields[b"dead_entry"])):
                    keys.append(partition.keys.retried(source))
                    args[1] = "retry-event"
                count += retry(partial(_REVIVE, partition.client, keys, args), 0)
        return count

    def _scan_all(self, stream: str, page_size: int) -> Iterator[tuple[Partition, bytes, Fields]]:
        scans = [_scan(each, stream, page_size) for each in self._partitions.every()]
        return heapq.merge(*scans, key=lambda found: tuple(map(int, found[1].split(b"-"))))


def _scan(
    partition: Partition, stream: str, page_size: int
) -> Iterator[tuple[Partition, bytes, Fields]]:
    """Yield the entries that a stream has now, so that a busy one still ends."""
    client, key = partition.client, partition.keys.prefix + stream
    last: Any = ask_redis(client, partial(client.xrevrange, key, count=1))
    start = b"-"
    while last:
        page: Any = ask_redis(client, partial(client.xrange, key, start, last[0][0], page_size))
        yield from ((partition, entry, fields) for entry, fields in page)
        if len(page) < page_size:
            return
        start = b"(" + page[-1][0]


def _read(partition: Partition, cursors: Any, block: float, patience: float) -> dict[str, Entries]:
    """Return a page from each stream that has entries past its cursor, and move the cursors."""
    read = partial(partition.client.xread, cursors, _PAGE, int(max(block, 0) * 1000) or None)
    found: Any = ask_redis(partition.client, read, patience)
    pages = {key.decode(): entries for key, entries in found or ()}
    cursors.update((key, entries[-1][0]) for key, entries in pages.items())
    return pages


def _start_of_content(partition: Partition, fields: Fields) -> Any:
    """A large content has a key of its own."""
    if name := fields.get(b"content_key"):
        client, key = partition.client, partition.keys.content(name)
        with suppress(StreamnbError):  # It may be why the message failed.
            return ask_redis(client, partial(client.getrange, key, 0, EXCERPT_BYTES))
    return None


def _verdict(fields: Fields) -> Verdict:
    return decode_verdict(fields, fields.get(b"verdict"))

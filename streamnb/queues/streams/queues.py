"""One model's queues on Redis Streams: sending, and reading what became of messages."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import msgspec

from streamnb.connection import connect, retry, translated_errors
from streamnb.queues.interface import (
    DeadLetter,
    Delivery,
    Fields,
    Lag,
    QueueName,
    QueueStats,
    Rejection,
    Ticket,
)
from streamnb.queues.messages import VERSION, first_entry
from streamnb.queues.streams.consumer import StreamConsumer
from streamnb.queues.streams.keys import Keys, load_script
from streamnb.queues.streams.sender import Sender
from streamnb.values.config import Config
from streamnb.values.errors import IncompatibleFormat
from streamnb.values.verdict import Verdict

_LAG = load_script("lag")
_REVIVE = load_script("revive")
_PAGE = 500
_DEAD_PAGE = 20  # Dead letters hold whole messages.
_OWN_DEAD_FIELDS = 3
_decode_verdict = msgspec.json.Decoder(Verdict).decode

Entries = list[tuple[bytes, Fields]]


class StreamQueues:
    """See `Queues`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._client = connect(config)
        self._keys = Keys(config.model)
        self._sender = Sender(self._client, self._keys, config)
        # Waiting for tickets one by one would otherwise scan from the start for each.
        self._last_page: dict[str, Fields] = {}

    def send(self, queue: QueueName, messages: Iterable[Fields]) -> Iterator[Ticket]:
        return self._sender.send(queue, messages)

    def consumer(self) -> StreamConsumer:
        return StreamConsumer(self._client, self._keys, self._config)

    def outcomes(self, tickets: Sequence[Ticket], seconds: float) -> dict[str, Verdict | Rejection]:
        deadline = time.monotonic() + seconds
        found: dict[str, Verdict | Rejection] = {}
        page = self._last_page
        found.update((t.entry, _verdict(page[t.entry])) for t in tickets if t.entry in page)
        wanted = {ticket.entry for ticket in tickets} - found.keys()
        since = min((ticket.since for ticket in tickets), default=0)
        start = f"{since - 1}-{2**64 - 1}".encode()
        cursors = {self._keys.verdicts: start, self._keys.dead: start}
        while wanted:
            left = deadline - time.monotonic()
            pages = self._read(cursors, min(left, 1), patience=left)
            if verdicts := pages.get(self._keys.verdicts):
                page = {fields.get(b"entry", b"").decode(): fields for _, fields in verdicts}
                self._last_page = page
                found.update((entry, _verdict(page[entry])) for entry in page.keys() & wanted)
                wanted.difference_update(page)
            for _, fields in pages.get(self._keys.dead, ()):
                entry = fields[b"dead_entry"].decode()
                if entry in wanted and fields[b"dead_queue"] == b"classify":
                    found[entry] = Rejection(fields[b"dead_reason"].decode())
                    wanted.remove(entry)
            if left <= 0 and all(len(entries) < _PAGE for entries in pages.values()):
                break
        return found

    def verdicts(self, follow: bool = False) -> Iterator[Verdict]:
        if not follow:
            yield from (_verdict(fields) for _, fields in self._scan(self._keys.verdicts, _PAGE))
        cursors = {self._keys.verdicts: b"0-0"}
        while follow:
            for entries in self._read(cursors, 1, patience=float("inf")).values():
                yield from (_verdict(fields) for _, fields in entries)

    def dead_letters(self) -> Iterator[DeadLetter]:
        for letter, fields in self._scan(self._keys.dead, _DEAD_PAGE):
            entry = first_entry(Delivery(fields[b"dead_entry"], fields))
            name = fields.get(b"id") or fields.get(b"origin") or entry
            yield DeadLetter(
                letter.decode(),
                fields[b"dead_queue"].decode(),
                name.decode(errors="replace"),
                fields[b"dead_reason"].decode(),
                retryable=len(fields) > _OWN_DEAD_FIELDS,
            )

    def retry_dead(self, letters: Collection[str] | None = None) -> int:
        return self._revive(letters, "retry")

    def discard_dead(self, letters: Collection[str] | None = None) -> int:
        return self._revive(letters, "discard")

    def stats(self) -> QueueStats:
        classify, learn, verdicts, dead = _LAG(self._client, self._keys.shared)
        return QueueStats(Lag(*classify), Lag(*learn), verdicts, dead)

    def close(self) -> None:
        self._client.close()

    def _revive(self, letters: Collection[str] | None, action: str) -> int:
        chosen = None if letters is None else set(letters)
        count = 0
        for letter, fields in self._scan(self._keys.dead, _DEAD_PAGE):
            possible = action == "discard" or len(fields) > _OWN_DEAD_FIELDS
            if possible and (chosen is None or letter.decode() in chosen):
                name = fields.get(b"content_key")
                content = [] if name is None else [self._keys.content(name)]
                count += _REVIVE(self._client, [*self._keys.shared, *content], [letter, action])
        return count

    def _scan(self, key: str, page_size: int) -> Iterator[tuple[bytes, Fields]]:
        """Yield the entries that a stream has now, so that a busy one still ends."""
        with translated_errors(self._client):
            last: Any = self._client.xrevrange(key, count=1)
        start = b"-"
        while last:
            with translated_errors(self._client):
                page: Any = self._client.xrange(key, start, last[0][0], page_size)
            yield from page
            if len(page) < page_size:
                return
            start = b"(" + page[-1][0]

    def _read(self, cursors: dict[str, bytes], block: float, patience: float) -> dict[str, Entries]:
        """Return a page from each stream that has entries past its cursor, and move the cursors."""

        def read() -> Any:
            streams: Any = cursors
            with translated_errors(self._client):
                return self._client.xread(streams, _PAGE, int(max(block, 0) * 1000) or None)

        pages = {key.decode(): entries for key, entries in retry(read, patience) or ()}
        cursors.update((key, entries[-1][0]) for key, entries in pages.items())
        return pages


def _verdict(fields: Fields) -> Verdict:
    try:
        if fields.get(b"version", VERSION) == VERSION:
            return _decode_verdict(fields.get(b"verdict", b""))
    except msgspec.DecodeError:
        pass
    raise IncompatibleFormat("A verdict is in a format that this streamnb cannot read. Upgrade it.")

"""Verdicts, and the lessons that agreed. Each process counts, and now and then tells Redis.

It is an estimate: a count that cannot be written is dropped, and never fails or delays a verdict.
"""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from streamnb.store.commands import pack
from streamnb.store.interface import Comparison, Transaction
from streamnb.store.keys import TALLY, Keys
from streamnb.store.state import ModelState
from streamnb.store.trends import AGREED, GIVEN, SCALES, TAUGHT
from streamnb.store.wire import Wire
from streamnb.values.errors import StreamnbError
from streamnb.values.verdict import Verdict

VERDICTS = "verdicts"
_PAUSE_SECONDS, _MOST_LISTED = 1.0, 50_000
# A process may still write to the tally of a model that has just been deleted.
_KEEP_SECONDS = 30 * 24 * 3600


class Tally:
    """One thread may add verdicts while another writes."""

    def __init__(self, keys: Keys) -> None:
        self._keys, self._lock = keys, threading.Lock()
        self._state: ModelState | None = None
        self._counts: Counter[str] = Counter()
        # Adding is on every verdict's path, so it only lists what is to be counted.
        self._labels: list[str | None] = []
        self._outcomes: list[str] = []
        self._added_at, self._written_at = 0.0, -math.inf
        self.pause = _PAUSE_SECONDS

    def add(self, state: ModelState, verdicts: Sequence[Verdict]) -> None:
        with self._lock:
            if self._state and self._state.generation != state.generation:  # It was replaced.
                self._counts, self._labels, self._outcomes = Counter(), [], []
            self._state, self._added_at = state, time.time()
            for verdict in verdicts:
                self._outcomes.append(verdict.outcome)
                if verdict.labels is None:
                    self._labels.append(verdict.label)
                else:
                    self._labels += verdict.labels
            if len(self._outcomes) > _MOST_LISTED:
                self._count_listed()

    def write_if_due(self, wire: Wire) -> None:
        if time.monotonic() - self._written_at > self.pause:
            self.write(wire)

    def write(self, wire: Wire) -> None:
        if commands := self.take():
            _send(wire, commands)

    def take(self) -> list[bytes]:
        """Return the commands that write what has been counted, and start again from zero."""
        with self._lock:
            self._count_listed()
            if not (self._state and self._counts):
                return []
            state, counts, at = self._state, self._counts, self._added_at
            self._counts, self._written_at = Counter(), time.monotonic()
        verdicts = counts["sure"] + counts["unsure"] + counts["untrained"]
        key = self._keys.hash(state, TALLY)
        total = [pack("HINCRBY", key, VERDICTS, verdicts), pack("EXPIRE", key, _KEEP_SECONDS)]
        return [*total, *self._period_commands(state, counts, at)]

    def write_lessons(self, wire: Wire, state: ModelState, lessons: Iterable[Comparison]) -> None:
        """Lessons from before a model's first verdict are its training, and do not count."""
        counts: Counter[str] = Counter()
        for label, agreed in lessons:
            counts[TAUGHT + label] += 1
            counts[AGREED + label] += agreed
        with suppress(StreamnbError):
            if counts and wire.send([pack("EXISTS", self._keys.hash(state, TALLY))])[0]:
                _send(wire, list(self._period_commands(state, counts, time.time())))

    def _count_listed(self) -> None:
        if self._outcomes:
            self._counts.update(self._outcomes)
            self._counts.update(
                {GIVEN + label: n for label, n in Counter(self._labels).items() if label}
            )
            self._labels, self._outcomes = [], []

    def _period_commands(
        self, state: ModelState, counts: dict[str, int], at: float
    ) -> Iterator[bytes]:
        for scale in SCALES:
            start = scale.start(at)
            key = self._keys.hash(state, scale.hash_name(start))
            yield from (pack("HINCRBY", key, name, n) for name, n in counts.items() if n)
            yield pack("EXPIREAT", key, start + scale.kept * scale.seconds)


def _send(wire: Wire, commands: list[bytes]) -> None:
    with suppress(StreamnbError):
        wire.send(commands, optional=len(commands))


def fetch_verdicts(transaction: Transaction) -> int:
    return int(transaction.fetch({TALLY: [VERDICTS]})[TALLY][0] or 0)

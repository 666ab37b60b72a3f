"""What Redis keeps of messages that may be delivered again, since the broker does not."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from streamnb.connection import Script, connect, translated_errors
from streamnb.queues.brokers.envelope import Received
from streamnb.queues.streams.keys import QueueKeys
from streamnb.values.config import Config

_RECORD_ATTEMPTS = Script(Path(__file__).with_name("attempts.lua"))
_RECORD_TIMES = Script(Path(__file__).with_name("times.lua"))
_KEEP_SECONDS = 7 * 24 * 3600
# Many batches, since a broker that crashes forgets its last acknowledgements.
_KEPT_TIMES = 10_000


class Redeliveries:
    """An attempt is recorded before the work and wiped after it, so only a death leaves a trace."""

    def __init__(self, config: Config) -> None:
        prefix = QueueKeys(config.model).prefix
        self._attempts_key, self._times_key = prefix + "attempts", prefix + "lesson-times"
        self._client = connect(config, prefix)

    def attempts(self, identities: list[str]) -> list[int]:
        with translated_errors(self._client):
            counts: Any = self._client.hmget(self._attempts_key, identities)
        return [int(count or 0) for count in counts]

    def record_attempts(self, counts: Mapping[str, int]) -> None:
        if counts:
            args = [_KEEP_SECONDS, *chain(*counts.items())]
            _RECORD_ATTEMPTS(self._client, [self._attempts_key], args)

    def keep_first_times(self, lessons: Sequence[Received]) -> None:
        """Give a lesson with no time of its own the one that it had when it was first taken.

        With a later one, it would override a correction that was made in between.
        """
        # A renewed copy has a time, but perhaps that of a later delivery.
        if again := [each for each in lessons if each.redelivered]:
            with translated_errors(self._client):
                times: Any = self._client.zmscore(self._times_key, [m.identity() for m in again])
            for lesson, first in zip(again, times, strict=True):
                lesson.queued = min(lesson.queued, int(first or lesson.queued))
        pairs: list[int | str] = []
        last = 0
        for lesson in lessons:
            if not lesson.has_own_time:
                # The time may be an equal, earlier lesson's, and the queue's order must stand.
                lesson.queued = last = max(lesson.queued, last + 1)
                pairs += last, lesson.identity()
        if pairs:
            _RECORD_TIMES(self._client, [self._times_key], [_KEEP_SECONDS, _KEPT_TIMES, *pairs])

    def close(self) -> None:
        self._client.close()

"""A short lease that saves writers from wasting each other's work.

Nothing's exactness depends on it, so it may run out, or be refused, at any moment.
"""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from streamnb.store.commands import pack
from streamnb.store.journal import probe_command
from streamnb.store.keys import Keys
from streamnb.store.wire import Wire
from streamnb.values.errors import StreamnbError, Unavailable

LEASE_MILLISECONDS = 2000
_MOST_WAIT_SECONDS = 60
_PAUSE_PER_RIVAL, _MOST_RIVALS = 0.01, 20


def give_up_if_late(started: float) -> None:
    """Raise once we have waited too long for other writers, by the monotonic clock."""
    if time.monotonic() - started > _MOST_WAIT_SECONDS:
        raise Unavailable("Other processes kept the model busy for a minute. Try again.")


class WriterLease:
    """One writer's hold on a model. Its commands can share a round trip with the caller's."""

    def __init__(self, wire: Wire, keys: Keys, writer: str) -> None:
        self._wire, self._key, self._writer = wire, keys.writer, writer.encode()
        self._probe = probe_command(keys)
        self.is_held = False

    def take(
        self,
        before: Sequence[bytes] = (),
        after: Sequence[bytes] = (),
        is_optional: bool = False,
        meanwhile: Callable[[], None] | None = None,
    ) -> list[Any]:
        """Ask for the lease, between other commands, until no other writer has it.

        Return the last round's replies: to `before`, to `probe_command`, and to `after`. Those last
        may be errors. If the lease `is_optional` and Redis refuses it, we go on without.
        """
        request = pack("SET", self._key, self._writer, "NX", "GET", "PX", LEASE_MILLISECONDS)
        commands = [*before, request, self._probe, *after]
        seen, progress_at, rivals = None, time.monotonic(), set()
        while True:
            replies = self._wire.send(commands, len(after) + 2 * is_optional)
            holder = replies.pop(len(before))
            self.is_held = holder in (None, self._writer)
            if self.is_held or isinstance(holder, Exception):
                return replies
            if replies[len(before)] != seen:  # While others commit, our turn will come.
                seen, progress_at = replies[len(before)], time.monotonic()
            give_up_if_late(progress_at)
            if meanwhile:
                meanwhile()
            else:  # A crowd that asked more often would leave the holder no time to work.
                rivals.add(holder)
                time.sleep(random.uniform(0.001, _PAUSE_PER_RIVAL * min(len(rivals), _MOST_RIVALS)))

    def renewal(self) -> bytes:
        return pack("PEXPIRE", self._key, LEASE_MILLISECONDS)

    def release(self) -> bytes:
        return pack("DEL", self._key)

    def end(self) -> None:
        if self.is_held and self._wire.is_connected:
            with suppress(StreamnbError):  # The lease runs out by itself.
                self._wire.send([self.release()])
        self.is_held = False

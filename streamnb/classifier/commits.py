"""Lets callers whose lessons arrive together share a commit."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from queue import SimpleQueue

from streamnb.classifier.precedence import with_keys
from streamnb.values.errors import Unavailable
from streamnb.values.lesson import Lesson, Receipt

# More would save next to nothing, and the first caller would wait for them all.
_MOST_SHARED = 256
# Callers that have just been answered soon come back. Without a pause for them, a crowd splits into
# two halves that take turns, and each half takes the GIL from the other's commit.
_PAUSE_SHARE, _LONGEST_PAUSE_SECONDS, _POLL_SECONDS = 0.3, 0.01, 0.0003


@dataclass(eq=False, slots=True)
class _Call:
    lessons: list[Lesson]
    result: list[Receipt] | Exception | None = None
    is_alone: bool = False
    is_withdrawn: bool = False
    is_waiting: bool = False  # A thread is, and could lead.
    bell: SimpleQueue[None] = field(default_factory=SimpleQueue)


class SharedCommits:
    """Calls wait in line. One caller at a time leads: it teaches the first few calls as one.

    A lone caller never waits for company.
    """

    def __init__(self, teach: Callable[[Sequence[Lesson]], list[Receipt]]) -> None:
        self._teach = teach
        self._line: deque[_Call] = deque()  # Any caller appends, and only the leader removes.
        self._turn = threading.Lock()
        self._leader: _Call | None = None
        # Of the last commit: the calls then in line, when they are due again, and who led it.
        self._crowd, self._due, self._last_thread = 0, 0.0, 0

    def teach(self, lessons: Sequence[Lesson]) -> list[Receipt]:
        with self._in_line(lessons) as call:
            return self._wait_for(call)

    async def teach_in(self, threads: Executor | None, lessons: Sequence[Lesson]) -> list[Receipt]:
        """The lessons get in line at once, however few threads there are to wait in."""
        import asyncio  # It would slow the start of every command.

        with self._in_line(lessons) as call:
            return await asyncio.get_running_loop().run_in_executor(threads, self._wait_for, call)

    @contextmanager
    def _in_line(self, lessons: Sequence[Lesson]) -> Iterator[_Call]:
        call = _Call(with_keys(lessons))
        self._line.append(call)
        try:
            yield call
        finally:  # A caller that was interrupted must not have its lessons learned much later.
            call.is_withdrawn = True
            call.bell.put(None)

    def _wait_for(self, call: _Call) -> list[Receipt]:
        call.is_waiting = True
        try:
            while call.result is None and not call.is_withdrawn:
                if self._leads(call):
                    self._pause(call)
                    self._lead()
                else:
                    call.bell.get()
        finally:
            call.is_waiting = False
            self._hand_over(call)
        if isinstance(call.result, Exception):
            raise call.result
        return call.result or []

    def _leads(self, call: _Call) -> bool:
        if threading.get_ident() != self._last_thread:
            self._pause(call)  # The last leader goes first: a new one must make its buffers.
        with self._turn:
            self._leader = self._leader or call
        return self._leader is call

    def _hand_over(self, call: _Call) -> None:
        """Wake one caller to lead, if none does. Waking all would cost more than their lessons."""
        with self._turn:
            if self._leader in (call, None):
                self._leader = None
                for other in self._line.copy():
                    if other.is_waiting and other.result is None:
                        other.bell.put(None)
                        break

    def _pause(self, call: _Call) -> None:
        """Give the callers who were in line at the last commit a moment to be there again."""
        while (
            self._leader in (call, None)
            and len(self._line) < self._crowd
            and time.monotonic() < self._due
        ):
            time.sleep(_POLL_SECONDS)

    def _lead(self) -> None:
        """Calls stay in line until they have a result, in case the leader is interrupted."""
        while self._line and (self._line[0].is_withdrawn or self._line[0].result is not None):
            self._line.popleft()
        if not (group := self._first_calls()):
            return
        started = time.monotonic()
        try:
            receipts = iter(self._teach([lesson for call in group for lesson in call.lessons]))
        except Exception as error:
            for call in group:
                # Any fault but an outage may be one caller's alone.
                call.is_alone = True
                if isinstance(error, Unavailable) or len(group) == 1:
                    call.result = error
        else:
            for call in group:
                call.result = list(islice(receipts, len(call.lessons)))
        finally:
            now, self._last_thread = time.monotonic(), threading.get_ident()
            self._crowd = min(len(self._line), _MOST_SHARED)
            self._due = now + min(_PAUSE_SHARE * (now - started), _LONGEST_PAUSE_SECONDS)
            while self._line and self._line[0].result is not None:
                self._line.popleft()
            for call in group:
                call.bell.put(None)

    def _first_calls(self) -> list[_Call]:
        group: list[_Call] = []
        lessons = 0
        for call in self._line.copy():
            lessons += len(call.lessons)
            if group and (lessons > _MOST_SHARED or group[0].is_alone):
                break
            if not call.is_withdrawn and call.result is None:
                group.append(call)
        return group

"""Lets callers whose lessons arrive together share a commit."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from streamnb.classifier.precedence import with_keys
from streamnb.values.errors import Unavailable
from streamnb.values.lesson import Lesson, Receipt

# More would save next to nothing, and the first caller would wait for them all.
_MOST_SHARED = 256


@dataclass(eq=False, slots=True)
class _Call:
    lessons: list[Lesson]
    result: list[Receipt] | Exception | None = None
    is_alone: bool = False
    is_withdrawn: bool = False


class SharedCommits:
    """Calls wait in line. One caller at a time leads: it teaches the first few calls as one.

    Nobody waits for company, so a lone caller loses no time.
    """

    def __init__(self, teach: Callable[[Sequence[Lesson]], list[Receipt]]) -> None:
        self._teach = teach
        self._line: deque[_Call] = deque()  # Any caller appends, and only the leader removes.
        self._turn, self._has_leader = threading.Condition(), False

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

    def _wait_for(self, call: _Call) -> list[Receipt]:
        while call.result is None and not call.is_withdrawn:
            is_leader = False
            try:
                with self._turn:
                    self._turn.wait_for(lambda: call.result is not None or not self._has_leader)
                    if call.result is None:
                        is_leader = self._has_leader = True
                if is_leader:
                    self._lead()
            finally:
                if is_leader:
                    with self._turn:
                        self._has_leader = False
                        self._turn.notify_all()
        if isinstance(call.result, Exception):
            raise call.result
        return call.result or []

    def _lead(self) -> None:
        """Calls stay in line until they have a result, in case the leader is interrupted."""
        while self._line and (self._line[0].is_withdrawn or self._line[0].result is not None):
            self._line.popleft()
        if not (group := self._first_calls()):
            return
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
            while self._line and self._line[0].result is not None:
                self._line.popleft()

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

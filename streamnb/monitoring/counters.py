"""The counters of one command's processes, in memory that they all share.

Each process writes a row of its own, so counting takes no lock and no system call. One that
replaces a dead process carries on in its row, so totals never fall. Prometheus's own
multiprocess mode counts ten times as slowly, and leaves files behind for each dead process.
"""

import fcntl
import mmap
import os
import time
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import get_args

import msgspec

from streamnb.processes.files import memory_file
from streamnb.values.errors import StreamnbError
from streamnb.values.lesson import Receipt, Status

OUTCOMES = ("sure", "spam", "ham", "unsure", "untrained", "not-scanned")
STATUSES: tuple[str, ...] = get_args(Status)
BOUNDS = tuple(float(f"{digits}e{power}") for power in range(-5, 2) for digits in (1, 2.5, 5))
"""Of the durations' buckets, in seconds. One more bucket takes the rest."""

_PID, _DUE, _READY, _STARTS, _DEAD, _SECONDS, _FIRST_OUTCOME = range(7)
_OUTCOME = {name: cell for cell, name in enumerate(OUTCOMES, _FIRST_OUTCOME)}
_STATUS = {name: cell for cell, name in enumerate(STATUSES, _FIRST_OUTCOME + len(OUTCOMES))}
_FIRST_BUCKET = max(_STATUS.values()) + 1
_CELLS = _FIRST_BUCKET + len(BOUNDS) + 1
_ROW_BYTES = 512  # Whole cache lines, so that no two cores fight over one.
assert 8 * _CELLS <= _ROW_BYTES


class Totals(msgspec.Struct, frozen=True):
    """Sums over all processes, living and dead. `ready` and `stuck` count only the living."""

    messages: dict[str, int]
    lessons: dict[str, int]
    dead_letters: int
    buckets: list[int]
    seconds: float
    ready: int
    stuck: int
    restarts: int


class Meter:
    """One process's row. Made with no argument, it counts for nobody."""

    def __init__(self, row: memoryview[float] | None = None) -> None:
        self._row = memoryview(bytearray(_ROW_BYTES)).cast("d") if row is None else row

    def tick(self, patience: float, is_ready: bool = True) -> None:
        """Say that the loop turns, and is stuck unless it says so again within `patience`."""
        self._row[_DUE], self._row[_READY] = time.monotonic() + patience, is_ready

    def message(self, outcome: str, seconds: float | None = None) -> None:
        """Count one message, and the time it took."""
        self._row[_OUTCOME[outcome]] += 1
        if seconds is not None:
            self.took(seconds)

    def messages(self, outcomes: Mapping[str, int]) -> None:
        for outcome, count in outcomes.items():
            self._row[_OUTCOME[outcome]] += count

    def cell_of(self, outcome: str) -> memoryview[float]:
        """Return where an outcome is counted, for a kernel to count it."""
        return self._row[_OUTCOME[outcome] :][:1]

    def took(self, seconds: float) -> None:
        row = self._row
        row[_FIRST_BUCKET + bisect_left(BOUNDS, seconds)] += 1
        row[_SECONDS] += seconds

    def lessons(self, receipts: Iterable[Receipt]) -> None:
        for receipt in receipts:
            self._row[_STATUS[receipt.status]] += 1

    def dead_letters(self, count: int) -> None:
        self._row[_DEAD] += count


class SharedCounters:
    """A row for each process. A child inherits `descriptor`, and opens the counters by it."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        memory = memoryview(mmap.mmap(descriptor, 0))
        self._rows = [
            memory[start : start + _ROW_BYTES].cast("d")
            for start in range(0, len(memory), _ROW_BYTES)
        ]

    @classmethod
    def create(cls, processes: int) -> SharedCounters:
        descriptor = memory_file("streamnb-counters")
        os.ftruncate(descriptor, processes * _ROW_BYTES)
        return cls(descriptor)

    def join(self) -> Meter:
        """Take a free row, for as long as this process lives."""
        for number, row in enumerate(self._rows):
            with suppress(BlockingIOError, PermissionError):
                fcntl.lockf(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, number)
                row[_DUE], row[_READY] = float("inf"), False
                row[_PID] = os.getpid()
                row[_STARTS] += 1
                return Meter(row)
        raise StreamnbError(f"More than the {len(self._rows)} processes planned are running.")

    def totals(self) -> Totals:
        rows = [row.tolist() for row in self._rows]
        sums = [sum(values) for values in zip(*rows, strict=True)]
        living, now = [row for row in rows if _is_running(int(row[_PID]))], time.monotonic()
        return Totals(
            messages={name: int(sums[cell]) for name, cell in _OUTCOME.items()},
            lessons={name: int(sums[cell]) for name, cell in _STATUS.items()},
            dead_letters=int(sums[_DEAD]),
            buckets=[int(count) for count in sums[_FIRST_BUCKET:_CELLS]],
            seconds=sums[_SECONDS],
            ready=sum(bool(row[_READY]) and now <= row[_DUE] for row in living),
            stuck=sum(now > row[_DUE] for row in living),
            restarts=sum(max(int(row[_STARTS]) - 1, 0) for row in rows),
        )

    def close(self) -> None:
        os.close(self.descriptor)


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return pid != 0

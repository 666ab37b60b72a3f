"""Run several children, and replace those that die."""

import logging
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

from streamnb.processes.child import HOPELESS, start_module
from streamnb.processes.signals import watching_signals
from streamnb.values.errors import StreamnbError

log = logging.getLogger("streamnb.processes")

_POLL_SECONDS = 0.05
_HEALTHY_SECONDS = 60
_LONGEST_DELAY_SECONDS = 5
_MAX_FAILURES = 5


def supervise(
    module: str,
    orders: bytes,
    count: int,
    role: str,
    may_finish: bool = False,
    inherited: Sequence[int] = (),
) -> None:
    """Keep `count` processes running a module that calls `be_child`, until SIGTERM or Ctrl-C.

    Args:
        role: What messages call a child.
        may_finish: A child that exits with status 0 is done, and is not replaced.
        inherited: File descriptors that each child gets, under the same numbers.
    """
    children = [_Child(module, orders, role, may_finish, inherited) for _ in range(count)]
    with watching_signals() as is_stopping:
        try:
            while not is_stopping() and not all(child.finished for child in children):
                for child in children:
                    child.tend()
                time.sleep(_POLL_SECONDS)
        finally:
            _stop_all([child.process for child in children if child.process])


class _Child:
    """A place for one process, refilled whenever it falls empty."""

    def __init__(
        self, module: str, orders: bytes, role: str, may_finish: bool, inherited: Sequence[int]
    ) -> None:
        self._module, self._orders, self._role = module, orders, role
        self._may_finish, self._inherited = may_finish, inherited
        self._start_at = 0.0
        self._deaths = 0  # Recent ones of any kind, each of which lengthens the delay.
        self._failures = 0  # Exits with an error status, in a row.
        self.process: subprocess.Popen[bytes] | None = None
        self.finished = False

    def tend(self) -> None:
        if self.process is None:
            if not self.finished and time.monotonic() >= self._start_at:
                self._start()
        elif self.process.poll() is not None:
            process, self.process = self.process, None
            self._ended(process, process.communicate()[0].decode(errors="replace").strip())

    def _start(self) -> None:
        self._start_at = time.monotonic()
        self.process = start_module(
            self._module,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=self._inherited,
        )
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(self._orders)

    def _ended(self, process: subprocess.Popen[bytes], last_words: str) -> None:
        status = process.returncode
        if status == HOPELESS:
            raise StreamnbError(last_words)
        if status == 0 and self._may_finish:
            self.finished = True
            return
        if time.monotonic() - self._start_at >= _HEALTHY_SECONDS:
            self._deaths = self._failures = 0
        # A bad message kills by a signal, and ends as a dead letter. An error status again and
        # again is a broken installation.
        self._failures = self._failures + 1 if status > 0 else 0
        if self._failures >= _MAX_FAILURES:
            raise StreamnbError(
                f"A {self._role} failed {self._failures} times in a row. See its errors."
            )
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        log.warning("%s %d %s; starting another.", self._role.title(), process.pid, how)
        self._start_at = time.monotonic() + min(0.1 * self._deaths, _LONGEST_DELAY_SECONDS)
        self._deaths += 1


def _stop_all(processes: list[subprocess.Popen[bytes]]) -> None:
    try:
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait()
    finally:
        for process in processes:
            process.kill()  # Only a second Ctrl-C leaves any alive.
            process.communicate()

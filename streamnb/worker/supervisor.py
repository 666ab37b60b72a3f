"""Run several workers, and replace those that die."""

import logging
import os
import subprocess
import sys
import time
from contextlib import suppress

from streamnb.connection import connect
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings, StreamnbError
from streamnb.worker.process import HOPELESS, encode_orders, work
from streamnb.worker.signals import stopping_on_signals

log = logging.getLogger("streamnb.worker")

_POLL_SECONDS = 0.05
_HEALTHY_SECONDS = 60
_LONGEST_DELAY_SECONDS = 5
_MAX_FAILURES = 5


def run_workers(config: Config, processes: int = 1, drain: bool = False) -> None:
    """Work on a model's queues until SIGTERM or Ctrl-C, or with `drain` until they are empty.

    One worker runs in this process; more run as its children.
    """
    if processes < 1:
        raise InvalidSettings(f"The number of processes must be at least 1, not {processes}.")
    if processes == 1:
        work(config, drain)
        return
    stopping = False

    def stop() -> None:
        nonlocal stopping
        stopping = True

    children = [_Child(config, drain) for _ in range(processes)]
    # Connecting first reports a wrong address once, rather than from every child.
    with connect(config), stopping_on_signals(stop):
        try:
            while not stopping and not all(child.finished for child in children):
                for child in children:
                    child.tend()
                time.sleep(_POLL_SECONDS)
        finally:
            _stop_all([child.process for child in children if child.process])


class _Child:
    """A place for one worker process, refilled whenever it falls empty."""

    def __init__(self, config: Config, drain: bool) -> None:
        self._orders = encode_orders(config, drain)
        self._drain = drain
        self._start_at = 0.0
        self._deaths = self._failures = 0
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
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "streamnb.worker"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C reaches us alone, and we pass it on.
        )
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(self._orders)

    def _ended(self, process: subprocess.Popen[bytes], last_words: str) -> None:
        status = process.returncode
        if status == HOPELESS:
            raise StreamnbError(last_words)
        if status == 0 and self._drain:
            self.finished = True
            return
        if time.monotonic() - self._start_at >= _HEALTHY_SECONDS:
            self._deaths = self._failures = 0
        # A bad message kills by a signal, and ends as a dead letter. An error status again and
        # again is a broken installation.
        self._failures = self._failures + 1 if status > 0 else 0
        if self._failures >= _MAX_FAILURES:
            raise StreamnbError(f"A worker failed {self._failures} times in a row. See its errors.")
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        log.warning("Worker %d %s; starting another.", process.pid, how)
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

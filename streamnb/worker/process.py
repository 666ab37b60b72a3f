"""A process that is one worker, alone or as a supervisor's child.

A child reads its settings from standard input, since other users can see a command line and the
URL may hold a password. The end of that input means that the supervisor is gone.
"""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from streamnb.connection import retry
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError
from streamnb.worker.signals import stopping_on_signals

HOPELESS = 3
"""A child's exit status when a restart cannot help. Its standard output says why."""
_START_PATIENCE_SECONDS = 120
_ORPHAN_SECONDS = 30


class _StoppedEarly(BaseException):
    """Breaks off the start, which holds no message and may spend long compiling."""


def work(config: Config, drain: bool, start_patience: float = 0) -> None:
    """Be a worker until it is drained or a signal stops it."""
    worker = None
    stopped = False

    def stop() -> None:
        nonlocal stopped
        stopped = True
        if worker is None:
            raise _StoppedEarly
        worker.stop()

    with suppress(_StoppedEarly), stopping_on_signals(stop):
        try:
            from streamnb.worker.loop import Worker  # A supervisor has no need of Numba.

            worker = retry(lambda: Worker(config, drain), start_patience)
        except Exception:
            # Compiled code may swallow the interruption, or turn it into another error.
            if stopped:
                return
            raise
        if stopped:
            worker.stop()
        worker.run()


def encode_orders(config: Config, drain: bool) -> bytes:
    """Return what a child expects on its standard input."""
    return msgspec.json.encode((config, drain), enc_hook=os.fspath) + b"\n"


def _follow_supervisor() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_ORPHAN_SECONDS)
    os._exit(1)


def be_child() -> None:
    """Work as the supervisor on standard input orders."""
    if not (orders := sys.stdin.buffer.readline()):
        return
    config, drain = msgspec.json.decode(
        orders, type=tuple[Config, bool], dec_hook=lambda _, path: Path(path)
    )
    threading.Thread(target=_follow_supervisor, daemon=True).start()
    try:
        work(config, drain, _START_PATIENCE_SECONDS)
    except StreamnbError as error:
        print(error)
        sys.exit(HOPELESS)

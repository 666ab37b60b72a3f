"""A process that is one worker, alone or as a supervisor's child."""

from contextlib import suppress

from streamnb import processes
from streamnb.connection import retry
from streamnb.values.config import Config

_START_PATIENCE_SECONDS = 120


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

    with suppress(_StoppedEarly), processes.stopping_on_signals(stop):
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
    return processes.encode_orders((config, drain))


def be_child() -> None:
    """Work as the supervisor on standard input orders."""
    processes.be_child(tuple[Config, bool], lambda orders: work(*orders, _START_PATIENCE_SECONDS))

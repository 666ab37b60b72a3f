"""Worker processes: one alone, or several as a supervisor's children."""

import gc
import logging
import math
from contextlib import ExitStack, suppress
from typing import NamedTuple

from streamnb.connection import connect, retry
from streamnb.monitoring import SharedCounters, configure_logging
from streamnb.processes import encode_orders, stopping_on_signals, supervise
from streamnb.processes.kernels import has_kernels, prepare_kernels
from streamnb.processes.throttle import Throttle
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings, Unavailable
from streamnb.worker.router import check_routes

log = logging.getLogger("streamnb.worker")


def run_workers(
    config: Config, processes: int = 1, drain: bool = False, counters: SharedCounters | None = None
) -> None:
    """Work on a model's queues until SIGTERM or Ctrl-C, or with `drain` until they are empty.

    One worker runs in this process; more run as its children.
    """
    if processes < 1:
        raise InvalidSettings(f"The number of processes must be at least 1, not {processes}.")
    check_routes(config)
    if not has_kernels():
        with suppress(Unavailable):
            connect(config).close()  # A wrong password should not wait for the compiler.
        if not prepare_kernels():
            return
    if processes == 1:
        work(config, drain, counters)
        return
    with ExitStack() as stack:
        # Connecting first reports a wrong password once. Children wait for a Redis that is down.
        with suppress(Unavailable):
            stack.enter_context(connect(config))
        inherited = [counters.descriptor] if counters else []
        orders = encode_orders(Orders(config, drain, *inherited))
        supervise("streamnb.worker", orders, processes, "worker", drain, inherited)


class Orders(NamedTuple):
    """What a child is told. `counters` is a file descriptor."""

    config: Config
    drain: bool = False
    counters: int | None = None


class _StoppedEarly(Exception):
    """Breaks off the wait for Redis at the start."""


def work(config: Config, drain: bool, counters: SharedCounters | None = None) -> None:
    """Be a worker until it is drained or a signal stops it. It waits to start as it would later."""
    meter = counters.join() if counters else None
    worker = None
    stopped = False

    # The handler must not raise. While Numba loads kernels it may run inside a callback from C,
    # which would print the exception and carry on with half a result.
    def stop() -> None:
        nonlocal stopped
        stopped = True
        if worker is not None:
            worker.stop()

    with suppress(_StoppedEarly), stopping_on_signals(stop):
        # A supervisor has no need of Numba.
        from streamnb.worker.loop import DRAIN_PATIENCE_SECONDS, Worker

        warn = Throttle(log).warn

        def start() -> Worker:
            if stopped:
                raise _StoppedEarly
            try:
                return Worker(config, drain, meter=meter, is_watched=True)
            except Unavailable as error:
                warn(f"{error} The worker keeps trying.")
                raise

        worker = retry(start, DRAIN_PATIENCE_SECONDS if drain else math.inf)
        if stopped:
            worker.stop()
        gc.freeze()  # Each full collection would otherwise walk all of Numba's objects.
        worker.run()


def obey(orders: Orders) -> None:
    """Be a supervisor's child."""
    config, drain, counters = orders
    configure_logging(config, "worker")
    work(config, drain, None if counters is None else SharedCounters(counters))

"""One server process: a model, an event loop, and every front on the supervisor's sockets."""

import asyncio
import gc
import resource
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial

import uvloop

from streamnb.classifier.live import LiveModel
from streamnb.monitoring import SharedCounters, configure_logging
from streamnb.monitoring.watchdog import Watchdog
from streamnb.review.keeper import Keeper
from streamnb.serve.addresses import BACKLOG
from streamnb.serve.connections import Connection, Connections
from streamnb.serve.milter import MilterConnection
from streamnb.serve.scanner import Scanner
from streamnb.serve.spamd import SpamdConnection
from streamnb.serve.supervisor import Orders

Front = Callable[[Scanner, Connections], Connection]

_WARM_UP_SECONDS = 10
_FINISH_SECONDS = 10
_SWEEP_SECONDS = 1.0
_STUCK_SECONDS = 60
# Beyond scan_timeout. A mail that is learned or previewed in a thread can stop the loop too.
_SILENT_LOOP_SECONDS = 10


def serve(orders: Orders) -> None:
    """Serve until SIGTERM. Connections wait in the sockets' backlog until the model is ready."""
    config, counters = orders.config, SharedCounters(orders.counters)
    configure_logging(config, "server")
    meter = counters.join()
    # A connection takes a file descriptor, and another while its mail is on disk.
    _allow_open_files(2 * config.max_connections + BACKLOG)
    watchdog = Watchdog(config, "server", meter, config.scan_timeout + _SILENT_LOOP_SECONDS)
    # The watchdog closes last, since closing the rest waits for threads that may be stuck.
    with closing(watchdog), closing(LiveModel(config)) as model, ExitStack() as cleanup:
        if not model.warm_up(0) and model.is_connected:  # Mail must not wait for a dead Redis.
            model.warm_up(_WARM_UP_SECONDS)
        keeper = cleanup.enter_context(closing(Keeper(config)))
        scanner = cleanup.enter_context(closing(Scanner(model, config, meter, keeper, watchdog)))
        fronts: dict[str, Front] = {"spamd": SpamdConnection, "milter": MilterConnection}
        if "http" in dict(orders.listeners):
            from streamnb.serve.http import http_front  # The mail fronts have no need of these.
            from streamnb.web.app import web_app

            app = web_app(model, config, counters, meter, keeper, watchdog, orders.token)
            fronts["http"] = http_front(cleanup.enter_context(app), config.idle_timeout)
        gc.freeze()  # Each full collection would otherwise stall mail to walk Numba's objects.
        uvloop.run(_run(scanner, [(fronts[name], number) for name, number in orders.listeners]))


async def _run(scanner: Scanner, listeners: list[tuple[Front, int]]) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stopping.set)
    connections = Connections(scanner)
    servers = [
        await loop.create_server(
            partial(front, scanner, connections),
            sock=socket.socket(fileno=number),
            backlog=BACKLOG,
        )
        for front, number in listeners
    ]
    reassuring = asyncio.create_task(_reassure(scanner.watchdog))
    while not stopping.is_set():
        scanner.meter.tick(_STUCK_SECONDS, scanner.is_ready)
        with suppress(TimeoutError):
            pause = min(_SWEEP_SECONDS, scanner.config.idle_timeout / 2)
            await asyncio.wait_for(stopping.wait(), pause)
        connections.drop_late()
    scanner.meter.tick(_STUCK_SECONDS, is_ready=False)
    for server in servers:
        server.close()
    await connections.finish(_FINISH_SECONDS)
    reassuring.cancel()


async def _reassure(watchdog: Watchdog) -> None:
    while True:
        watchdog.rest()
        await asyncio.sleep(_SWEEP_SECONDS)


def _allow_open_files(wanted: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))

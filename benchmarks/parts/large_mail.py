"""How long a small mail waits behind a very large one, with one process to serve both."""

import base64
import random
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.daemons import serving
from benchmarks.hostile import HOSTILE
from benchmarks.mail_clients import exchange, spamd_request
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from streamnb.worker.loop import Worker

_SMALL = b"Subject: lunch\r\n\r\nSee you at noon.\r\n"
_HOSTILE = "bad base64 in many parts", "many headers", "encoded file names"


def measure(bench: Bench) -> Iterator[Table]:
    size = 60_000 if bench.small else 30_000_000
    mails = {"A small mail": _SMALL, "An attachment": _with_attachment(size)}
    mails |= {f"Hostile: {name}": HOSTILE[name](size) for name in _HOSTILE}

    def waits(wait: Callable[[bytes], float]) -> list[float]:
        return [1000 * min(wait(mail) for _ in range(bench.repeats)) for mail in mails.values()]

    with bench.server() as server:
        server.run("learn", bench.index_of(bench.corpora.mail()[::2]))
        with serving(server) as (_, sockets):
            in_serve = waits(partial(_wait_in_serve, sockets["spamd"]))
        worker = Worker(server.config, drain=True)
        in_worker = waits(partial(_wait_in_worker, server, worker))
        worker.close()
    rows: list[list[Value]] = [list(row) for row in zip(mails, in_serve, in_worker, strict=True)]
    columns = {"Behind": "", "`serve`, ms": ",.1f", "A worker, ms": ",.1f"}
    yield Table(f"A small mail's longest wait behind one of {size / 1e6:g} MB", columns, rows)


def _with_attachment(size: int) -> bytes:
    start = b"Subject: report\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nHere it is.\n"
    part = b"--b\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
    content = base64.encodebytes(random.Random(0).randbytes(size * 57 // 78))
    return (start + part + content + b"--b--\n").replace(b"\n", b"\r\n")


def _wait_in_serve(path: Path, large: bytes) -> float:
    """Send small mails one after another until the large one is answered."""
    sender = threading.Thread(target=exchange, args=(path, spamd_request("CHECK", large)))
    sender.start()
    longest = 0.0
    while sender.is_alive() or not longest:
        started = time.perf_counter()
        exchange(path, spamd_request("CHECK", _SMALL))
        longest = max(longest, time.perf_counter() - started)
    return longest


def _wait_in_worker(server: Server, worker: Worker, large: bytes) -> float:
    """Both are queued before the worker looks."""
    server.client.send_many([large, _SMALL])
    started = time.perf_counter()
    worker.work()
    return time.perf_counter() - started

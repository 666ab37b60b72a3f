"""A worker's round trips to Redis, counted on the wire."""

import asyncio
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.corpora import Mail
from benchmarks.programs import expect
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from streamnb.connection import socket_path
from streamnb.queues.streams.keys import load_script

_EXTRA_PASSES = 2
_SETTLE = load_script("settle").digest.encode()


@dataclass
class Tally:
    """A round trip begins whenever a client speaks after Redis has. A batch ends with a settle."""

    round_trips: int = 0
    batches: int = 0


def measure(bench: Bench) -> Iterator[Table]:
    mails = bench.corpora.mail()
    # Whatever the corpus, the longer run must take more batches than the shorter.
    with bench.server() as server:
        extra = mails * max(_EXTRA_PASSES, server.config.batch_size // len(mails) + 1)
        server.run("learn", bench.index_of(mails))
        once, more = _tally(bench, server, mails), _tally(bench, server, mails + extra)
    later = Tally(more.round_trips - once.round_trips, more.batches - once.batches)
    runs = (("A new worker, start to exit", len(mails), once), ("From then on", len(extra), later))
    rows: list[list[Value]] = [
        [name, count, tally.batches, tally.round_trips, tally.round_trips / tally.batches]
        for name, count, tally in runs
    ]
    columns = {"When": "", "Mails": ",", "Batches": ",", "Round trips": ",", "Per batch": ".1f"}
    yield Table("A worker's round trips to Redis", columns, rows)


def _tally(bench: Bench, server: Server, mails: list[Mail]) -> Tally:
    server.run("send", bench.index_of(mails))
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        tally = asyncio.run(_drain_through_relay(server, Path(folder, "relay.sock")))
    expect("messages left in the queue", server.unfinished(), 0)
    return tally


async def _drain_through_relay(server: Server, path: Path) -> Tally:
    tally = Tally()

    async def relay(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_redis, to_redis = await asyncio.open_unix_connection(
            socket_path(server.config.data_dir)
        )
        last_source = from_redis

        async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            nonlocal last_source
            with suppress(ConnectionError):
                while data := await source.read(2**20):
                    if source is from_client:
                        tally.round_trips += last_source is from_redis
                        tally.batches += data.count(_SETTLE)
                    last_source = source
                    sink.write(data)
            sink.close()

        await asyncio.gather(copy(from_client, to_redis), copy(from_redis, to_client))

    async with await asyncio.start_unix_server(relay, path):
        await asyncio.to_thread(server.run, "work", "--drain", f"--redis-url=unix://{path}")
    return tally

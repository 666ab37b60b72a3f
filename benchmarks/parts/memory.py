"""The memory that Redis and a worker need for the corpus."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.programs import peak_memory, wait_until
from benchmarks.tables import Table, Value

_MB = 1e6


def measure(bench: Bench) -> Iterator[Table]:
    mails = bench.corpora.mail()
    index = bench.index_of(mails)
    rows: list[list[Value]] = []
    with bench.server() as server:
        server.run("learn", index)
        info = server.redis.info("memory")
        rows.append(["Redis, `used_memory`", info["used_memory"] / _MB])
        rows.append(["Redis, resident", info["used_memory_rss"] / _MB])
    with bench.server() as server:
        for job, flags in (("learns", ["--learn"]), ("classifies", [])):
            server.run("send", *flags, index)
            with server.running("work") as worker:
                wait_until("the worker", lambda: not server.unfinished())
                peak = peak_memory(worker.pid)
                rows.append([f"A worker that {job} them, peak resident", peak / _MB])
    yield Table(f"Memory after {len(mails):,} mails", {"Process": "", "MB": ".1f"}, rows)

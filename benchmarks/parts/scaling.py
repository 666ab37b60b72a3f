"""More workers, a larger model, and what those figures project for a billion messages a day.

Workers are started and loaded first, and paused while the queue fills, so their batches are full.
"Both at once" sends while they run, and is measured once. The projection takes one worker's rate,
and "both at once" with the most workers. It assumes mail of this size, sent in batches, and queues
partitioned evenly.
"""

import math
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean, median

from benchmarks.bench import Bench
from benchmarks.generated import WORDS_PER_MAIL, mails_of_new_words
from benchmarks.programs import BenchmarkError, expect, wait_until
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from benchmarks.timing import Cost, cost_of
from streamnb import Classifier
from streamnb.queues.streams.keys import QueueKeys

_PASSES = 6  # Enough for each of 32 workers to get a full batch.
_PER_SECOND = 1e9 / 86_400
_PEAK = 3
_MOST_LOAD = 0.7
_MB = 1e6
_ROOM = "2GB"  # The default budget would prune the large model to below 5 million words.


@dataclass(frozen=True)
class Round:
    """The costs of filling the queue and then emptying it, and the workers' CPU seconds."""

    sending: Cost
    working: Cost
    workers_cpu: float


class Pool:
    """Workers that are paused between rounds, so that they start up once and begin together."""

    def __init__(self, server: Server, contents: list[bytes], processes: ExitStack) -> None:
        self._server, self._contents, self._processes = server, contents, processes
        self._workers: list[subprocess.Popen[bytes]] = []
        self._sent = 0

    def start(self, count: int) -> None:
        running = self._server.running
        self._workers = [self._processes.enter_context(running("work")) for _ in range(count)]

    def wait_until_loaded(self) -> None:
        # A worker waits on Redis only once it has no work and its mirror is whole.
        info, count = self._server.redis.info, len(self._workers)
        self._wait("the workers to load", lambda: info("clients")["blocked_clients"] >= count)
        self._signal(signal.SIGSTOP)

    def send(self) -> None:
        self._sent += len(self._server.client.send_many(self._contents))

    def wait_for_a_verdict(self) -> None:
        self._wait("the first verdict", self._published)

    def wait_for_verdicts(self) -> None:
        self._wait("the verdicts", lambda: self._published() >= self._sent)
        expect("published verdicts", self._published(), self._sent)

    def clear_backlog(self, workers: int) -> Round:
        sending, before = cost_of(self.send, self._server), self._cpu_seconds()
        working = cost_of(lambda: self._work(workers, send=False), self._server)
        return Round(sending, working, self._cpu_seconds() - before)

    def keep_up(self, workers: int) -> Cost:
        """Send while they work, so that batches are only as full as they happen to be."""
        return cost_of(lambda: self._work(workers, send=True), self._server)

    def _work(self, workers: int, send: bool) -> None:
        self._signal(signal.SIGCONT, workers)
        if send:
            self.send()
        self.wait_for_verdicts()
        self._signal(signal.SIGSTOP, workers)

    def _published(self) -> int:
        # Not the queues' own statistics, since a script run so often would show in Redis's time.
        return int(self._server.redis.xlen(QueueKeys(self._server.config.model).verdicts))

    def _wait(self, what: str, condition: Callable[[], object]) -> None:
        def checked() -> object:
            for worker in self._workers:
                if (status := worker.poll()) is not None:
                    raise BenchmarkError(f"A worker ended with status {status}.")
            return condition()

        wait_until(what, checked)

    def _signal(self, number: int, workers: int | None = None) -> None:
        for worker in self._workers[:workers]:
            worker.send_signal(number)

    def _cpu_seconds(self) -> float:
        threads = (t for w in self._workers for t in Path(f"/proc/{w.pid}/task").iterdir())
        return sum(int((each / "schedstat").read_text().split()[0]) for each in threads) / 1e9


def measure(bench: Bench) -> Iterator[Table]:
    mails = bench.corpora.mail()
    index, contents = bench.index_of(mails[::2]), [mail.content for mail in mails[1::2]] * _PASSES
    rounds: dict[int, list[Round]] = {n: [] for n in ((1, 2) if bench.small else (1, 2, 8, 32))}
    with bench.server() as server, ExitStack() as processes:
        server.run("learn", index)
        pool = Pool(server, contents, processes)
        pool.start(max(rounds))
        pool.wait_until_loaded()
        for _ in range(bench.repeats):
            for workers, done in rounds.items():
                done.append(pool.clear_backlog(workers))
        together = {workers: pool.keep_up(workers) for workers in rounds}
    yield _by_workers(len(contents), rounds, together)
    yield _capacity(contents, rounds[1], together[max(rounds)])
    yield _by_model_size(bench, index, contents)


def _by_workers(count: int, rounds: dict[int, list[Round]], together: dict[int, Cost]) -> Table:
    walls = {workers: median(r.working.wall for r in done) for workers, done in rounds.items()}
    rows: list[list[Value]] = [
        [
            workers,
            count / walls[workers],
            walls[1] / walls[workers],
            count / median(r.working.redis_cpu for r in done),
            count / median(r.sending.redis_cpu for r in done),
            count / together[workers].redis_cpu,
        ]
        for workers, done in rounds.items()
    ]
    columns = {
        "Workers": "d",
        "Per second": ",.0f",
        "× one worker": ".2f",
        "Classified per Redis CPU second": ",.0f",
        "Sent per Redis CPU second": ",.0f",
        "Both at once": ",.0f",
    }
    return Table(f"Workers on a queue of {count:,} new mails", columns, rows)


def _capacity(contents: Sequence[bytes], alone: Sequence[Round], together: Cost) -> Table:
    seconds = {
        "Worker cores": median(each.workers_cpu for each in alone),
        "Sender cores": median(each.sending.cpu - each.sending.redis_cpu for each in alone),
        "Redis masters, a core each": together.redis_cpu,
    }
    rates = (_PER_SECOND, _PEAK * _PER_SECOND)
    rows: list[list[Value]] = [["Mails a second", None, *rates]]
    for name, spent in seconds.items():
        each = len(contents) / spent
        rows.append([name, each, *(math.ceil(rate / each / _MOST_LOAD) for rate in rates)])
    size = fmean(map(len, contents))
    rows.append(["Mail into Redis, MB a second", None, *(rate * size / _MB for rate in rates)])
    columns = {
        "What": "",
        "Measured, per CPU second": ",.0f",
        "At an even rate": ",.0f",
        f"At a peak of {_PEAK}×": ",.0f",
    }
    title = f"A projection, not measured: a billion mails a day, with cores {_MOST_LOAD:.0%} busy"
    return Table(title, columns, rows)


def _by_model_size(bench: Bench, index: Path, contents: list[bytes]) -> Table:
    added = (0, 20_000 if bench.small else 5_000_000)
    pools, starts = [], []
    with ExitStack() as stack:
        for words in added:
            server = stack.enter_context(bench.server())
            with Classifier(config=server.config, preset="mail", memory_budget=_ROOM) as classifier:
                classifier.learn_many(islice(mails_of_new_words(), words // WORDS_PER_MAIL))
                server.run("learn", index)
                vocabulary = classifier.stats().vocabulary
            size = server.redis.info("memory")["used_memory"] / _MB
            pools.append(pool := Pool(server, contents, stack))
            cost_of(pool.send, server)  # Waits until Redis has rewritten its file.
            starts.append((vocabulary, size, *_start_cold(pool)))
        turns = [[p.clear_backlog(1).working.wall for p in pools] for _ in range(bench.repeats)]
    rates = [len(contents) / median(walls) for walls in zip(*turns, strict=True)]
    rows: list[list[Value]] = [
        [*start, rate, rate / rates[0]] for start, rate in zip(starts, rates, strict=True)
    ]
    columns = {
        "Words": ",",
        "Redis, MB": ",.0f",
        "First verdict, s": ".2f",
        "Last verdict, s": ".2f",
        "Mirror whole, s": ".2f",
        "Then per second": ",.0f",
        "× usual": ".2f",
    }
    return Table(f"A new worker finds {len(contents):,} mails waiting", columns, rows)


def _start_cold(pool: Pool) -> tuple[float, float, float]:
    """Return the seconds to the first verdict, to the last, and until the worker is idle."""
    started = time.perf_counter()
    pool.start(1)
    pool.wait_for_a_verdict()
    first = time.perf_counter() - started
    pool.wait_for_verdicts()
    last = time.perf_counter() - started
    pool.wait_until_loaded()
    return first, last, time.perf_counter() - started

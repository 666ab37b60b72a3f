"""Time several ways to do the same work, and compare them."""

import gc
import resource
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

from benchmarks.server import Server
from benchmarks.tables import Table, Value


@dataclass(frozen=True)
class Cost:
    """Seconds. `cpu` includes `redis_cpu`."""

    cpu: float
    wall: float
    redis_cpu: float

    def beyond(self, other: Cost, shared_by: int = 1) -> Cost:
        """Return what this costs more than `other`, divided evenly."""
        return Cost(
            (self.cpu - other.cpu) / shared_by,
            (self.wall - other.wall) / shared_by,
            (self.redis_cpu - other.redis_cpu) / shared_by,
        )


@dataclass(frozen=True)
class Timing:
    """One repeat.

    Attributes:
        work: The cost of the documents, without start-up.
        start_up: Wall seconds for a new process to do next to nothing.
        whole: Wall seconds for a new process to do all the documents.
    """

    work: Cost
    start_up: float
    whole: float


Contenders = Mapping[str, Callable[[], Timing]]


def cost_of(work: Callable[[], object], server: Server | None = None) -> Cost:
    """Time this process, the programs that it runs to their end, and Redis."""
    gc.collect()  # What an earlier contender left is not this one's cost.
    redis_before = server.cpu_seconds() if server else 0.0
    cpu_before, started = _cpu_seconds(), time.perf_counter()
    work()
    wall, cpu = time.perf_counter() - started, _cpu_seconds() - cpu_before
    redis_cpu = server.cpu_seconds() - redis_before if server else 0.0
    return Cost(cpu + redis_cpu, wall, redis_cpu)


@contextmanager
def old_objects_frozen() -> Iterator[None]:
    """For hundreds of short timings: each would else start by walking all of Numba's objects."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def race(title: str, documents: int, repeats: int, peers: Contenders, ours: Contenders) -> Table:
    """Run the contenders in turn, again and again. Ratios are to the first peer."""
    contenders = {**peers, **ours}
    timings: dict[str, list[Timing]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, contender in contenders.items():
            timings[name].append(contender())
    baseline = timings[next(iter(peers))] if peers else []
    columns = {
        "Path": "",
        "Per CPU second": ",.0f",
        "× peer, CPU": ".2f",
        "Lowest ×": ".2f",
        "Highest ×": ".2f",
        "Per second": ",.0f",
        "× peer, wall": ".2f",
        "Redis's share of CPU": ".0%",
        "Start-up, s": ".2f",
        "Whole run, s": ".2f",
    }
    rows = [[name, *_figures(documents, each, baseline)] for name, each in timings.items()]
    return Table(title, columns, rows)


def _figures(documents: int, timings: Sequence[Timing], baseline: Sequence[Timing]) -> list[Value]:
    cpu, wall = median(t.work.cpu for t in timings), median(t.work.wall for t in timings)
    each = [_ratio(b.work.cpu, t.work.cpu) for b, t in zip(baseline, timings, strict=False)]
    ratios = [ratio for ratio in each if ratio]
    return [
        _ratio(documents, cpu),
        _ratio(median(t.work.cpu for t in baseline), cpu) if baseline else None,
        min(ratios, default=None),
        max(ratios, default=None),
        _ratio(documents, wall),
        _ratio(median(t.work.wall for t in baseline), wall) if baseline else None,
        _ratio(median(t.work.redis_cpu for t in timings), cpu),
        median(t.start_up for t in timings),
        median(t.whole for t in timings),
    ]


def _ratio(amount: float, seconds: float) -> float | None:
    # On a tiny corpus, the noise in start-up can outweigh the work.
    return amount / seconds if amount >= 0 and seconds > 0 else None


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)

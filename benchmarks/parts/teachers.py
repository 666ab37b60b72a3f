"""Many clients that each teach one lesson at a time, beside one such client."""

import asyncio
import json
import multiprocessing
import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import chain
from statistics import median

from msgspec.structs import replace

from benchmarks import mail_clients as clients
from benchmarks.bench import Bench
from benchmarks.callers import as_json
from benchmarks.daemons import cpu_seconds_of_tree, serving
from benchmarks.generated import topical_texts
from benchmarks.programs import expect
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from benchmarks.timing import Cost, cost_of
from streamnb import AsyncClassifier, Classifier, Document

Shares = Sequence[Sequence[Document]]
"""What each client teaches."""
Teach = Callable[[Shares], Cost]
Way = Callable[[Server], AbstractContextManager[Teach]]

_CLIENTS, _PROCESSES = 50, 4
# Lessons to start the model with, then for one client, then for many.
_LOADS, _SMALL_LOADS = (500, 150, 750), (4, 2, 10)
_COLUMNS = {
    "Documents": "",
    "Clients": "",
    "One, per CPU second": ",.0f",
    f"{_CLIENTS}, per CPU second": ",.0f",
    "× one, CPU": ".1f",
    "× one, wall": ".1f",
}


def measure(bench: Bench) -> Iterator[Table]:
    ways: dict[str, Way] = {
        "Threads of one `Classifier`": _threads,
        "`AsyncClassifier`": _tasks,
        f"Separate processes, only {_PROCESSES}": _processes,
        "HTTP": partial(_served, "http", _http_request),
    }
    texts = [replace(each, id=str(n)) for n, each in enumerate(topical_texts(10, 150))]
    mails = [mail.document for mail in bench.corpora.mail()]
    random.Random(0).shuffle(mails)
    cases = [("Text", name, way, texts) for name, way in ways.items()]
    ways["spamd"] = partial(_served, "spamd", _spamd_request)
    if bench.small:  # A server takes a second to start.
        del cases[-1]
        ways = {name: ways[name] for name in ("HTTP", "spamd")}
    cases += [("Mail", name, way, mails) for name, way in ways.items()]
    rows: list[list[Value]] = []
    for kind, name, way, documents in cases:
        runs = [_run(bench, way, documents) for _ in range(bench.repeats)]
        rows.append([kind, name, *map(median, zip(*runs, strict=True))])
    yield Table("Teaching one lesson at a time", _COLUMNS, rows)


def _run(bench: Bench, way: Way, documents: Sequence[Document]) -> list[float]:
    first, few, many = _SMALL_LOADS if bench.small else _LOADS
    # Evenly from all over, so that both loads are alike.
    rest = list(documents[first : first + few + many])
    alone = rest[:: (few + many) // few]
    del rest[:: (few + many) // few]
    with bench.server() as server, Classifier(config=server.config) as model:
        model.learn_many(documents[1:first])
        with way(server) as teach:
            teach([documents[:1]])
            one = teach([alone])
            several = teach([rest[n::_CLIENTS] for n in range(min(len(rest), _CLIENTS))])
        # A few mails come twice in the corpus, so count by teaching them all again.
        learned = model.stats().documents
        model.learn_many([*alone, *rest])
        expect("documents, after a repeat of the lessons", model.stats().documents, learned)
    rates = len(alone) / one.cpu, len(rest) / several.cpu
    return [*rates, rates[1] / rates[0], len(rest) / several.wall / (len(alone) / one.wall)]


def _each_in_a_thread[T](do: Callable[[T], object], shares: Sequence[Sequence[T]]) -> None:
    with ThreadPoolExecutor(len(shares)) as threads:
        list(threads.map(lambda share: list(map(do, share)), shares))


@contextmanager
def _threads(server: Server) -> Iterator[Teach]:
    with Classifier(config=server.config) as model:
        model.warm_up()
        yield lambda shares: cost_of(partial(_each_in_a_thread, model.learn, shares), server)


@contextmanager
def _tasks(server: Server) -> Iterator[Teach]:
    async def client(share: Sequence[Document]) -> None:
        for document in share:
            await model.learn(document)

    async def teach(shares: Shares) -> None:
        await asyncio.gather(*map(client, shares))

    with asyncio.Runner() as loop, Classifier(config=server.config) as blocking:
        blocking.warm_up()
        model = AsyncClassifier(blocking)
        yield lambda shares: cost_of(lambda: loop.run(teach(shares)), server)


@contextmanager
def _processes(server: Server) -> Iterator[Teach]:
    def teach(shares: Shares) -> None:
        # Each starts with the kernels and the mirror of this process.
        forks = multiprocessing.get_context("fork")
        children = [forks.Process(target=lambda s=s: list(map(model.learn, s))) for s in shares]
        for child in children:
            child.start()
        for child in children:
            child.join()
        expect("clients that failed", sum(child.exitcode != 0 for child in children), 0)

    def timed(shares: Shares) -> Cost:
        shares = [[*chain(*shares[n::_PROCESSES])] for n in range(min(len(shares), _PROCESSES))]
        model.warm_up()
        starting = cost_of(partial(teach, [()] * len(shares)), server)
        return cost_of(partial(teach, shares), server).beyond(starting)

    with Classifier(config=server.config) as model:
        yield timed


@contextmanager
def _served(front: str, request_of: Callable[[Document], bytes], server: Server) -> Iterator[Teach]:
    """The clients are no part of streamnb, so their CPU time is left out."""

    def teach(shares: Shares) -> Cost:
        requests = [list(map(request_of, share)) for share in shares]
        send, before = partial(clients.exchange, sockets[front]), cpu_seconds_of_tree(pid)
        cost = cost_of(partial(_each_in_a_thread, send, requests), server)
        return Cost(cpu_seconds_of_tree(pid) - before + cost.redis_cpu, cost.wall, cost.redis_cpu)

    with serving(server, "http") as (pid, sockets):
        yield teach


def _http_request(document: Document) -> bytes:
    if isinstance(document.content, bytes):
        return clients.http_request(f"/v1/learn?label={_label(document)}", document.content)
    return clients.http_request(
        "/v1/learn", json.dumps(as_json(document)).encode(), "application/json"
    )


def _spamd_request(document: Document) -> bytes:
    assert isinstance(document.content, bytes)
    headers = f"Message-class: {_label(document)}", "Set: local"
    return clients.spamd_request("TELL", document.content, *headers)


def _label(document: Document) -> str:
    return "".join(document.labels or ())

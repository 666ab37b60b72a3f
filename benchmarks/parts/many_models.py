"""Many small models: open in one process, and served by one worker."""

import sys
from collections.abc import Iterator, Sequence
from itertools import cycle, islice

from benchmarks.bench import Bench
from benchmarks.programs import expect, output_of
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from benchmarks.timing import Cost, cost_of
from streamnb import Classifier, Document
from streamnb.queues.encoder import encode_document
from streamnb.worker.loop import Worker

_TEXTS_EACH = 60
_FEW = 4
# A new process, since this one holds corpora and peers.
_OPEN = """
import sys, redis, streamnb
url, count, use = sys.argv[1:]
clients = redis.Redis.from_url(url).client_list
before = len(clients())
models = [streamnb.Classifier(f"m{number}", url) for number in range(int(count))]
for model in models:
    for _ in range(int(use)):
        assert model.classify("see you at lunch").probabilities
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
print(len(clients()) - before, status["VmHWM"].split()[0])
"""


def measure(bench: Bench) -> Iterator[Table]:
    count, messages = (8, 40) if bench.small else (1000, 20_000)
    texts = list(bench.corpora.text("sms", "train"))
    questions = list(islice(cycle(bench.corpora.text("sms", "test")), messages))
    with bench.server() as server:
        teach(server, count, texts)
        uses = [(count, 2)] if bench.small else [(_FEW, 20), (count, 2), (count, 20)]
        rows = [_open(server, *each) for each in uses]
        columns = {
            "Models": ",",
            "Verdicts from each": ",",
            "Connections": ",",
            "Peak resident, MB": ",.0f",
        }
        yield Table(f"Open models of {_TEXTS_EACH} short texts, in one process", columns, rows)

        repeats = [
            [serve(server, each, questions) for each in (_FEW, count)] for _ in range(bench.repeats)
        ]
    few, many = (
        [1e6 * min(cost.cpu for cost in costs) / messages for costs in zip(*runs, strict=True)]
        for runs in zip(*repeats, strict=True)
    )
    states = "Opening them as they come", "With all open"
    rows = [[state, a, b, b / a] for state, a, b in zip(states, few, many, strict=True)]
    columns = {"Worker": "", f"{_FEW} models": ".1f", f"{count:,} models": ".1f", "Ratio": ".1f"}
    yield Table(f"CPU µs a message, with Redis's, over {messages:,} texts", columns, rows)


def teach(server: Server, count: int, texts: Sequence[Document]) -> None:
    supply = cycle(texts)
    for number in range(count):
        with Classifier(f"m{number}", server.url, preset="text") as model:
            model.learn_many(islice(supply, _TEXTS_EACH))


def serve(server: Server, count: int, questions: Sequence[Document]) -> tuple[Cost, Cost]:
    """Return a new worker's cost on the questions, which go to each model in turn, and again."""
    fields = [encode_document(each, f"m{n % count}") for n, each in enumerate(questions)]
    queues, worker = server.client.queues, Worker(server.config, drain=True)
    costs: list[Cost] = []

    for _ in range(2):
        earlier = queues.stats().verdicts
        list(queues.send("classify", fields))
        costs.append(cost_of(worker.work, server))
        expect("published verdicts", queues.stats().verdicts - earlier, len(questions))
    worker.close()
    return costs[0], costs[1]


def _open(server: Server, count: int, verdicts: int) -> list[Value]:
    output = output_of(sys.executable, "-P", "-c", _OPEN, server.url, str(count), str(verdicts))
    connections, kilobytes = map(int, output.split())
    return [count, verdicts, connections, kilobytes * 1024 / 1e6]

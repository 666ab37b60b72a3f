"""Nested events in, routed events out and feedback by id, on each transport."""

import secrets
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from statistics import median
from typing import Any

from msgspec.structs import replace

from benchmarks.bench import Bench
from benchmarks.brokers import MockKafka, RabbitServer
from benchmarks.event_clients import Message, arrivals, message_of, put
from benchmarks.parts.brokers import KAFKA_OPTIONS, drain_cost
from benchmarks.programs import expect, wait_until
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from benchmarks.timing import Cost, old_objects_frozen
from streamnb import Classifier, Client, Document
from streamnb.processes import encode_orders
from streamnb.processes.child import start_module
from streamnb.queues import QueueName, open_queues
from streamnb.values.config import Config
from streamnb.worker.process import Orders
from streamnb.worker.router import name_part

_STREAMS = "Redis Streams"
_STREAM_REPEATS, _BROKER_REPEATS = 3, 2
_STREAM_PASSES = 2
# So that a kill lands with most of the batches still to come.
_KILLED_BATCH = 100
_CHECKS = {
    "Transport": "",
    "Workers killed": ",",
    "Right as text": ".2%",
    "Right as events": ".2%",
    "Missing, changed or misrouted": ",",
    "Repeated": ",",
    "Counters that differ after feedback": ",",
}
_RATES = {
    "Transport": "",
    "Own format, per second": ",.0f",
    "Routed, per second": ",.0f",
    "Share": ".0%",
    "Share by CPU": ".0%",
    "With `remember`, per second": ",.0f",
    "Its share": ".0%",
    "Its share by CPU": ".0%",
}


def measure(bench: Bench) -> Iterator[Table]:
    train, test = (list(bench.corpora.text("banking77", split)) for split in ("train", "test"))
    test = [replace(document, id=f"t{number}") for number, document in enumerate(test)]
    with bench.server() as server, ExitStack() as stack:
        urls: dict[str, str | None] = {_STREAMS: None}
        if not bench.small:
            kafka = stack.enter_context(MockKafka())
            kafka.control("set_group_consumer_heartbeat_interval_ms", 50)
            kafka.control("set_group_consumer_session_timeout_ms", 1000)
            urls["RabbitMQ"] = stack.enter_context(RabbitServer()).url
            urls["Kafka, on librdkafka's mock"] = f"{kafka.url}?{KAFKA_OPTIONS}"
        stack.enter_context(old_objects_frozen())
        # A rewrite of the append-only file would fall on whichever run came next.
        server.redis.config_set("auto-aof-rewrite-percentage", 0)
        trial = _Trial(server, train, test)
        checks = {name: trial.check(url) for name, url in urls.items()}
        rates = [[name, *trial.rates(url, bench.repeats)] for name, url in urls.items()]
    is_broken = checks[_STREAMS][4] or any(row[3] or row[5] for row in checks.values())
    title = f"{len(test):,} banking77 tickets as nested events, and feedback by id, under SIGKILL"
    rows = [[name, *row] for name, row in checks.items()]
    yield Table(title, _CHECKS, rows, failed=bool(is_broken))
    yield Table("One worker routing them, beside its own format", _RATES, rates)


class _Trial:
    def __init__(self, server: Server, train: list[Document], test: list[Document]) -> None:
        self._server, self._train, self._test = server, train, test
        self._forgetful, self._remembering = self._trained(), self._trained(remember="1h")
        reference = self._trained()
        with Classifier(config=reference) as model:
            self._as_text = model.classify_many(test)
            model.learn_many(test)
            self._counters = server.counters(reference.model)

    def check(self, url: str | None) -> list[Value]:
        config = _routing(replace(self._trained(remember="1h"), queue_url=url))
        config = replace(config, batch_size=_KILLED_BATCH, reclaim_after=0.3)
        sent = _put_tickets(config, self._test)
        kills = _work_with_a_kill(config, "classify", len(sent))

        labels = {label for each in self._train for label in each.labels or ()}
        names = {f"{config.model}.to.{name_part(label)}" for label in labels}
        found = arrivals(config, [*names, config.unsure_to or ""])
        arrived = [(name, *arrival) for name, each in found.items() for arrival in each]
        whole = Counter((name, event, verdict["label"]) for name, event, verdict in arrived)
        wanted = set()
        for event, verdict in zip(sent, self._as_text, strict=True):
            name = f"{config.model}.to.{name_part(verdict.label or '')}"
            wanted.add(
                (name if verdict.outcome == "sure" else config.unsure_to, event, verdict.label)
            )
        routed = {verdict["id"]: verdict["label"] for *_, verdict in arrived}

        config = replace(config, feedback_from=f"{config.model}.closed", feedback_id_column="id")
        closed = [{"id": each.id, "label": (each.labels or ())[0]} for each in self._test]
        put(config, config.feedback_from or "", [message_of(config, each, "k") for each in closed])
        kills += _work_with_a_kill(config, "learn", len(closed))
        counters, expected = self._server.counters(config.model), self._counters
        return [
            kills,
            self._accuracy({each.id: each.label for each in self._as_text}),
            self._accuracy(routed),
            len(wanted ^ whole.keys()),
            len(arrived) - len(whole),
            sum(
                counters.get(key) != expected.get(key) for key in counters.keys() | expected.keys()
            ),
        ]

    def rates(self, url: str | None, repeats: int) -> list[Value]:
        configs = [replace(each, queue_url=url) for each in (self._forgetful, self._remembering)]
        turns = [configs[0], *map(_routing, configs)]
        documents = self._test * (1 if url else _STREAM_PASSES)
        # One of each class, since a worker looks for each destination once.
        few = list({each.labels: each for each in self._test}.values())
        for config in turns:
            _time(self._server, config, few)  # It creates the destinations.
        starts = [_time(self._server, config, few) for config in turns]
        costs = [
            [
                _time(self._server, config, few + documents).beyond(start)
                for config, start in zip(turns, starts, strict=True)
            ]
            for _ in range(min(repeats, _BROKER_REPEATS if url else _STREAM_REPEATS))
        ]
        walls = [median(cost.wall for cost in each) for each in zip(*costs, strict=True)]
        cpus = [median(cost.cpu for cost in each) for each in zip(*costs, strict=True)]
        row = [_ratio(len(documents), walls[0])]
        for wall, cpu in zip(walls[1:], cpus[1:], strict=True):
            row += [_ratio(len(documents), wall), _ratio(walls[0], wall), _ratio(cpus[0], cpu)]
        return row

    def _trained(self, **settings: Any) -> Config:
        config = replace(self._server.config, model=secrets.token_hex(4))
        with Classifier(config=config, preset="text", **settings) as model:
            model.learn_many(self._train)
        return config

    def _accuracy(self, labels: dict[str | None, str | None]) -> float:
        return sum((labels.get(each.id),) == each.labels for each in self._test) / len(self._test)


def _routing(config: Config) -> Config:
    name = config.model
    config = replace(
        config, from_=f"{name}.in", to=f"{name}.to.{{label}}", unsure_to=f"{name}.unsure"
    )
    return replace(config, text_column=("ticket.body",), id_column="ticket.id")


def _put_tickets(config: Config, documents: Sequence[Document]) -> list[Message]:
    messages = []
    for number, each in enumerate(documents):
        ticket = {"id": each.id, "body": each.content, "channel": "chat"}
        event = {"type": "ticket.created", "ticket": ticket, "customer": {"id": number}}
        messages.append(message_of(config, event, each.id or ""))
    put(config, config.from_ or "", messages)
    return messages


def _time(server: Server, config: Config, documents: Sequence[Document]) -> Cost:
    # New ids, or nothing more would be remembered.
    mark = secrets.token_hex(4)
    documents = [Document(each.content, f"{mark}-{n}") for n, each in enumerate(documents)]
    if config.from_:
        _put_tickets(config, documents)
    else:
        with Client(config=config) as client:  # It leaves first, or it would get the verdicts too.
            client.send_many(documents)
    cost = drain_cost(config, server)
    _expect_finished(config)
    return cost


def _work_with_a_kill(config: Config, queue: QueueName, count: int) -> int:
    """Kill a worker a third of the way, and let another finish. Return 1 if it had work left."""
    with closing(open_queues(config)) as queues:

        def left() -> int:
            lag = getattr(queues.stats(), queue)
            return int(lag.unfinished)

        with start_module("streamnb.worker", bufsize=0, stdin=subprocess.PIPE) as worker:
            try:
                assert worker.stdin
                worker.stdin.write(encode_orders(Orders(config)))
                wait_until("the worker", lambda: 3 * left() <= 2 * count or worker.poll())
            finally:
                worker.kill()
        had_work = left() > 0
    drain_cost(config)
    _expect_finished(config)
    return int(had_work)


def _expect_finished(config: Config) -> None:
    with closing(open_queues(config)) as queues:
        stats = queues.stats()
    expect("dead letters", stats.dead, 0)
    expect("messages left", stats.classify.unread + stats.learn.unread, 0)


def _ratio(amount: float, seconds: float) -> Value:
    # On a tiny corpus, the noise in connecting can outweigh the work.
    return amount / seconds if amount > 0 and seconds > 0 else None

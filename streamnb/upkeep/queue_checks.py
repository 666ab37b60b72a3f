"""Check that a model's queues are moving."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from streamnb.connection import connect, translated_errors
from streamnb.monitoring import read_fleet
from streamnb.queues import QueueStats, open_queues
from streamnb.queues.streams.keys import GROUP
from streamnb.queues.streams.partitions import Partition, Partitions
from streamnb.upkeep.findings import Finding
from streamnb.values.config import Config

_LATE_SECONDS = 60
# An idle worker asks for work twice a second.
_IDLE_SECONDS = 2


def check_queues(config: Config) -> Iterator[Finding]:
    with closing(open_queues(config)) as queues:
        stats = queues.stats()
    if config.queue_url:
        yield from _check_broker(config, stats)
        return
    survey = _Survey(config.reclaim_after + _IDLE_SECONDS)
    with closing(Partitions(config)) as partitions:
        for partition in partitions.every():
            with translated_errors(partition.client):
                survey.look(partition, "classify")
                survey.look(partition, "learn")
    yield _check_workers(len(survey.workers), stats)

    detail = _unread(stats)
    if survey.longest_unread > _LATE_SECONDS:
        detail += f" The oldest has waited {survey.longest_unread:,.0f} s."
        cure = "Add workers: `streamnb work --processes N`. Only one learns at a time."
        yield Finding("lag", "warning", detail, cure)
    else:
        yield Finding("lag", "ok", detail)

    detail = f"{stats.classify.pending + stats.learn.pending:,} held by workers."
    if survey.longest_held > _LATE_SECONDS + config.reclaim_after:
        detail += f" One has been held for {survey.longest_held:,.0f} s."
        cure = "Read the workers' logs and restart them. A new worker takes the messages over."
        yield Finding("stuck", "problem", detail, cure)
    else:
        yield Finding("stuck", "ok", detail)

    yield _check_dead(stats)


def _check_broker(config: Config, stats: QueueStats) -> Iterator[Finding]:
    """With RabbitMQ or Kafka we have only the queues' lengths, and the workers' own reports."""
    with connect(config) as client:
        fleet = read_fleet(client, config.model)
    yield _check_workers(sum(each.processes for each in fleet if each.role == "worker"), stats)
    if stats.classify.unread + stats.learn.unread:
        detail = f"{_unread(stats)} Only the broker knows their age."
        yield Finding("lag", "unknown", detail, "Run this again, and see that they fall.")
    else:
        yield Finding("lag", "ok", _unread(stats))
    yield _check_dead(stats)


def _check_workers(alive: int, stats: QueueStats) -> Finding:
    if alive:
        return Finding("workers", "ok", f"{alive:,} alive.")
    if waiting := sum(lag.unread + lag.pending for lag in (stats.classify, stats.learn)):
        detail = f"None is alive, and messages are waiting: {waiting:,}."
        return Finding("workers", "problem", detail, "Start one: `streamnb work`.")
    return Finding("workers", "ok", "None, and nothing waits.")


def _check_dead(stats: QueueStats) -> Finding:
    if not stats.dead:
        return Finding("dead letters", "ok", "None.")
    cure = "`streamnb dead` gives the reasons. Then add --retry or --discard."
    return Finding("dead letters", "warning", f"{stats.dead:,} kept.", cure)


def _unread(stats: QueueStats) -> str:
    return f"{stats.classify.unread:,} unread to classify, and {stats.learn.unread:,} to learn."


class _Survey:
    """The live workers and the longest waits over all streams, in seconds on Redis's clock."""

    def __init__(self, dead_after: float) -> None:
        self._dead_after = dead_after
        self.workers: set[bytes] = set()
        self.longest_unread = self.longest_held = 0.0

    def look(self, partition: Partition, queue: str) -> None:
        client: Any = partition.client
        key = partition.keys.queue(queue)
        groups = client.xinfo_groups(key) if client.exists(key) else []
        group = next((each for each in groups if each["name"] == GROUP.encode()), None)
        delivered = group["last-delivered-id"] if group else b"0-0"
        for entry, _ in client.xrange(key, b"(" + delivered, "+", 1):
            waited = client.time()[0] - int(entry.partition(b"-")[0]) / 1000
            self.longest_unread = max(self.longest_unread, waited)
        if group is None:
            return
        for consumer in client.xinfo_consumers(key, GROUP):
            # `returned` is no worker: it holds the messages that workers handed back.
            if consumer["name"] != b"returned" and consumer["idle"] < 1000 * self._dead_after:
                self.workers.add(consumer["name"])
        for held in client.xpending_range(key, GROUP, "-", "+", 100):
            self.longest_held = max(self.longest_held, held["time_since_delivered"] / 1000)

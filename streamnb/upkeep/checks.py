"""The doctor's checks of Redis and of the queues. Managed services may deny INFO or CONFIG."""

from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, Literal

import msgspec
import redis

from streamnb.connection import connect, translated_errors
from streamnb.connection.connect import hello
from streamnb.monitoring import read_fleet
from streamnb.queues import QueueStats, open_queues
from streamnb.queues.streams.keys import GROUP
from streamnb.queues.streams.partitions import Partition, Partitions
from streamnb.values.config import Config
from streamnb.values.sizes import megabytes

Facts = dict[str, Any]

_NEARLY_FULL = 0.9
_APPEND_ONLY = "Set `appendonly yes` and `appendfsync everysec`, by CONFIG SET and in redis.conf."
_LATE_SECONDS = 60
# An idle worker asks for work twice a second.
_IDLE_SECONDS = 2


class Finding(msgspec.Struct, frozen=True):
    """The result of one check.

    Attributes:
        level: A `problem` loses data or stops work, and a `warning` may come to. `unknown` means
            that Redis would not say.
        cure: What to do, unless the level is `ok`.
    """

    check: str
    level: Literal["ok", "unknown", "warning", "problem"]
    detail: str
    cure: str | None = None


def read_facts(client: redis.Redis) -> Facts:
    """Return what the server will say of itself, under the names that INFO uses."""
    with translated_errors(client):
        said = hello(client)
        facts: Facts = {"program": b" ".join((said[b"server"], said[b"version"])).decode()}
        with suppress(redis.ResponseError):
            names = ("appendonly", "appendfsync", "save", "maxmemory", "maxmemory-policy")
            found: Any = client.config_get(*names)
            facts |= {name.replace("-", "_"): value for name, value in found.items()}
            if "appendonly" in facts:
                facts["aof_enabled"] = facts["appendonly"] == "yes"
        with suppress(redis.ResponseError):
            facts |= client.info()
    return facts


def check_server(facts: Facts) -> Iterator[Finding]:
    if facts.get("role") == "slave":
        detail = f"{facts['program']}, a replica, which cannot learn."
        yield Finding("server", "problem", detail, "Use the primary's address.")
    else:  # Connecting refuses a version that is too old.
        yield Finding("server", "ok", f"{facts['program']}.")
    yield _persistence(facts)
    yield _eviction(facts)


def check_memory(facts: Facts, used: int, budget: int) -> Finding:
    """`used` and `budget` are the model's bytes, and the facts are those of its server."""
    if "maxmemory" not in facts:
        return _unknown("memory", f"there is room for the model's budget of {megabytes(budget)}")
    limit, name = int(facts["maxmemory"]), "maxmemory"
    cure = "Raise maxmemory, or lower the budget: `streamnb prune --budget SIZE`."
    if not limit:
        limit, name = facts.get("total_system_memory", 0), "the machine's memory"
        cure = "Add memory, or lower the budget: `streamnb prune --budget SIZE`."
    if not limit:
        return Finding("memory", "ok", "Redis has no maxmemory.")
    now = facts.get("used_memory", used)
    detail = f"Redis uses {megabytes(now)}, and {name} is {megabytes(limit)}."
    if now >= limit:
        return Finding("memory", "problem", f"{detail} It is full.", cure)
    if (needed := now + max(budget - used, 0)) > _NEARLY_FULL * limit:
        detail += f" With the model at its budget, it would use {megabytes(needed)}."
        return Finding("memory", "warning", detail, cure)
    return Finding("memory", "ok", detail)


def _persistence(facts: Facts) -> Finding:
    check = "persistence"
    if "aof_enabled" not in facts:
        return _unknown(check, "the append-only file is on")
    if "err" in (facts.get("aof_last_write_status"), facts.get("rdb_last_bgsave_status")):
        cure = "Check the free space and permissions of Redis's folder, and its log."
        return Finding(check, "problem", "Redis's last write to its disk failed.", cure)
    if facts["aof_enabled"] and facts.get("appendfsync") == "no":
        detail = "The append-only file is never synced, so a power cut loses recent learning."
        return Finding(check, "warning", detail, _APPEND_ONLY)
    if facts["aof_enabled"]:
        return Finding(check, "ok", "The append-only file is on.")
    if facts.get("save") == "":
        return Finding(check, "problem", "Nothing is saved: a restart loses all.", _APPEND_ONLY)
    detail = "There is no append-only file, so a crash loses all since the last snapshot."
    return Finding(check, "warning", detail, _APPEND_ONLY)


def _eviction(facts: Facts) -> Finding:
    check, cure = "eviction", "Set `maxmemory-policy noeviction`."
    if not (policy := facts.get("maxmemory_policy")):
        return _unknown(check, "maxmemory-policy is noeviction")
    if policy.startswith("allkeys-"):
        return Finding(check, "problem", f"{policy} deletes counters, so nothing is learned.", cure)
    if policy != "noeviction":
        detail = f"{policy} may delete the keys that keep a message from being queued twice."
        return Finding(check, "warning", detail, cure)
    return Finding(check, "ok", "The policy is noeviction.")


def _unknown(check: str, wanted: str) -> Finding:
    cure = f"Make sure yourself that {wanted}, or allow INFO."
    return Finding(check, "unknown", "Redis answers neither INFO nor CONFIG GET.", cure)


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
    if waiting := stats.unfinished:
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

"""Check how Redis is set up. Managed services may deny INFO, CONFIG or both."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import redis

from streamnb.connection import translated_errors
from streamnb.upkeep.findings import Finding
from streamnb.values.sizes import megabytes

Facts = dict[str, Any]

_NEARLY_FULL = 0.9
_APPEND_ONLY = "Set `appendonly yes` and `appendfsync everysec`, by CONFIG SET and in redis.conf."


def read_facts(client: redis.Redis) -> Facts:
    """Return what the server will say of itself, under the names that INFO uses."""
    with translated_errors(client):
        hello = client.execute_command("HELLO", 2)  # type: ignore[no-untyped-call]
        said = dict(zip(hello[::2], hello[1::2], strict=True))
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

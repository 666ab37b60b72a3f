"""Check the servers, a model and its queues, and name the cure for whatever is wrong."""

import shlex
from collections.abc import Iterator
from contextlib import closing
from urllib.parse import quote

import redis
from msgspec.structs import replace

from streamnb.connection import AccessDenied, connect, primaries, retry, socket_path
from streamnb.store.keys import Keys
from streamnb.store.state import ModelState
from streamnb.store.usage import memory_by_part
from streamnb.store.wire import Wire
from streamnb.upkeep.checks import Finding, check_memory, check_queues, check_server, read_facts
from streamnb.upkeep.models import is_being_replaced
from streamnb.upkeep.replacing import hash_generations
from streamnb.upkeep.snapshot import read_state
from streamnb.upkeep.sums import wrong_sums
from streamnb.values.config import Config
from streamnb.values.errors import IncompatibleFormat, InvalidSettings
from streamnb.values.settings import PRESETS
from streamnb.values.sizes import megabytes

_OVER_BUDGET = 1.1
_RESTORE = (
    "Restore an export from before the damage: `streamnb import --replace FILE`. "
    "With none, run `streamnb delete {}` and learn the documents again."
)


def diagnose(config: Config) -> list[Finding]:
    """Return a finding for each check. Raises Unavailable if Redis cannot be reached."""
    try:
        client = connect(config)
    except (InvalidSettings, AccessDenied) as error:
        return [
            Finding("server", "problem", str(error), "Correct the Redis URL, or upgrade Redis.")
        ]
    findings = [] if config.redis_url else [_embedded_address(config)]
    with closing(Wire(client)) as wire:
        checks = {
            "server": _check_servers(client),
            "model": _check_model(client, wire, config),
            "leftovers": _check_leftovers(client, wire, config),
            "queues": check_queues(config),
        }
        for name, check in checks.items():
            try:
                findings.extend(check)
            except AccessDenied as error:
                findings.append(
                    Finding(name, "unknown", str(error), "Run doctor as a Redis user who may.")
                )
    return findings


def _embedded_address(config: Config) -> Finding:
    path = str(socket_path(config.data_dir))
    detail = f"The embedded Redis is at unix://{quote(path)} (redis-cli -s {shlex.quote(path)})."
    return Finding("address", "ok", detail)


def _check_servers(client: redis.Redis) -> Iterator[Finding]:
    """Check every primary. A finding names its nodes unless it holds for all of them."""
    nodes: dict[Finding, list[str]] = {}
    count = 0
    for primary in primaries(client):
        count += 1
        options = primary.get_connection_kwargs()
        for finding in check_server(read_facts(primary)):
            nodes.setdefault(finding, []).append(f"{options.get('host')}:{options.get('port')}")
    for finding, names in nodes.items():
        where = f"On {', '.join(names)}: " if len(names) < count else ""
        yield replace(finding, detail=where + finding.detail)


def _check_model(client: redis.Redis, wire: Wire, config: Config) -> Iterator[Finding]:
    keys, restore = Keys(config.model), _RESTORE.format(config.model)
    try:
        state = read_state(wire, keys)
    except IncompatibleFormat as error:
        yield Finding(
            "model", "problem", str(error), f"If a newer streamnb did not write it: {restore}"
        )
        return
    used = sum(retry(lambda: memory_by_part(client, keys, state), 0).values()) if state else 0
    budget = (state.settings if state else PRESETS["mail"]).memory_budget
    yield check_memory(read_facts(client), used, budget)
    if state is None:
        cure = "Learn something, or name another with --model. `streamnb models` lists them."
        yield Finding("model", "warning", f"There is no model {config.model!r}.", cure)
        return
    yield _check_budget(state, used)
    if wrong := wrong_sums(wire, config.model):
        yield Finding("sums", "problem", " ".join(wrong[:5]), restore)
    else:
        yield Finding("sums", "ok", "N, |V|, count(c) and the words' totals agree with the counts.")


def _check_budget(state: ModelState, used: int) -> Finding:
    budget = state.settings.memory_budget
    detail = f"The model takes {megabytes(used)} of {megabytes(budget)}."
    if used > _OVER_BUDGET * budget:
        return Finding("budget", "warning", detail, "Run `streamnb prune`.")
    return Finding("budget", "ok", detail)


def _check_leftovers(client: redis.Redis, wire: Wire, config: Config) -> Iterator[Finding]:
    keys = Keys(config.model)
    generations = hash_generations(client, keys).values()
    try:
        state = read_state(wire, keys)
    except IncompatibleFormat:  # The check of the model reports that.
        return
    unused = sum(not state or each != state.generation for each in generations)
    if unused and not is_being_replaced(config):
        detail = (
            f"Hashes that no model uses, as after an interrupted import or relabel: {unused:,}."
        )
        yield Finding("leftovers", "warning", detail, "Run `streamnb prune`.")

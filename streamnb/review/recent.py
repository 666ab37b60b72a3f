"""The latest lessons, from whichever interface, at a cost that does not grow with the model."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import msgspec
import redis

from streamnb.connection import ask_redis
from streamnb.store import ledger
from streamnb.store.keys import LEDGER, Keys
from streamnb.store.packing import decompress
from streamnb.store.state import ModelState, parse_state
from streamnb.values.lesson import Taught

MOST_LESSONS = 50
_COMMITS_AT_A_TIME = 8
_NOTE_SECONDS = 7 * 24 * 3600


class _Note(msgspec.Struct, frozen=True):
    """What the journal said up to `end`. Pruning can push all lessons out of it."""

    version: int = 1
    end: int = 0
    keys: list[str] = []


def recent_lessons(client: redis.Redis, model: str) -> list[Taught]:
    """Return the latest lessons that still stand, newest first."""
    return ask_redis(client, lambda: _read(client, Keys(model)))


def _read(client: Any, keys: Keys) -> list[Taught]:
    if not (state := parse_state(client.hgetall(keys.model))):
        return []
    names = _latest_keys(client, keys, state)
    values = client.hmget(keys.hash(state, LEDGER), names) if names else []
    records = [(n, ledger.decode_record(v)) for n, v in zip(names, values, strict=True) if v]
    lessons = [
        ledger.taught_of(state, *each)
        for each in records
        if each[1].labels is not None and each[1].submitted != ledger.NO_TIME
    ]
    return sorted(lessons, key=lambda each: -each.submitted)


def _latest_keys(client: Any, keys: Keys, state: ModelState) -> list[str]:
    note_key, end = keys.hash(state, "recent"), state.journal_end
    note = msgspec.json.decode(client.get(note_key) or b"{}", type=_Note)
    if note.version != _Note().version or note.end > end:
        note = _Note()
    if note.end == end:
        return note.keys
    newer = islice(_touched(client, keys, note.end, end), MOST_LESSONS)
    names = list(dict.fromkeys(chain(newer, note.keys)))[:MOST_LESSONS]
    with suppress(redis.ResponseError):  # A full Redis can still be read.
        client.set(note_key, msgspec.json.encode(_Note(end=end, keys=names)), ex=_NOTE_SECONDS)
    return names


def _touched(client: Any, keys: Keys, after: int, end: int) -> Iterator[str]:
    """Yield the ledger's keys that commits wrote, newest first."""
    while end > after:
        if not (entries := client.xrevrange(keys.journal, end, after + 1, _COMMITS_AT_A_TIME)):
            return
        for _, commit in entries:
            yield from reversed(decompress([commit[b"touched"]])[0].get(LEDGER, ()))
        end = int(entries[-1][0].partition(b"-")[0]) - 1

"""Remembered verdicts, and their documents' features, within a time and a number of bytes.

They are kept in segments. Each is one hash that Redis expires, or that is deleted whole to make
room, so forgetting costs nothing for each verdict and needs no process to be running.
"""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from lz4 import block

from streamnb.connection import Moving, Script, retry
from streamnb.processes.throttle import Throttle
from streamnb.store.commands import pack
from streamnb.store.keys import REMEMBERED, Keys
from streamnb.store.state import ModelState
from streamnb.store.wire import RECONNECT_SECONDS, Wire
from streamnb.values.errors import StreamnbError
from streamnb.values.remembered import Remembered, Segment

log = logging.getLogger("streamnb")

NOT_REMEMBERED = "Verdicts are not being remembered."
LARGEST_SHARE = 1 / 16
"""Of the budget, for one document's features: a whole segment."""

_REMEMBER, _FORGET = (
    Script(Path(__file__).with_name(f"{name}.lua"), Path(__file__).with_name("segments.lua"))
    for name in ("remember", "forget")
)
_SLOTS = tuple(map(str, range(34)))
# Redis's cost of a field beside its name and value, and how its allocator rounds those up.
_FIELD_BYTES, _ROUNDED_UP = 80, 1.13
_IDS_AT_A_TIME, _BATCHES_AT_A_TIME = 1000, 100
_QUIET_SECONDS = 300
_DIGEST_CHARACTERS = 32
_decode_batch = msgspec.msgpack.Decoder(list[Remembered]).decode


def encode_kept(digest: str | None, label: str | None, passage: float, features: bytes) -> bytes:
    """Return what is kept of a document, from its features in the ledger's retained form."""
    odds = b"\xff%.3f" % passage if passage else b""  # No label's UTF-8 has that byte.
    return f"{digest}{label or ''}".encode() + odds + b"\0" + features


def decode_kept(kept: bytes) -> tuple[str, str | None, float, bytes]:
    head, _, features = kept.partition(b"\0")
    label, _, odds = head[_DIGEST_CHARACTERS:].partition(b"\xff")
    return head[:_DIGEST_CHARACTERS].decode(), label.decode() or None, float(odds or 0), features


class Entries(NamedTuple):
    """Some verdicts, and what is kept of each one's document; None if nothing is."""

    verdicts: list[Remembered]
    documents: list[bytes | None]


class RememberedVerdicts:
    """It serves one thread at a time."""

    def __init__(self, wire: Wire, keys: Keys) -> None:
        self._wire, self._keys = wire, keys
        self._warn = Throttle(log, _QUIET_SECONDS).warn

    def add(self, state: ModelState, entries: Entries) -> None:
        """Raise only if Redis is out of reach. One that is full must not stop the verdicts."""
        verdicts, documents = entries
        pairs = zip(verdicts, documents, strict=True)
        fields: list[Any] = list(chain(*[(each.id, kept) for each, kept in pairs if kept]))
        batch = block.compress(msgspec.msgpack.encode(verdicts))
        size = (len(batch) + sum(map(len, fields))) * _ROUNDED_UP
        size += (len(fields) // 2 + 1) * _FIELD_BYTES
        fits_a_segment = size <= state.settings.remember_budget * LARGEST_SHARE
        if len(verdicts) <= 1 or (fits_a_segment and len(verdicts) <= _IDS_AT_A_TIME):
            retry(partial(self._write, state, round(size), batch, fields), RECONNECT_SECONDS)
            return
        for half in (slice(len(verdicts) // 2), slice(len(verdicts) // 2, None)):
            self.add(state, Entries(verdicts[half], documents[half]))

    def trim(self, state: ModelState) -> None:
        """Delete what the settings no longer allow."""
        retry(partial(self._wire.send, [self._script(_FORGET, state)]), RECONNECT_SECONDS)

    def documents(self, state: ModelState, identities: Sequence[str]) -> dict[str, bytes]:
        """Return what the latest verdicts on some documents kept of them."""
        found: dict[str, bytes] = {}
        for segment in reversed(self.segments(state)):
            missing = [each for each in identities if each not in found]
            for at in range(0, len(missing), _IDS_AT_A_TIME):
                some = missing[at : at + _IDS_AT_A_TIME]
                values = self._ask("HMGET", self._key(state, segment.slot), *some)
                found |= {each: value for each, value in zip(some, values, strict=True) if value}
        return found

    def verdicts(self, state: ModelState, since: int = 0) -> Iterator[Remembered]:
        """Yield the verdicts from a time in microseconds, in the order they were written."""
        for segment in self.segments(state):
            if (segment.last + 1) * 1000 <= since:
                continue
            for at in range(0, segment.batches, _BATCHES_AT_A_TIME):
                numbers = range(at, min(at + _BATCHES_AT_A_TIME, segment.batches))
                fields = (b"\0%d" % number for number in numbers)
                for batch in filter(
                    None, self._ask("HMGET", self._key(state, segment.slot), *fields)
                ):
                    verdicts = _decode_batch(block.decompress(batch))
                    yield from (each for each in verdicts if each.at >= since)

    def segments(self, state: ModelState) -> list[Segment]:
        """Return the segments, oldest first. Redis may have expired the first few."""
        listed = state.settings.remember and self._ask("GET", self._keys.hash(state, REMEMBERED))
        return msgspec.json.decode(listed, type=list[Segment]) if listed else []

    def _write(self, state: ModelState, size: int, batch: bytes, fields: list[Any]) -> None:
        try:
            lone = fields if len(fields) == 2 else ()
            (slot,) = self._wire.send([self._script(_REMEMBER, state, size, batch, *lone)])
            if slot is not None and fields and not lone:
                key = self._key(state, slot)
                # A segment with no expiry was deleted since the script ran, and must go again.
                self._wire.atomically([pack("HSET", key, *fields), pack("PEXPIRE", key, 0, "NX")])
        except StreamnbError as error:
            if isinstance(error, Moving) or not self._wire.is_connected:
                raise
            self._warn(f"{NOT_REMEMBERED} {error}")

    def _script(self, script: Script, state: ModelState, *arguments: Any) -> bytes:
        start = self._key(state, "")
        ring = [start + slot for slot in _SLOTS]
        keys = [self._keys.model, self._keys.hash(state, REMEMBERED), *ring]
        return pack("EVAL", script.source, len(keys), *keys, state.generation, *arguments)

    def _key(self, state: ModelState, slot: int | str) -> str:
        return self._keys.hash(state, f"{REMEMBERED}:{slot}")

    def _ask(self, *command: Any) -> Any:
        return retry(partial(self._wire.send, [pack(*command)]), RECONNECT_SECONDS)[0]

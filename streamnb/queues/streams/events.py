"""A stream of the user's own events: claim a batch, write what became of it, and acknowledge."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache, partial

import msgpack
import msgspec
import redis

from streamnb.connection import ask_redis, client_for, retry, slot_of, translated_errors
from streamnb.processes.throttle import Throttle
from streamnb.queues.interface import (
    Batch,
    Consumer,
    Delivery,
    Event,
    Lag,
    QueueName,
    Rejection,
    Result,
    Routed,
)
from streamnb.queues.messages import CLOCK_SKEW_MICROSECONDS, encode_verdict, microseconds
from streamnb.queues.sources import Source
from streamnb.queues.streams.group import (
    SETTLE_BYTES,
    SHEDDING,
    claim_arguments,
    log,
    new_member_name,
    show_alive,
    time_of_entry,
)
from streamnb.queues.streams.keys import QueueKeys, load_script
from streamnb.queues.streams.partitions import Partition
from streamnb.values.config import Config
from streamnb.values.document import batched
from streamnb.values.errors import InvalidSettings, Unavailable

_LAG = load_script("lag_of_events")
_CLAIM = load_script("claim_events", "group")
_SETTLE = load_script("settle_events")
_LOST = "The event was lost: something deleted it from its stream while a worker held it."
# The most that a script can pass on. Lua's `unpack` fails near 8,000 values.
_MAX_FIELDS = 3000
_TOO_WIDE = f"The event has over {_MAX_FIELDS:,} fields, so it cannot be passed on."
_YEAR_2000 = 946_684_800 * 10**6
# An event's own `id` or `content_key` must not be taken for ours.
_PREFIX = b"event."
_PACKED = b"event"  # All the fields of a wider event, in MessagePack.

Output = tuple[bytes, list[bytes], Collection[str]]
"""An event's id in its source, or none if it is gone; what to write; and the streams to get it."""


class StreamSource:
    """See `OpenSource`. Its retried dead letters come through a second stream, which is ours."""

    def __init__(self, home: Partition, config: Config, source: Source) -> None:
        self._config, self._source = config, source
        self._slots = _Slots(home.client)
        self._keys = source.name, home.keys.retried(source.name)

    def consumers(self) -> list[Consumer]:
        return [_EventConsumer(self._slots, self._source, key, self._config) for key in self._keys]

    def lag(self) -> Lag:
        group = [_group_of(self._config)]
        rows = [retry(partial(_LAG, self._slots.client(k), [k], group), 0) for k in self._keys]
        return Lag(*map(sum, zip(*rows, strict=True)))

    def close(self) -> None:
        self._slots.close()


def _group_of(config: Config) -> str:
    """Each model has its own, so that each sees every event."""
    return f"streamnb.{config.model}"


class _EventConsumer:
    """See `Consumer`. `key` is the source itself, or the stream of its retried events."""

    def __init__(self, slots: _Slots, source: Source, key: str, config: Config) -> None:
        self._source, self._key, self._config = source, key, config
        self._client, self._home = slots.client(key), QueueKeys(config.model)
        self._group, self._name = _group_of(config), new_member_name()
        self._is_retried = key != source.name
        self._writer = _Writer(slots, key, self._group, self._is_retried, config)
        self._entry_prefix = source.name.encode() + b":"
        self._ids: list[bytes] = []
        self._cursor = b""
        self._should_exist = not self._is_retried
        self._warn = Throttle(log).warn

    def claim(self, order: Sequence[QueueName], learn_first: bool = False) -> Batch:
        queue = self._source.queue
        args = claim_arguments(self._name, self._config)
        args += [self._group, queue if queue in order else ""]
        while True:
            reply = _CLAIM(self._client, [self._key], args)
            kind, entries, failures, has_more, self._cursor, trimmed = reply
            self._check_stream(kind.decode(), trimmed)
            self._writer.write([self._failure(*each) for each in failures])
            if entries or not failures:
                break
        self._ids = [id_ for id_, _ in entries]
        deliveries = [self._delivery(*entry) for entry in entries]
        more_to_learn, drained = bool(has_more) and queue == "learn", not (has_more or entries)
        return Batch(queue if entries else None, deliveries, more_to_learn, drained)

    def settle(self, batch: Batch, results: Sequence[Result]) -> None:
        self._writer.write(map(self._output, self._ids, batch.deliveries, results, strict=True))

    def keep_alive(self, queue: QueueName) -> None:
        show_alive(self._client, self._key, self._group, self._name)

    def wait(self, seconds: float) -> None:
        if not self._cursor:
            time.sleep(seconds)
            return
        with translated_errors(self._client):
            self._client.xread({self._key: self._cursor}, 1, max(1, int(seconds * 1000)))

    def identify(self, delivery: Delivery) -> tuple[str, int]:
        queued, now = time_of_entry(*delivery.entry.rpartition(b":")[2].split(b"-")), microseconds()
        # A producer may number its entries itself.
        is_time = _YEAR_2000 < queued < now + CLOCK_SKEW_MICROSECONDS
        return delivery.entry.decode(), queued if is_time else now

    def prepare(self, destinations: Collection[str]) -> dict[str, str]:
        return self._writer.prepare(destinations)

    def close(self) -> None:
        self.claim(())

    def _check_stream(self, kind: str, trimmed: int) -> None:
        key = self._key
        if kind not in ("stream", "none"):
            raise InvalidSettings(f"The key {key!r} holds a {kind}. Events must be in a stream.")
        if kind == "none" and self._should_exist:
            log.warning("There is no stream %r yet. It will be read once it exists.", key)
        self._should_exist = kind == "stream" and not self._is_retried
        if trimmed and not self._is_retried:
            cure = "Let it keep more, or add workers."
            self._warn(f"{key!r} lost {trimmed:,} unread events to trimming. {cure}", "trimmed")

    def _delivery(self, id_: bytes, fields: list[bytes]) -> Delivery:
        if self._is_retried:
            return _revived(self._source.name, fields)
        return Delivery(self._entry_prefix + id_, {}, Event(self._source.name, fields))

    def _failure(
        self, id_: bytes, reason: bytes = b"", fields: list[bytes] | None = None
    ) -> Output:
        if fields is None:
            letter = _dead_fields(self._source.queue, self._entry_prefix + id_, [], _LOST)
            return b"", letter, (self._home.dead,)
        return self._output(id_, self._delivery(id_, fields), Rejection(reason.decode()))

    def _output(self, id_: bytes, delivery: Delivery, result: Result) -> Output:
        if result is None:
            return id_, [], ()
        if not isinstance(result, (Routed, Rejection)):
            fields = [b"entry", delivery.entry, b"verdict", encode_verdict(result)]
            return id_, fields, (self._home.verdicts,)
        assert delivery.event
        event = delivery.event.data
        assert isinstance(event, list)
        if isinstance(result, Routed) and len(event) > 2 * _MAX_FIELDS:
            result = Rejection(_TOO_WIDE)
        if isinstance(result, Rejection):
            letter = _dead_fields(self._source.queue, delivery.entry, event, result.reason)
            return id_, letter, (self._home.dead,)
        if b"verdict" in event and b"verdict" in event[::2]:
            self._warn("Events have a field `verdict` already. Routed ones get ours after it.")
        return id_, [*event, b"verdict", encode_verdict(result.verdict)], result.destinations


def source_of(entry: bytes) -> str:
    """Return the stream that an event's name, `STREAM:ID`, holds. Our own entries have none."""
    return entry.rpartition(b":")[0].decode(errors="replace")


def _dead_fields(queue: QueueName, entry: bytes, event: list[bytes], reason: str) -> list[bytes]:
    """Return a letter's names and values. Given no event, it cannot be retried."""
    if len(event) > 2 * _MAX_FIELDS:
        fields = [_PACKED, msgspec.msgpack.encode(event)]
    else:
        fields = event.copy()
        fields[::2] = [_PREFIX + name for name in event[::2]]
    why = reason.encode(errors="replace")
    return [*fields, b"dead_queue", queue.encode(), b"dead_entry", entry, b"dead_reason", why]


def _revived(source: str, fields: list[bytes]) -> Delivery:
    """Return the event of a retried letter, to which revive.lua has added `first_entry`."""
    if fields[0] == _PACKED:
        event = msgspec.msgpack.decode(fields[1])
    else:
        event = fields[:-2]
        event[::2] = [name.removeprefix(_PREFIX) for name in event[::2]]
    return Delivery(fields[-1], {}, Event(source, event))


class _Slots:
    """Threads may share it. Outside a cluster, all keys are in one slot."""

    def __init__(self, client: redis.Redis) -> None:
        self._template = client
        self._clients: dict[int, redis.Redis] = {}
        self.of = lru_cache(4096)(partial(slot_of, client))

    def client(self, key: str) -> redis.Redis:
        if (slot := self.of(key)) not in self._clients:
            self._clients.setdefault(slot, client_for(self._template, key))
        return self._clients[slot]

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.close()


class _Writer:
    """The source's slot goes last and acknowledges, so what is written there is written once."""

    def __init__(self, slots: _Slots, key: str, group: str, is_ours: bool, config: Config) -> None:
        """Settled entries are deleted from the source `key` only if it `is_ours`."""
        self._slots, self._key, self._config = slots, key, config
        self._group, self._is_ours = group, is_ours
        self._home = QueueKeys(config.model)
        self._usable: set[str] = set()
        # While one node is down, each try would otherwise repeat the writes to the others.
        self._written: set[tuple[bytes, str]] = set()
        self._warn = Throttle(log).warn

    def prepare(self, destinations: Collection[str]) -> dict[str, str]:
        problems = {}
        for key in set(destinations) - self._usable:
            client = self._slots.client(key)
            kind = ask_redis(client, partial(client.type, key))
            if kind in (b"stream", b"none"):
                self._usable.add(key)
            else:
                problems[key] = f"Its destination {key!r} is a key of another type, not a stream."
        return problems

    def write(self, outputs: Iterable[Output]) -> None:
        # Verdicts over many classes can outweigh their events, whose size a claim bounds.
        for some in batched(outputs, _verdict_size, self._config.batch_size, SETTLE_BYTES):
            local, remote = self._by_slot(some)
            for others in remote:
                self._write_slot(others, acknowledge=False)
                self._written |= _pairs(others)
            self._write_slot(local, acknowledge=True)
            if self._written:
                self._written -= _pairs(some)

    def _by_slot(self, outputs: list[Output]) -> tuple[list[Output], Iterable[list[Output]]]:
        """Return every event with its streams in the source's slot, and the rest by their slots."""
        slot_of, here = self._slots.of, self._slots.of(self._key)
        if all(slot_of(key) == here for key in {key for *_, keys in outputs for key in keys}):
            return outputs, ()
        local: list[Output] = []
        remote: defaultdict[int, list[Output]] = defaultdict(list)
        for id_, fields, keys in outputs:
            local.append((id_, fields, [key for key in keys if slot_of(key) == here]))
            for key in keys:
                if slot_of(key) != here and (id_, key) not in self._written:
                    remote[slot_of(key)].append((id_, fields, [key]))
        return local, remote.values()

    def _write_slot(self, outputs: list[Output], acknowledge: bool) -> None:
        config, home = self._config, self._home
        streams = {key for *_, keys in outputs for key in keys}
        has_shared = home.dead in streams or home.verdicts in streams
        keys = list(
            dict.fromkeys([*home.shared * has_shared, *streams, *[self._key] * acknowledge])
        )
        places = {key: place for place, key in enumerate(keys, 1)}
        events = [(id_, fields[:-1], [places[key] for key in to]) for id_, fields, to in outputs]
        source = places[self._key] if acknowledge else 0
        args: list[str | bytes | int] = [self._group, source, int(self._is_ours)]
        args += [int(has_shared), int(config.verdict_retention * 1000), config.verdict_bytes]
        # Redis's MessagePack has no binary type, but its strings hold any bytes.
        args.append(msgpack.packb(events, use_bin_type=False))
        args += [fields[-1] if fields else b"" for _, fields, _ in outputs]
        shed = _SETTLE(self._slots.client(keys[0]), keys, args)
        if shed < 0:
            self._usable.clear()
            raise Unavailable("A key that events or their results go to is no longer a stream.")
        if shed:
            self._warn(SHEDDING.format("verdicts", "verdict_bytes"))


def _pairs(outputs: list[Output]) -> set[tuple[bytes, str]]:
    return {(id_, key) for id_, _, keys in outputs if id_ for key in keys}


def _verdict_size(output: Output) -> int:
    return len(output[1][-1]) if output[1] else 0

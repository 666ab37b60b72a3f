"""Write what became of a batch of events, and acknowledge them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache, partial

import msgpack
import redis

from streamnb.connection import ask_redis, client_for, slot_of
from streamnb.queues.streams.group import SETTLE_BYTES, SHEDDING, new_throttle
from streamnb.queues.streams.keys import Keys, load_script
from streamnb.values.config import Config
from streamnb.values.document import batched
from streamnb.values.errors import Unavailable

_SETTLE = load_script("settle_events")

Output = tuple[bytes, list[bytes], Collection[str]]
"""An event's id in its source, or none if it is gone; what to write; and the streams to get it."""


class Slots:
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


class Writer:
    """The source's slot goes last and acknowledges, so what is written there is written once."""

    def __init__(self, slots: Slots, key: str, group: str, is_ours: bool, config: Config) -> None:
        """Settled entries are deleted from the source `key` only if it `is_ours`."""
        self._slots, self._key, self._config = slots, key, config
        self._group, self._is_ours = group, is_ours
        self._home = Keys(config.model)
        self._usable: set[str] = set()
        # While one node is down, each try would otherwise repeat the writes to the others.
        self._written: set[tuple[bytes, str]] = set()
        self._warn = new_throttle().warn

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

"""Build a model aside, under a new generation, and switch to it at one instant.

A generation is the number in the keys of a model's hashes, and the state says which is in use. The
new state has a new stamp and no journal. So mirrors reload, and a commit that was worked out from
the old state is refused.

A replacement starts by writing its name in a key, the claim, and each step checks that it is still
there. So of two replacements, the later wins and the earlier stops.
"""

import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import batched, chain
from pathlib import Path
from typing import Any

import redis
from msgspec.structs import replace

from streamnb.connection import Script, connect, retry, scan_keys
from streamnb.store.commands import pack
from streamnb.store.keys import Keys
from streamnb.store.state import ModelState
from streamnb.store.transaction import refuse_eviction
from streamnb.store.wire import Wire
from streamnb.store.writes import hash_commands
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError, Unavailable
from streamnb.values.settings import PRESETS

# What `switch` may expect in place of a stamp.
ANY_MODEL, NO_MODEL = "*", ""
KEYS_AT_A_TIME = 200

_CLAIM, _SWEEP, _SWITCH = (
    Script(Path(__file__).with_name(f"{name}.lua"), Path(__file__).with_name("shared.lua"))
    for name in ("claim", "sweep", "switch")
)
_CLAIM_MILLISECONDS = 120_000
_GENERATION = re.compile(rb"}:(\d+):")


def hash_generations(client: redis.Redis, keys: Keys) -> dict[bytes, int]:
    """Return the generation of every hash under a model's name."""
    found = retry(lambda: scan_keys(client, f"{keys.prefix}:[0-9]*"), 0)
    return {key: int(match[1]) for key in found if (match := _GENERATION.search(key))}


@contextmanager
def replacing(config: Config) -> Iterator[Replacement]:
    """Claim a model. Before and after, delete whatever is not of the generation in use."""
    client = connect(config)
    with closing(Wire(client)) as wire:
        replacement = Replacement(client, wire, config)
        replacement.sweep()
        try:
            yield replacement
        finally:
            with suppress(StreamnbError):  # The next replacement, or `prune`, does what is left.
                replacement.sweep()
                replacement.release()


class Replacement:
    """A claim on a model, and the generation that is built under it.

    It keeps to one connection, so that it notices a Redis that restarted and lost writes.
    """

    def __init__(self, client: redis.Redis, wire: Wire, config: Config) -> None:
        self._client, self._wire, self._config = client, wire, config
        self._keys, self._name = Keys(config.model), secrets.token_hex(8).encode()
        # Generation 1 is kept for a model that learning creates, as it may at any moment.
        generation = max(self._run(_CLAIM), 1) + 1
        self.empty = ModelState(PRESETS["mail"], provisional=True, generation=generation)

    def check_server(self) -> None:
        refuse_eviction(*self._wire.send([pack("INFO", "memory")], optional=1))

    def write(self, name: str, fields: Mapping[bytes, bytes | None]) -> None:
        """Set some fields of the new generation's hash, and delete those that are None."""
        claim = self._keys.replacer
        commands = [
            *hash_commands(self._keys.hash(self.empty, name), fields),
            pack("PEXPIRE", claim, _CLAIM_MILLISECONDS),
        ]

        def attempt() -> bool:
            holder = self._wire.send([pack("WATCH", claim), pack("GET", claim)])[1]
            return holder == self._name and self._wire.atomically(commands) is not None

        if not retry(attempt, 0):
            raise self._overtaken()

    def switch(self, state: ModelState, expected: str) -> ModelState | None:
        """Put the new generation in use. Return its state; None if the stamp is not as expected."""
        state = replace(state, generation=self.empty.generation).stamped()
        fields = chain.from_iterable(state.to_fields().items())
        self._replicate()
        try:
            if not self._run(_SWITCH, [self._keys.journal], [expected, *fields]):
                return None
            self._replicate()
        except Unavailable as error:
            raise Unavailable(f"{error} The model may be the old one or the new.") from None
        return state

    def remove(self, state: ModelState) -> None:
        """Remove an empty model's state, unless something has been learned since."""
        self._run(_SWITCH, [self._keys.journal], [state.stamp])

    def sweep(self) -> None:
        """Delete the hashes of every generation but the one in use."""
        hashes = hash_generations(self._client, self._keys)
        for some in batched(hashes, KEYS_AT_A_TIME, strict=False):
            self._run(_SWEEP, some)

    def release(self) -> None:
        if self._wire.send([pack("GET", self._keys.replacer)]) == [self._name]:
            self._wire.send([pack("DEL", self._keys.replacer)])

    def _replicate(self) -> None:
        if self._config.wait_replicas:
            self._wire.replicate(self._keys.replicated, self._config.wait_replicas)

    def _run(self, script: Script, keys: Sequence[Any] = (), arguments: Sequence[Any] = ()) -> int:
        keys = [self._keys.replacer, self._keys.model, *keys]
        arguments = [self._name, _CLAIM_MILLISECONDS, *arguments]
        command = pack("EVAL", script.source, len(keys), *keys, *arguments)
        (result,) = retry(lambda: self._wire.send([command]), 0)
        if result is None:
            raise self._overtaken()
        return int(result)

    def _overtaken(self) -> StreamnbError:
        return StreamnbError(
            f"Another import or delete of model {self._config.model!r} took over, or this one "
            "stalled for minutes. It was given up."
        )

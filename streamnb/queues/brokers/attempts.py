"""Count the attempts on a message in Redis, since Kafka and classic queues keep no count."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from streamnb.connection import Script, connect, translated_errors
from streamnb.values.config import Config

_RECORD = Script(Path(__file__).with_name("attempts.lua"))
_KEEP_SECONDS = 7 * 24 * 3600


class Attempts:
    """An attempt is recorded before the work and wiped after it, so only a death leaves a trace."""

    def __init__(self, config: Config) -> None:
        self._key = f"streamnb:{{{config.model}:0}}:attempts"
        self._client = connect(config, self._key)

    def read(self, identities: list[str]) -> list[int]:
        with translated_errors(self._client):
            counts: Any = self._client.hmget(self._key, identities)
        return [int(count or 0) for count in counts]

    def write(self, counts: Mapping[str, int]) -> None:
        if counts:
            _RECORD(self._client, [self._key], [_KEEP_SECONDS, *chain(*counts.items())])

    def close(self) -> None:
        self._client.close()

"""Lua scripts, kept in files."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import redis
from redis.exceptions import NoScriptError

from streamnb.connection.errors import translated_errors


class Script:
    """A Lua file, run by its digest.

    Redis has no `require`, so `libraries` are pasted in after the file's `#!lua` line.
    """

    def __init__(self, path: Path, *libraries: Path) -> None:
        source = path.read_bytes()
        start = source.index(b"\n") + 1 if source.startswith(b"#!") else 0
        shared = b"".join(library.read_bytes() for library in libraries)
        self.source = source[:start] + shared + source[start:]
        self.digest = hashlib.sha1(self.source, usedforsecurity=False).hexdigest()

    def __call__(
        self, client: redis.Redis, keys: Sequence[str | bytes], args: Sequence[Any] = ()
    ) -> Any:
        """Run the script once and return its reply. Errors are already translated."""
        with translated_errors(client):
            try:
                return client.evalsha(self.digest, len(keys), *keys, *args)
            except NoScriptError:
                # Nothing ran. EVAL also fills the cache, on whichever node holds the keys.
                return client.eval(self.source.decode(), len(keys), *keys, *args)

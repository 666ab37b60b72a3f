"""A change as Redis commands.

The client knows the new values, so a few bulk HSETs do the work of an HINCRBY for every word.
"""

from collections.abc import Iterator, Mapping
from itertools import chain, pairwise
from typing import Any

import numpy as np

from streamnb.store.cells import Cells
from streamnb.store.commands import pack, pack_hash_command, pack_words
from streamnb.store.head import Head
from streamnb.store.keys import Keys


def head_commands(keys: Keys, before: Head | None, after: Head) -> Iterator[bytes]:
    old = before.to_fields() if before else {}
    changed = {name: value for name, value in after.to_fields().items() if old.get(name) != value}
    return hash_commands(keys.model, changed)


def cell_commands(keys: Keys, head: Head, cells: Cells) -> Iterator[bytes]:
    changes = np.flatnonzero(cells.columns[1:] != cells.columns[:-1]) + 1
    starts = [0, *changes.tolist(), len(cells.rows)] if len(cells.rows) else []
    for start, stop in pairwise(starts):
        column = int(cells.columns[start])
        key = keys.column(head, column)
        rows, values = cells.rows[start:stop], cells.values[start:stop]
        if not values.all():
            gone = rows[values == 0]
            yield pack_hash_command("HDEL", key, len(gone), pack_words(cells.words, gone))
            rows, values = rows[values != 0], values[values != 0]
        if len(rows):
            packed = pack_words(cells.words, rows, values)
            yield pack_hash_command("HSET", key, 2 * len(rows), packed)


def hash_commands(key: str, fields: Mapping[Any, Any]) -> Iterator[bytes]:
    """Set some fields, and delete those whose value is None."""
    if kept := [pair for pair in fields.items() if pair[1] is not None]:
        yield pack("HSET", key, *chain.from_iterable(kept))
    if len(kept) < len(fields):
        yield pack("HDEL", key, *(field for field, value in fields.items() if value is None))

"""A change as Redis commands.

The client knows the new values, so a few bulk HSETs do the work of an HINCRBY for every word.
Each stays within what managed services allow, and the caller's transaction makes them one.
"""

from collections.abc import Iterator, Mapping
from itertools import chain, pairwise
from typing import Any

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.arrays.strings import Strings
from streamnb.connection.limits import spans
from streamnb.store.commands import pack, pack_hash_command, pack_words, spell_numbers
from streamnb.store.keys import CORRECTIONS, VECTOR_SUMS, Keys
from streamnb.store.state import ModelState
from streamnb.store.updates import WordUpdates


def state_commands(keys: Keys, before: ModelState | None, after: ModelState) -> Iterator[bytes]:
    old, new = before.to_fields() if before else {}, after.to_fields()
    changed: dict[str, bytes | int | None] = dict.fromkeys(old.keys() - new.keys())
    if before and before.is_outdated:
        old = {}
    changed |= {name: value for name, value in new.items() if old.get(name) != value}
    return hash_commands(keys.model, changed)


def update_commands(keys: Keys, state: ModelState, updates: WordUpdates) -> Iterator[bytes]:
    if len(updates.corrected):
        key = keys.counter(state, CORRECTIONS)
        yield from _word_commands(key, updates.words, updates.corrected, updates.corrections)
    if updates.vector_sums:
        yield from hash_commands(keys.hash(state, VECTOR_SUMS), updates.vector_sums)
    cells = updates.plain_cells()
    cells = cells[updates.counters[cells].argsort(kind="stable")]
    counters, rows = updates.counters[cells], updates.rows[cells]
    values = spell_numbers(updates.values[cells])
    changes = np.flatnonzero(counters[1:] != counters[:-1]) + 1
    for start, stop in pairwise([0, *changes.tolist(), len(cells)] if len(cells) else []):
        key = keys.counter(state, int(counters[start]))
        their = Strings(values.data, values.bounds[start : stop + 1])
        yield from _word_commands(key, updates.words, rows[start:stop], their)


def _word_commands(key: str, words: Strings, rows: Array, values: Strings) -> Iterator[bytes]:
    """Set some words' values, and delete the words whose value is empty."""
    lengths = values.lengths()
    if np.count_nonzero(lengths) < len(rows):
        is_gone = lengths == 0
        gone = rows[is_gone]
        for span in spans(len(gone)):
            yield pack_hash_command("HDEL", key, len(gone[span]), pack_words(words, gone[span]))
        rows, values = rows[~is_gone], values.take(np.flatnonzero(~is_gone))
    for span in spans(len(rows), 2):
        some, their = rows[span], Strings(values.data, values.bounds[span.start : span.stop + 1])
        yield pack_hash_command("HSET", key, 2 * len(some), pack_words(words, some, their))


def repack_commands(keys: Keys, state: ModelState, name: str) -> list[bytes]:
    """Redis shrinks a hash's index only once it is nine tenths empty, but a copy's fits at once."""
    key = keys.hash(state, name)
    return [pack("COPY", key, keys.spare, "REPLACE"), pack("RENAME", keys.spare, key)]


def hash_commands(key: str, fields: Mapping[Any, Any]) -> Iterator[bytes]:
    """Set some fields, and delete those whose value is None."""
    if gone := [field for field, value in fields.items() if value is None]:
        yield from (pack("HDEL", key, *gone[span]) for span in spans(len(gone)))
        fields = {field: value for field, value in fields.items() if value is not None}
    pairs = list(fields.items())
    for span in spans(len(pairs), 2):
        yield pack("HSET", key, *chain.from_iterable(pairs[span]))

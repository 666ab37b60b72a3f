"""The stream of recent commits, which readers replay to stay current.

An entry's id is the number of bytes that the journal has held up to its end. So one MINID caps
the journal in bytes.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.jit import Array
from streamnb.store.commands import pack
from streamnb.store.interface import Change
from streamnb.store.keys import VECTOR_SUMS, Keys, counter_hash
from streamnb.store.packing import compress, decompress
from streamnb.store.state import ModelState
from streamnb.store.table import WordTable
from streamnb.store.updates import WordUpdates
from streamnb.store.usage import journal_bytes
from streamnb.store.wire import as_dict

_ENTRY_OVERHEAD = 150


def encode(change: Change, new_columns: Array | None) -> list[bytes]:
    """Return an entry: the updates, and for an export in progress, which other fields changed.

    If classes were dropped afterwards, it also has the labels before that, and their new columns.
    """
    words, rows, counters, values, *_, vector_sums = change.updates
    arrays = (
        words.lengths().astype("<u2"),
        np.diff(rows, prepend=np.int32(0)).astype("<i4", copy=False),  # Small steps compress well.
        counters.astype("<i2", copy=False),
        values.astype("<i8", copy=False),
    )
    touched = {name: list(fields) for name, fields in change.hashes.items()}
    dropped = [] if new_columns is None else [(change.state.labels, new_columns.tolist())]
    cells = [words.joined(), *(array.data for array in arrays), *vector_sums.items()]
    return compress([cells, touched, *dropped])


def size(entry: list[bytes]) -> int:
    return sum(map(len, entry)) + _ENTRY_OVERHEAD


def append_command(keys: Keys, before: ModelState, after: ModelState, entry: list[bytes]) -> bytes:
    end = after.journal_end
    fields: list[str | bytes] = ["parent", before.stamp, "stamp", after.stamp]
    for name, value in zip(("cells", "touched", "dropped"), entry, strict=False):
        fields += name, value
    return pack(
        "XADD", keys.journal, "MINID", max(end - journal_bytes(after), 0), f"{end}-0", *fields
    )


def probe_command(keys: Keys) -> bytes:
    """Return the command whose reply `is_current` takes."""
    return pack("HMGET", keys.model, "format", "books")


def read_commands(keys: Keys, since: ModelState | None) -> list[bytes]:
    """Return commands that read the state, then the entries after an earlier state.

    They are no transaction, because Redis refuses even a read-only one when it is full.
    """
    entries = (since.journal_end + 1, "+") if since else ("-", "0-1")
    return [pack("HGETALL", keys.model), pack("XRANGE", keys.journal, *entries)]


def replay(
    table: WordTable, since: ModelState, entries: list[Any], latest: ModelState | None
) -> bool:
    """Bring a table from one state to the latest, or do nothing and return False."""
    if latest is None or (commits := between(since, entries, latest)) is None:
        return False
    for commit in commits:
        dropped = _dropped(commit)
        table.apply(_decode(commit[b"cells"]), np.array(dropped[1]) if dropped else None)
    return True


def between(
    since: ModelState, entries: list[Any], latest: ModelState
) -> list[dict[bytes, bytes]] | None:
    """Return the commits that lead from one state to the latest.

    None means that the journal was trimmed, the model was replaced, or Redis went back in time.
    """
    end = latest.journal_end
    commits = [as_dict(fields) for entry_id, fields in entries if int(entry_id[:-2]) <= end]
    stamp = since.stamp.encode()
    for commit in commits:
        if commit[b"parent"] != stamp:
            return None
        stamp = commit[b"stamp"]
    return commits if latest.stamp.encode() == stamp else None


def changed_fields(
    commits: list[dict[bytes, bytes]], latest: ModelState
) -> Iterator[tuple[str, list[bytes]]]:
    """Yield the names of hashes, each with fields that the commits may have changed."""
    labels = latest.labels
    for commit in reversed(commits):
        if dropped := _dropped(commit):
            labels = dropped[0]
        updates = _decode(commit[b"cells"])
        words = updates.words.to_list()
        for counter in np.unique(updates.counters).tolist():
            rows = updates.rows[updates.counters == counter].tolist()
            yield counter_hash(labels, counter), [words[row] for row in rows]
        if updates.vector_sums:
            yield VECTOR_SUMS, [b"%d" % each for each in updates.vector_sums]
        for name, fields in decompress([commit[b"touched"]])[0].items():
            yield name, [each if isinstance(each, bytes) else str(each).encode() for each in fields]


def _dropped(commit: dict[bytes, bytes]) -> tuple[tuple[str, ...], list[int]] | None:
    return decompress([commit[b"dropped"]])[0] if b"dropped" in commit else None


def _decode(encoded: bytes) -> WordUpdates:
    words, lengths, steps, counters, values, *vector_sums = decompress([encoded])[0]
    return WordUpdates(
        strings.from_parts([words], np.frombuffer(lengths, "<u2")),
        np.frombuffer(steps, "<i4").cumsum(),
        np.frombuffer(counters, "<i2"),
        np.frombuffer(values, "<i8"),
        vector_sums=dict(vector_sums),
    )

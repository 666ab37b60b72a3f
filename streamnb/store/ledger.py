"""What the model remembers of each document: a small record, and for a while its features."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import msgpack
import msgspec
import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.bags import Bags, Features, Words
from streamnb.store.packing import compress, decompress

Slot = tuple[str, int]
"""Where a document's features are retained: its first label, and a serial number."""

Numbers = dict[str, float] | None


class Record(msgspec.Struct, frozen=True):
    """The lesson that stands for one document.

    Attributes:
        labels: What it is learned as. None makes this a tombstone, which stops an earlier
            lesson that arrives late from bringing the document back.
        digest: Of its content, to notice an id that is used for two documents.
        serial: With its first label, its Slot.
        scope: Whose lesson it is; empty for the shared model.
    """

    labels: tuple[str, ...] | None
    automatic: bool
    submitted: int
    source: str
    digest: str | None = None
    serial: int = 0
    scope: str = ""

    @property
    def slot(self) -> Slot:
        return self.labels[0] if self.labels else "", self.serial


def encode_record(record: Record) -> bytes:
    encoded: bytes = msgpack.packb(msgspec.structs.astuple(record), unicode_errors="replace")
    return encoded


def decode_record(encoded: bytes) -> Record:
    return Record(*msgpack.unpackb(encoded, use_list=False))


class Retained(NamedTuple):
    """Some documents' features, and for each its labels' columns and its numbers."""

    features: Features
    columns: list[list[int]]
    numbers: list[Numbers]


def encode_retained(
    words: Words, bags: Bags, columns: list[list[int]], numbers: list[Numbers]
) -> list[bytes]:
    """Return the retained form of a batch's first documents, one for each list of columns."""
    bounds = bags.bounds[: len(columns) + 1]
    size = bounds[-1]
    text = words.text(bags.rows[:size])
    data, lengths = text.joined(), text.lengths().astype("<u2").tobytes()
    # Counts that are all one, as under presence, are left out.
    counts = bags.counts[:size]
    repeats = counts.astype("<i8").tobytes() if (counts != 1).any() else b""
    entries, spans = pairwise(bounds.tolist()), pairwise(text.bounds[bounds].tolist())
    return compress(
        [
            (data[start:end], lengths[2 * first : 2 * stop], repeats[8 * first : 8 * stop], *rest)
            for (first, stop), (start, end), *rest in zip(
                entries, spans, columns, numbers, strict=True
            )
        ]
    )


def decode_retained(encoded: Sequence[bytes]) -> Retained:
    documents = decompress(encoded)
    data, lengths, repeats, columns, numbers = ([each[n] for each in documents] for n in range(5))
    sizes = [len(each) // 2 for each in lengths]
    one = (1).to_bytes(8, "little")
    weights = bytearray().join(
        each or one * size for each, size in zip(repeats, sizes, strict=True)
    )
    features = Features(
        strings.from_parts(data, np.frombuffer(b"".join(lengths), "<u2")),
        np.frombuffer(weights, "<i8"),
        strings.bounds_of(np.array(sizes, np.int64)),
    )
    return Retained(features, columns, numbers)

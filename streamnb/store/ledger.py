"""What the model remembers of each document: a small record, and for a while its features."""

from collections.abc import Sequence
from itertools import pairwise

import msgpack
import msgspec
import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.bags import Bags, Features, Words
from streamnb.store.packing import compress, decompress

Slot = tuple[str, int]
"""Where a document's features are retained: its first label, and a serial number."""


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


def encode_features(words: Words, bags: Bags, documents: int) -> list[bytes]:
    """Return the retained form of each of a batch's first documents."""
    bounds = bags.bounds[: documents + 1]
    size = bounds[-1]
    text = words.text(bags.rows[:size])
    data, lengths = text.joined(), text.lengths().astype("<u2").tobytes()
    # Counts that are all one, as under presence, are left out.
    counts = bags.counts[:size]
    repeats = counts.astype("<i4").tobytes() if (counts != 1).any() else b""
    spans = zip(pairwise(bounds.tolist()), pairwise(text.bounds[bounds].tolist()), strict=True)
    return compress(
        [
            (data[start:end], lengths[2 * first : 2 * stop], repeats[4 * first : 4 * stop])
            for (first, stop), (start, end) in spans
        ]
    )


def decode_features(retained: Sequence[bytes]) -> Features:
    documents = decompress(retained)
    sizes = [len(lengths) // 2 for _, lengths, _ in documents]
    lengths = np.frombuffer(b"".join(lengths for _, lengths, _ in documents), "<u2")
    one = (1).to_bytes(4, "little")
    repeats = [document[2] or one * size for document, size in zip(documents, sizes, strict=True)]
    return Features(
        strings.from_parts([data for data, _, _ in documents], lengths),
        np.frombuffer(bytearray().join(repeats), "<i4"),
        strings.bounds_of(np.array(sizes, np.int64)),
    )

"""What the model remembers of each document: a small record, and for a while its features."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import heapify_max, heappop_max, heappush_max
from itertools import pairwise
from typing import NamedTuple

import msgpack
import msgspec
import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.bags import Bags, Features, Words
from streamnb.store.interface import Field, Transaction
from streamnb.store.keys import LEDGER, retained_name
from streamnb.store.packing import compress, decompress
from streamnb.store.state import ModelState, Window
from streamnb.values.lesson import Taught, is_move

Slot = tuple[str, int]
"""Where a document's features are retained: its first label, and a serial number."""

Numbers = dict[str, float] | None
Labels = tuple[str, ...] | None
Rank = tuple[bool, int]
"""Whether a person gave a lesson, and when. The higher rank wins."""

NO_SERIAL = NO_TIME = -1


class Earlier(NamedTuple):
    """A lesson that a later one replaced, and that `undo` can bring back.

    Attributes:
        serial: For a user's own lesson, the number of its report.
        is_counted: It was past the undo window by then, so its counts are still there.
    """

    labels: tuple[str, ...]
    automatic: bool
    submitted: int
    source: str
    serial: int
    is_counted: bool


class Record(msgspec.Struct, gc=False):
    """The lesson that stands for one document.

    Attributes:
        labels: What it is learned as. None makes this a tombstone, which stops an earlier
            lesson that arrives late from bringing the document back.
        submitted: When it was first given; NO_TIME if only the document's identity was kept.
        digest: Of its content, or the start of that, to notice an id used for two documents.
        serial: With its first label, its Slot. For a user's own lesson, the number of its report.
        renewed: The rank that a repeat, or the undoing of a later lesson, has given it.
        earlier: The lessons before it, oldest first.
        is_forgettable: It was learned amid a repeat of forgotten documents. See `identities`.
    """

    labels: Labels
    automatic: bool
    submitted: int
    source: str
    digest: str | None = None
    serial: int = NO_SERIAL
    renewed: Rank | None = None
    earlier: tuple[Earlier, ...] = ()
    is_forgettable: bool = False

    @property
    def slot(self) -> Slot:
        return self.labels[0] if self.labels else "", self.serial

    @property
    def taught_as(self) -> Labels:
        """Its labels before any moves that the model made by itself."""
        if not is_move(self.source) or self.labels is None:
            return self.labels
        taught = (each.labels for each in reversed(self.earlier) if not is_move(each.source))
        return next(taught, self.labels)

    @property
    def rank(self) -> Rank:
        return self.renewed or (not self.automatic, self.submitted)


def key_of(identity: str, user: str) -> str:
    """Return the ledger's key for a user's own lesson. The shared model's is the identity."""
    return f"{identity}\0{user}"


def split_key(key: str) -> tuple[str, str]:
    identity, _, user = key.partition("\0")
    return identity, user


def is_retained(windows: Mapping[str, Window], record: Record) -> bool:
    """Whether a document's features are still kept, so that its counts can be taken back."""
    if record.labels is None:
        return False
    label, serial = record.slot
    return label in windows and serial >= windows[label].first


def taught_of(state: ModelState, key: str, record: Record, lessons: int = 1) -> Taught:
    """Describe a record that is no tombstone, for undoing that many of its latest lessons."""
    (identity, user), labels = split_key(key), record.labels or ()
    can_undo = bool(user) or is_retained(state.windows, record)
    restores = record.earlier[-lessons].labels if lessons <= len(record.earlier) else None
    lesson = record.source, user or None, record.submitted, record.automatic
    return Taught(identity, labels, *lesson, can_undo, lessons, restores)


class Windows:
    """A copy of a model's windows, `by_label`, to change through these methods.

    Past the undo window every lesson drops a document, so a heap finds the longest window.
    """

    def __init__(self, windows: Mapping[str, Window]) -> None:
        self.by_label = dict(windows)
        self._heap: list[tuple[int, int, int, str]] = []  # Empty until a drop, and partly stale.
        self._places: dict[str, int] = {}

    def put(self, label: str, window: Window) -> None:
        self.by_label[label] = window
        if self._heap:
            heappush_max(self._heap, self._rank(label))

    def drop_oldest(self) -> Slot:
        """Shorten the longest window, so that a rare class keeps documents to rehearse."""
        if not self._heap:
            self._heap = list(map(self._rank, self.by_label))
            heapify_max(self._heap)
        while self._heap[0] != self._rank(label := self._heap[0][-1]):
            heappop_max(self._heap)
        window = self.by_label[label]
        self.put(label, Window(window.first + 1, window.next, window.holes))
        return label, window.first

    def _rank(self, label: str) -> tuple[int, int, int, str]:
        """Of equal windows, the oldest class's ranks highest."""
        window, place = self.by_label[label], self._places.setdefault(label, len(self._places))
        return window.documents, window.size, -place, label


def without_holes(
    transaction: Transaction, windows: Mapping[str, Window], dropped: Iterable[Slot]
) -> dict[str, Window]:
    """Return the windows, less any holes that were among the slots which `drop_oldest` gave."""
    result = dict(windows)
    doubtful = {slot for slot in dropped if windows[slot[0]].holes}
    for label, _ in doubtful - fetch_retained(transaction, doubtful).keys():
        result[label] = msgspec.structs.replace(
            result[label], holes=max(result[label].holes - 1, 0)
        )
    return result


def fetch_records(transaction: Transaction, keys: Sequence[str]) -> dict[str, Record]:
    found = zip(keys, transaction.fetch({LEDGER: keys})[LEDGER], strict=True)
    return {key: decode_record(record) for key, record in found if record}


def fetch_retained(transaction: Transaction, slots: Iterable[Slot]) -> dict[Slot, bytes]:
    """Return the slots that are not empty."""
    serials: dict[str, list[int]] = {}
    for label, serial in slots:
        serials.setdefault(label, []).append(serial)
    found = transaction.fetch({retained_name(label): each for label, each in serials.items()})
    return {
        (label, serial): value
        for label, each in serials.items()
        for serial, value in zip(each, found[retained_name(label)], strict=True)
        if value
    }


def retained_hashes(slots: Mapping[Slot, bytes | None]) -> dict[str, dict[Field, bytes | None]]:
    """Return what to write to fill some slots and empty others."""
    by_label: dict[str, dict[Field, bytes | None]] = {}
    for (label, serial), value in slots.items():
        by_label.setdefault(label, {})[serial] = value
    return {retained_name(label): fields for label, fields in by_label.items()}


def encode_records(records: Mapping[str, Record]) -> dict[Field, bytes | None]:
    pack = msgpack.Packer(unicode_errors="replace").pack
    return {key: pack(msgspec.structs.astuple(record)) for key, record in records.items()}


def decode_record(encoded: bytes) -> Record:
    record = Record(*msgpack.unpackb(encoded, use_list=False))
    if record.earlier:
        record.earlier = tuple(map(Earlier._make, record.earlier))
    return record


class Retained(NamedTuple):
    """Some documents' features, and for each its classes' ids, its numbers and its vector."""

    features: Features
    class_ids: list[list[int]]
    numbers: list[Numbers]
    vectors: list[bytes]


def encode_retained(
    words: Words,
    bags: Bags,
    class_ids: list[list[int]],
    numbers: list[Numbers],
    vectors: Sequence[bytes] = (),
) -> list[bytes]:
    """Return the retained form of a batch's first documents, one for each list of ids."""
    bounds = bags.bounds[: len(class_ids) + 1]
    size = bounds[-1]
    text = words.text(bags.rows[:size])
    data, lengths = text.joined(), text.lengths().astype("<u2").tobytes()
    # Counts that are all one, as under presence, are left out.
    counts = bags.counts[:size]
    repeats = counts.astype("<i8").tobytes() if (counts != 1).any() else b""
    entries, spans = pairwise(bounds.tolist()), pairwise(text.bounds[bounds].tolist())
    documents = zip(entries, spans, class_ids, numbers, strict=True)
    values: Iterable[tuple[object, ...]] = (
        (data[start:end], lengths[2 * first : 2 * stop], repeats[8 * first : 8 * stop], own, extra)
        for (first, stop), (start, end), own, extra in documents
    )
    if vectors:
        values = ((*value, vector) for value, vector in zip(values, vectors, strict=True))
    return compress(values)


def with_class_ids(encoded: Sequence[bytes], class_ids: Sequence[list[int]]) -> list[bytes]:
    """Return retained documents with other classes."""
    documents = zip(decompress(encoded), class_ids, strict=True)
    return compress((*each[:3], own, *each[4:]) for each, own in documents)


def retained_numbers(encoded: bytes) -> Numbers:
    numbers: Numbers = decompress([encoded])[0][4]
    return numbers


def decode_retained(encoded: Sequence[bytes]) -> Retained:
    documents = decompress(encoded)
    data, lengths, repeats, class_ids, numbers = ([each[n] for each in documents] for n in range(5))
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
    return Retained(features, class_ids, numbers, [each[5] for each in documents if len(each) > 5])

"""Documents as bags of words. A "word" here is any feature."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.jit import Array, kernel
from streamnb.arrays.machine import LOOK_AHEAD, either, prefetch, unsigned
from streamnb.arrays.strings import Strings

BATCH_BYTES = 1024 * 1024
"""With more documents at a time, their features no longer fit the processor's caches."""

# Every batch frees tens of megabytes, which glibc would hand back to the system and then take
# again, page by page. Once it has seen a block this large freed, it keeps up to twice as much.
np.empty(24 * 1024 * 1024, np.uint8)


class Features(NamedTuple):
    """Each document's features as they were read, repeats and all.

    Document d has the features from bounds[d] to bounds[d + 1]; each counts `weights` times.
    """

    names: Strings
    weights: Array
    bounds: Array

    def only(self, kept: Array) -> Features:
        """Return just the features that are marked."""
        names = self.names.take(np.flatnonzero(kept))
        return Features(names, self.weights[kept], strings.bounds_of(kept)[self.bounds])


class Words(NamedTuple):
    """A batch's distinct words: their hashes, and where to find their text if it is needed."""

    hashes: Array
    source: Strings
    places: Array

    def text(self, rows: Array | None = None) -> Strings:
        return self.source.take(self.places if rows is None else self.places.take(rows))

    def only(self, rows: Array) -> Words:
        return Words(self.hashes[rows], self.source, self.places[rows])


class Bags(NamedTuple):
    """A sparse matrix of documents by the batch's distinct words.

    Document d has the entries from bounds[d] to bounds[d + 1]. Each is a word's row and its count.
    """

    bounds: Array
    rows: Array
    counts: Array

    def only(self, kept_rows: Array) -> Bags:
        """Return the bags with just the words that are marked."""
        kept = kept_rows[self.rows]
        return Bags(strings.bounds_of(kept)[self.bounds], self.rows[kept], self.counts[kept])

    def within(self, start: int, stop: int) -> Bags:
        """Return the bags with just a range of the words, numbered from its start."""
        kept = (start <= self.rows) & (self.rows < stop)
        return Bags(
            strings.bounds_of(kept)[self.bounds], self.rows[kept] - start, self.counts[kept]
        )

    def take(self, documents: Array) -> Bags:
        """Return the bags of some documents, which may repeat."""
        starts = self.bounds[documents]
        sizes = self.bounds[documents + 1] - starts
        bounds = strings.bounds_of(sizes)
        entries = np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], sizes)
        return Bags(bounds, self.rows[entries], self.counts[entries])


def collect(features: Features, presence: bool) -> tuple[Words, Bags]:
    """Number the distinct words in order of appearance, and merge each document's repeats."""
    hashes = features.names.hashes()
    size = len(hashes)
    bags = Bags(
        np.zeros(len(features.bounds), np.int64), np.empty(size, np.int32), np.empty(size, np.int64)
    )
    slots = np.zeros(1 << (size + size // 2).bit_length(), np.int32)
    places, entries = np.empty(size, np.int32), np.empty(size, np.int32)
    distinct = _collect(hashes, features.weights, features.bounds, slots, places, entries, bags)
    used = bags.bounds[-1]
    bags = Bags(bags.bounds, bags.rows[:used], bags.counts[:used])
    if presence:
        bags.counts.fill(1)
    return Words(hashes[:distinct], features.names, places[:distinct]), bags


def merge(parts: Sequence[tuple[Strings, Bags]]) -> tuple[Words, Bags]:
    """Join batches that were collected apart, each given with the text of its words."""
    names = strings.concatenate([text for text, _ in parts])
    each_alone = Features(names, np.ones(names.size, np.int64), np.arange(names.size + 1))
    words, renumbered = collect(each_alone, presence=False)
    firsts = accumulate((text.size for text, _ in parts), initial=0)
    rows = [
        renumbered.rows[first:].take(bags.rows)
        for first, (_, bags) in zip(firsts, parts, strict=False)
    ]
    sizes = np.concatenate([np.diff(bags.bounds) for _, bags in parts])
    counts = np.concatenate([bags.counts for _, bags in parts])
    return words, Bags(strings.bounds_of(sizes), np.concatenate(rows), counts)


def distinct_words(names: Strings) -> Words:
    as_one_document = Features(names, np.ones(names.size, np.int64), np.array([0, names.size]))
    return collect(as_one_document, presence=True)[0]


@kernel
def _collect(
    hashes: Array,
    weights: Array,
    bounds: Array,
    slots: Array,
    places: Array,
    entries: Array,
    bags: Bags,
) -> int:
    """Fill `bags`, move the distinct hashes to the front of `hashes`, and return their number.

    `slots` is a hash table of row + 1. `entries` holds each row's latest entry in `bags`.
    """
    # Whether a word is new, or a repeat, cannot be predicted. So nothing branches on either.
    mask = len(slots) - 1
    distinct = used = 0
    last = unsigned(len(hashes) - 1)
    for document in range(len(bounds) - 1):
        first = used
        for place in range(unsigned(bounds[document]), unsigned(bounds[document + 1])):
            prefetch(slots, np.int64(hashes[min(place + unsigned(LOOK_AHEAD), last)]) & mask)
            wanted = hashes[place]
            slot = np.int64(wanted) & mask
            hashes[unsigned(distinct)], entries[unsigned(distinct)] = wanted, -1
            while True:
                held = slots[unsigned(slot)]
                row = unsigned(either(held, held - 1, distinct))
                if hashes[row] == wanted:
                    break
                slot = (slot + 1) & mask
            distinct += held == 0
            slots[unsigned(slot)], places[row] = row + unsigned(1), place
            is_repeat = entries[row] >= first
            entry = unsigned(either(is_repeat, entries[row], used))
            bags.counts[unsigned(used)] = 0
            bags.counts[entry] += weights[place]
            entries[row], bags.rows[entry] = entry, row
            used += not is_repeat
        bags.bounds[document + 1] = used
    return distinct

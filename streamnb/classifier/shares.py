"""How a personal correction is shared among a document's words.

It sits mostly on rare words, so that a report moves mail like it and little else.
"""

import math
from typing import NamedTuple

import numpy as np

from streamnb.arrays.bags import Words
from streamnb.arrays.jit import Array, inlined, kernel_of_fixed_types
from streamnb.arrays.machine import find
from streamnb.arrays.segments import BEYOND
from streamnb.arrays.strings import SEEDS, Strings, hash_of
from streamnb.features.names import MATCH_CASE, code, code_at, is_among, search
from streamnb.features.workspace import Workspace
from streamnb.store.keys import CORRECTIONS
from streamnb.store.table import Cells, cell_at, cells_of, prefetch_word

UNIT = 10_000
# A reported copy has these and a scanned one may not. They are also alike in all of a user's mail.
_ABOUT_DELIVERY = np.array(
    [
        code(prefix, MATCH_CASE)
        for prefix in ("received", "delivered-to", "x-original-to", "return-path", "to", "order")
    ]
)
_COLON = ord(":")


class Shares(NamedTuple):
    """A document's distinct words, and how much each carries. Those `values` make a unit vector."""

    words: Words
    values: Array

    def add_to(self, scores: Array, corrections: Cells) -> None:
        """Add a user's corrections to the document's scores. Their counters are columns."""
        _add(self.words.hashes, self.values, corrections, scores)


def shares_of(work: Workspace, document: int, table: Cells, documents: int, stops: Array) -> Shares:
    """Return those of a written document, in a model of so many `documents`."""
    buffer, (first, last) = work.buffer, work.first_segments[document : document + 2].tolist()
    most = int(buffer.segment_bounds[last] - buffer.segment_bounds[first])
    hashes, places, values = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)
    seen = np.zeros(2 << most.bit_length(), np.int64)
    size = _list_words(work, first, last, table, stops, SEEDS, seen, hashes, places)
    words = Words(hashes[:size], Strings(buffer.data, buffer.bounds), places[:size])
    _share_out(words.hashes, table, documents, values)
    return Shares(words, values[:size])


@kernel_of_fixed_types
def _list_words(
    work: Workspace,
    first: int,
    last: int,
    table: Cells,
    stops: Array,
    seeds: Array,
    seen: Array,
    hashes: Array,
    places: Array,
) -> int:
    """List the words of some segments that may carry a share. Return how many there are."""
    buffer, size = work.buffer, 0
    for segment in range(first, last):
        if buffer.segment_kinds[segment] == BEYOND:
            continue
        for place in range(buffer.segment_bounds[segment], buffer.segment_bounds[segment + 1]):
            start, end = buffer.bounds[place], buffer.bounds[place + 1]
            word = int(np.int64(hash_of(buffer.data, start, end, seeds)))
            if _is_new(seen, word) and not (
                _is_about_delivery(buffer.data, start, end)
                or (len(stops) and search(stops, word) >= 0)
            ):
                prefetch_word(table, word)
                hashes[size], places[size], size = word, place, size + 1
    return size


@inlined
def _is_new(seen: Array, word: int) -> bool:
    """Put a word in a hash table, and return whether it was not yet there."""
    slot = word & len(seen) - 1
    while seen[slot] and seen[slot] != word:
        slot = slot + 1 & len(seen) - 1
    held, seen[slot] = seen[slot], word
    return not held


@inlined
def _is_about_delivery(data: Array, start: int, end: int) -> bool:
    colon = find(data, start, end, _COLON)
    return colon < end and is_among(code_at(data, start, colon, MATCH_CASE), _ABOUT_DELIVERY)


@kernel_of_fixed_types
def _share_out(hashes: Array, table: Cells, documents: int, values: Array) -> None:
    squares = 0.0
    for word in range(len(hashes)):
        total, (start, stop) = 0, cells_of(table, hashes[word])
        for at in range(start, stop):
            counter, value = cell_at(table, at)
            total += value * (counter < CORRECTIONS)
        values[word] = total
    for word in range(len(hashes)):
        values[word] = math.log((documents + 2) / (values[word] + 1)) ** 2
        squares += values[word] ** 2
    for word in range(len(hashes)):
        values[word] /= max(math.sqrt(squares), 1e-9)


@kernel_of_fixed_types
def _add(hashes: Array, values: Array, corrections: Cells, scores: Array) -> None:
    for word in range(len(hashes)):
        start, stop = cells_of(corrections, hashes[word])
        for at in range(start, stop):
            column, correction = cell_at(corrections, at)
            scores[column] += values[word] * correction / UNIT

"""Per-word counters in this process's memory, looked up by the word's hash.

An open-addressing table points into a pool of cells. A word has cells only for the counters in
which it has a value, so many classes cost little.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array, inlined, kernel
from streamnb.arrays.machine import LOOK_AHEAD, either, prefetch, unsigned
from streamnb.arrays.records import Record
from streamnb.store.commands import parse_numbers
from streamnb.store.corrections import unpack_corrections
from streamnb.store.keys import CORRECTIONS, COUNTERS_PER_KIND, COUNTS, SELECTED, TOTALS
from streamnb.store.packing import compress, decompress
from streamnb.store.state import ModelState
from streamnb.store.updates import WordUpdates
from streamnb.store.vector_sums import sums_by_column

# A slot is two integers: the hash, then start << 16 | length of the word's cells in the pool.
# A cell is value << 16 | counter.
_LOW = 0xFFFF
_WORDS, _CELLS = 0, 1
_SAME_COUNTERS = np.arange(TOTALS + 1)
_CELLS_PER_LINE = 8  # Of the processor's cache.


class Cells(Record):
    """A table, for other kernels to read through `cells_of`."""

    slots: Array
    pool: Array


class WordTable:
    def __init__(self, expected_words: int = 0) -> None:
        self._allocate(expected_words, 3 * expected_words + min(3 * expected_words, 10_000))
        self.vector_sums: dict[int, bytes | None] = {}

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self._pool.nbytes

    def apply(self, updates: WordUpdates, new_columns: Array | None = None) -> None:
        """Take a commit. If that dropped classes, each moves to a new column, or with -1 goes."""
        self.put(updates.words.hashes()[updates.rows], updates.counters, updates.values)
        self.vector_sums.update(updates.vector_sums)
        if new_columns is not None:
            counters = _SAME_COUNTERS.copy()
            for kind in (COUNTS, CORRECTIONS):
                counters[kind:][: len(new_columns)] = np.where(
                    new_columns < 0, -1, kind + new_columns
                )
            _compact(self._slots, self._pool, counters)

    def put(self, hashes: Array, counters: Array | int, values: Array) -> None:
        """Set a value for each hash, in a counter each or all in one."""
        self._put_cells(hashes, values << 16 | counters)

    def load(
        self, state: ModelState, hashes: Array, counter: int, replies: Sequence[bytes | None]
    ) -> None:
        """Take some words' values from one of Redis's hashes."""
        if counter == CORRECTIONS:
            owners, cells = unpack_corrections(replies, state.class_ids)
            self._put_cells(hashes[owners], cells)
        else:
            self.put(hashes, counter, parse_numbers(replies))

    def counts(self, state: ModelState, hashes: Array) -> Counts:
        """Return the counters of some words, with the state's."""
        by_kind = np.zeros((2, len(hashes), len(state.class_documents)), np.int64)
        totals, selected = np.zeros(len(hashes), np.int64), np.zeros(len(hashes), np.bool_)
        _gather(self._slots, self._pool, hashes.view(np.int64), by_kind, totals, selected)
        sizes = self.sizes(state, len(state.class_documents))
        return Counts(by_kind[0], by_kind[1], totals, selected, *sizes)

    def sizes(self, state: ModelState, classes: int) -> tuple[Array, Array, Array, Array, Array]:
        """Return the fields of `Counts` that are not by word, with zeros for any new classes."""
        new = (0,) * (classes - len(state.class_documents))
        return (
            np.array(state.class_documents + new, np.int64),
            np.array(state.class_tokens + new, np.int64),
            np.array((state.documents, state.vocabulary, state.tokens), np.int64),
            unpacked_histogram(state.histogram),
            sums_by_column(self.vector_sums, state.class_ids),
        )

    def unseen(self, state: ModelState, words: Words) -> Words:
        """Use the table as a set: add some words, and return those that were not in it."""
        words = words.only(self.counts(state, words.hashes).totals == 0)
        self.put(words.hashes, TOTALS, np.ones(len(words.hashes), np.int64))
        return words

    def trim(self) -> None:
        """Give back all room to grow."""
        self._move_to(*_compact(self._slots, self._pool, _SAME_COUNTERS))

    def _put_cells(self, hashes: Array, cells: Array) -> None:
        hashes = hashes.view(np.int64)
        while (done := _put(self._slots, self._pool, self._used, hashes, cells)) < len(hashes):
            hashes, cells = hashes[done:], cells[done:]
            self._rebuild(len(cells))

    def _allocate(self, words: int, cells: int) -> None:
        # An emptier table is faster. But tiny ones may come by the thousand.
        spare = words // 8 + min(2 * words, 500_000) if words > 10_000 else 0
        self._slots = np.zeros(2 * (words + 3 * words // 8 + spare + 8), np.int64)
        self._pool = np.empty(cells, np.int64)
        self._used = np.zeros(2, np.int64)
        self.cells = Cells(self._slots, self._pool)

    def _rebuild(self, coming: int) -> None:
        """Make room for the cells to come, and drop all that has gone back to zero."""
        words, cells = _compact(self._slots, self._pool, _SAME_COUNTERS)
        # Many cells may belong to one word, so a large guess could be far too large.
        words, cells = words + min(coming, 100_000), cells + coming
        self._move_to(words + words // 8, cells + cells // 2 + min(cells, 2_000_000))

    def _move_to(self, words: int, cells: int) -> None:
        slots, pool = self._slots, self._pool
        self._allocate(words, cells)
        _move(slots, pool, self._slots, self._pool, self._used)


type Gather[T] = Callable[[WordTable, ModelState, Array], T]
"""Copies some words' counters out of a table, as `WordTable.counts` does."""


def packed_histogram(histogram: Array) -> bytes:
    """Return a histogram as a state holds it."""
    return compress([histogram.astype("<i8").tobytes()])[0] if histogram.size else b""


@lru_cache(8)
def unpacked_histogram(packed: bytes) -> Array:
    return np.frombuffer(decompress([packed])[0] if packed else b"", "<i8").reshape(3, -1).copy()


@inlined
def _home(slots: Array, word: int) -> int:
    """Return where in `slots` the search for a hash starts, which is always an even place.

    Scaling 31 bits of the hash, in place of masking them, lets the table have any size.
    """
    return (word >> 8 & 0x7FFFFFFF) * len(slots) >> 32 << 1


@inlined
def _find(slots: Array, word: int) -> int:
    """Return the slot that holds a hash, or the empty one where it belongs."""
    slot = _home(slots, word)
    while slots[slot] != word and slots[slot] != 0:
        slot = slot + 2 if slot + 2 < len(slots) else 0
    return slot


@inlined
def prefetch_word(table: Cells, word: int) -> None:
    prefetch(table.slots, _home(table.slots, word))


@inlined
def cells_of(table: Cells, word: int) -> tuple[int, int]:
    """Return where in the pool a word's cells start and stop, and begin to load them."""
    found = table.slots[_find(table.slots, word) + 1]
    start, stop = found >> 16, (found >> 16) + (found & _LOW)
    prefetch(table.pool, start)
    prefetch(table.pool, (start + stop) >> 1)
    prefetch(table.pool, max(stop - 1, start))
    return start, stop


@inlined
def cell_at(table: Cells, place: int) -> tuple[int, int]:
    """Return a cell's counter and its value."""
    return table.pool[unsigned(place)] & _LOW, table.pool[unsigned(place)] >> 16


@inlined
def _capacity(length: int) -> int:
    """A word has room for a power of two of cells."""
    capacity = min(length, 1)
    while capacity < length:
        capacity *= 2
    return capacity


@kernel
def _put(slots: Array, pool: Array, used: Array, hashes: Array, cells: Array) -> int:
    """Set cells until the table is full, and return how many were done."""
    last = len(hashes) - 1
    for index in range(len(hashes)):
        prefetch(slots, _home(slots, hashes[min(index + 2 * LOOK_AHEAD, last)]))
        prefetch(pool, slots[_home(slots, hashes[min(index + LOOK_AHEAD, last)]) + 1] >> 16)
        slot, cell = _find(slots, hashes[index]), cells[index]
        start, length = slots[slot + 1] >> 16, slots[slot + 1] & _LOW
        place = 0
        while place < length and (pool[start + place] ^ cell) & _LOW:
            place += 1
        if place < length:
            pool[start + place] = cell
        elif cell >> 16:
            if length == _capacity(length):
                capacity = _capacity(length + 1)
                # Full is three slots in four, and `slots` has two integers for each.
                if used[_CELLS] + capacity > len(pool) or 8 * used[_WORDS] > 3 * len(slots):
                    return index
                if start + length != used[_CELLS]:  # The last word can grow where it is.
                    for place in range(length):
                        pool[used[_CELLS] + place] = pool[start + place]
                    start = used[_CELLS]
                used[_CELLS] = start + capacity
                used[_WORDS] += length == 0
            pool[start + length] = cell
            slots[slot], slots[slot + 1] = hashes[index], start << 16 | length + 1
    return len(hashes)


@kernel
def _gather(
    slots: Array, pool: Array, hashes: Array, by_kind: Array, totals: Array, selected: Array
) -> None:
    """`by_kind` takes the counts, then the corrections."""
    # Two passes, each loading ahead, because nearly every word misses the cache twice.
    # Between them, `totals` holds where each word's cells are.
    last = len(hashes) - 1
    for row in range(len(hashes)):
        prefetch(slots, _home(slots, hashes[min(row + LOOK_AHEAD, last)]))
        totals[row] = slots[_find(slots, hashes[row]) + 1]
    for row in range(len(hashes)):
        ahead = totals[min(row + LOOK_AHEAD, last)]
        for cell in range(0, min(ahead & _LOW, 40) + _CELLS_PER_LINE - 1, _CELLS_PER_LINE):
            prefetch(pool, (ahead >> 16) + cell)
        start, total, stored_total = totals[row] >> 16, 0, 0
        for place in range(unsigned(start), unsigned(start + (totals[row] & _LOW))):
            counter, value = pool[place] & _LOW, pool[place] >> 16
            if counter < SELECTED:  # Which kind comes next cannot be predicted: no branch on it.
                kind, label = divmod(unsigned(counter), unsigned(COUNTERS_PER_KIND))
                if label < by_kind.shape[2]:  # Only damaged data names a class that is not there.
                    by_kind[kind, unsigned(row), label] = value
                total += either(counter < CORRECTIONS, value, 0)
            elif counter == SELECTED:
                selected[row] = value != 0
            else:
                stored_total = value
        totals[row] = stored_total or total


@kernel
def _compact(slots: Array, pool: Array, counters: Array) -> tuple[int, int]:
    """Renumber each word's cells by `counters`, and drop its zeros and those numbered -1.

    Return how many words have cells left, and the capacity that they need.
    """
    words = capacity = 0
    for slot in range(0, len(slots), 2):
        start, length = slots[slot + 1] >> 16, 0
        for place in range(start, start + (slots[slot + 1] & _LOW)):
            value, counter = pool[place] >> 16, counters[pool[place] & _LOW]
            pool[start + length] = value << 16 | counter
            length += value != 0 and counter >= 0
        slots[slot + 1] = start << 16 | length
        words, capacity = words + (length > 0), capacity + _capacity(length)
    return words, capacity


@kernel
def _move(old_slots: Array, old_pool: Array, slots: Array, pool: Array, used: Array) -> None:
    for old in range(0, len(old_slots), 2):
        start, length = old_slots[old + 1] >> 16, old_slots[old + 1] & _LOW
        if length:
            slot = _find(slots, old_slots[old])
            slots[slot], slots[slot + 1] = old_slots[old], used[_CELLS] << 16 | length
            for place in range(length):
                pool[used[_CELLS] + place] = old_pool[start + place]
            used[_WORDS], used[_CELLS] = used[_WORDS] + 1, used[_CELLS] + _capacity(length)

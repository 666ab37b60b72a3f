"""Changes to the per-word counters."""

from typing import NamedTuple

import numpy as np

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array, inlined, kernel
from streamnb.arrays.machine import unsigned
from streamnb.arrays.sparse import Rows, SparseCounts, cell_at, is_changed, places, with_full_rows
from streamnb.arrays.strings import Strings, from_list
from streamnb.store.corrections import pack_corrections
from streamnb.store.keys import CORRECTIONS, COUNTS, SELECTED, TOTALS
from streamnb.store.state import ModelState
from streamnb.store.vector_sums import StoredSums

_NO_SUMS: StoredSums = {}
type _Cells = tuple[Array, Array, Array]
"""The `rows`, `counters` and `values` of updates."""


class WordUpdates(NamedTuple):
    """New values. Cell i belongs to words[rows[i]]; a value of zero deletes.

    The values are absolute, not increments, so applying them twice does no harm.
    `corrections` has the stored form of all of each `corrected` word's. The journal leaves it out.
    `vector_sums` are by class and not by word, but mirrors must follow them just the same.
    """

    words: Strings
    rows: Array
    counters: Array
    values: Array
    corrected: Array = np.empty(0, np.int32)
    corrections: Strings = from_list([])
    vector_sums: StoredSums = _NO_SUMS

    def fields(self) -> int:
        """Return how many fields of Redis's hashes change."""
        return len(self.plain_cells()) + len(self.corrected)

    def plain_cells(self) -> Array:
        """Return the cells that are a field each, which all but the corrections are."""
        return np.flatnonzero((self.counters < CORRECTIONS) | (self.counters >= SELECTED))


NO_UPDATES = WordUpdates(
    from_list([]), np.empty(0, np.int32), np.empty(0, np.int16), np.empty(0, np.int64)
)


def word_updates(state: ModelState, words: Words, before: Counts, after: Counts) -> WordUpdates:
    """Return the updates in which two Counts of the same shape differ."""
    counts = with_full_rows(before)
    counts.words.assign(after.words)
    counts.corrections.assign(after.corrections)
    counts = counts._replace(totals=after.totals, selected=after.selected)
    return sparse_updates(state, words, counts, before.totals, before.selected)


def sparse_updates(
    state: ModelState, words: Words, counts: SparseCounts, totals: Array, selected: Array
) -> WordUpdates:
    """Return the updates for the changed cells. `totals` and `selected` are as they were."""
    most = len(counts.words.cells) + len(counts.corrections.cells) + 2 * len(totals) + 1
    cells = np.empty(most, np.int32), np.empty(most, np.int16), np.empty(most, np.int64)
    changed, corrected = np.empty((2, len(totals) + 1), np.int64)
    old_totals = totals if state.settings.multi_label else counts.totals  # Others store none.
    size, rows, some = _list_changes(counts, old_totals, selected, cells, changed, corrected)
    return WordUpdates(
        words.text(changed[:rows]),
        cells[0][:size],
        cells[1][:size],
        cells[2][:size],
        corrected[:some].astype(np.int32),
        pack_corrections(counts.corrections, changed[corrected[:some]], state.class_ids),
    )


@kernel
def _list_changes(
    counts: SparseCounts,
    totals: Array,
    selected: Array,
    cells: _Cells,
    changed: Array,
    corrected: Array,
) -> tuple[int, int, int]:
    """Fill the last three, and return their lengths. `corrected` has places in `changed`.

    A word's cells stay together, so that a table takes them with one miss of the cache.
    """
    size = words = corrected_words = 0
    for row in range(len(totals)):
        first = size
        size = _list_row(counts.corrections, row, CORRECTIONS, words, cells, size)
        corrected[corrected_words] = words
        corrected_words += size > first
        size = _list_row(counts.words, row, COUNTS, words, cells, size)
        if counts.selected[row] != selected[row]:
            _put(cells, size, words, SELECTED, 1 if counts.selected[row] else 0)
            size += 1
        if counts.totals[row] != totals[row]:
            _put(cells, size, words, TOTALS, counts.totals[row])
            size += 1
        changed[words] = row
        words += size > first
    return size, words, corrected_words


@inlined
def _list_row(rows: Rows, row: int, kind: int, word: int, cells: _Cells, size: int) -> int:
    for place in places(rows, row):
        column, value = cell_at(rows, place)
        _put(cells, size, word, kind + column, value)
        size += is_changed(rows, place)
    return size


@inlined
def _put(cells: _Cells, at: int, word: int, counter: int, value: int) -> None:
    cells[0][unsigned(at)], cells[1][unsigned(at)], cells[2][unsigned(at)] = word, counter, value

"""Some words' counters out of a table, as sparse rows with room to grow."""

import numpy as np

from streamnb.arrays.jit import Array, inlined, kernel
from streamnb.arrays.machine import LOOK_AHEAD, either, lowest_bit, prefetch, unsigned
from streamnb.arrays.sparse import Rows, SparseCounts
from streamnb.arrays.strings import bounds_of
from streamnb.store.keys import CORRECTIONS, COUNTERS_PER_KIND, COUNTS, SELECTED
from streamnb.store.state import ModelState
from streamnb.store.table import Cells, WordTable, cell_at, cells_of, prefetch_word


def sparse_counts(
    classes: int, room: Array | None, table: WordTable, state: ModelState, hashes: Array
) -> SparseCounts:
    """Each word gets `room` for that many more cells. Without it, the rows are full."""
    spans = np.empty((len(hashes), 2), np.int64)
    _locate(table.cells, hashes.view(np.int64), spans)
    if room is None:
        bounds = np.arange(len(hashes) + 1) * classes
    else:
        bounds = bounds_of(np.minimum(spans[:, 1] - spans[:, 0] + room, classes))
    words, corrections = (
        Rows(bounds, np.empty(len(hashes), np.int64), np.empty(bounds[-1], np.int64))
        for _ in range(2)
    )
    totals, selected = np.empty(len(hashes), np.int64), np.zeros(len(hashes), np.bool_)
    counts = SparseCounts(words, corrections, totals, selected, *table.sizes(state, classes))
    full = (1 << classes) - 1 if room is None else 0
    always = np.frombuffer(full.to_bytes((classes + 63) // 64 * 8, "little"), "<i8")
    values, present = np.zeros((2, SELECTED), np.int64)
    _spread(table.cells, spans, always, values, present, counts)
    return counts


@kernel
def _locate(table: Cells, hashes: Array, spans: Array) -> None:
    for row in range(len(hashes)):
        prefetch_word(table, hashes[min(row + LOOK_AHEAD, len(hashes) - 1)])
        spans[row, 0], spans[row, 1] = cells_of(table, hashes[row])


@kernel
def _spread(
    table: Cells, spans: Array, always: Array, values: Array, present: Array, counts: SparseCounts
) -> None:
    """A word's cells come in any order, so they go by way of `values`, with a bit in `present`."""
    for row in range(len(spans)):
        prefetch(table.pool, spans[min(row + LOOK_AHEAD, len(spans) - 1), 0])
        total = stored_total = 0
        for place in range(spans[row, 0], spans[row, 1]):
            counter, value = cell_at(table, place)
            if counter == SELECTED:
                counts.selected[row] = value != 0
            elif counter > SELECTED:
                stored_total = value
            elif counter % COUNTERS_PER_KIND < len(counts.documents):  # Or it is damaged.
                values[unsigned(counter)] = value
                present[unsigned(counter >> 6)] |= np.int64(value != 0) << (counter & 63)
                total += either(counter < CORRECTIONS, value, 0)
        counts.totals[row] = stored_total or total
        _fill(counts.words, row, COUNTS, always, values, present)
        _fill(counts.corrections, row, CORRECTIONS, always, values, present)


@inlined
def _fill(rows: Rows, row: int, kind: int, always: Array, values: Array, present: Array) -> None:
    """Move one kind of counter into a row, with the columns that are `always` there."""
    at = rows.bounds[row]
    for group in range(len(always)):
        bits = present[unsigned(kind // 64 + group)] | always[group]
        present[unsigned(kind // 64 + group)] = 0
        while bits:
            column = 64 * group + lowest_bit(bits)
            rows.cells[unsigned(at)] = values[unsigned(kind + column)] << 16 | column
            values[unsigned(kind + column)] = 0
            at, bits = at + 1, bits & bits - 1
    rows.ends[row] = at

"""Changes to the per-word counters."""

from typing import NamedTuple

import numpy as np

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array
from streamnb.arrays.sparse import SparseCounts, with_full_rows
from streamnb.arrays.strings import Strings, from_list
from streamnb.store.corrections import pack_corrections
from streamnb.store.keys import CORRECTIONS, COUNTS, SELECTED, TOTALS
from streamnb.store.state import ModelState
from streamnb.store.vector_sums import StoredSums

_NO_SUMS: StoredSums = {}


class WordUpdates(NamedTuple):
    """New values, in order of counter. Cell i belongs to words[rows[i]]; a value of zero deletes.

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
        start, stop = self.counters.searchsorted([CORRECTIONS, SELECTED]).tolist()
        return len(self.rows) - int(stop - start) + len(self.corrected)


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
    changes = {
        COUNTS: counts.words.listed(only_changed=True),
        CORRECTIONS: counts.corrections.listed(only_changed=True),
        SELECTED: _differences(selected, counts.selected),
    }
    if state.settings.multi_label:
        changes[TOTALS] = _differences(totals, counts.totals)
    rows, values = (np.concatenate([each[n] for each in changes.values()]) for n in (0, 2))
    counters = np.concatenate([each[1] + kind for kind, each in changes.items()])
    changed, corrected = (_distinct(each, len(totals)) for each in (rows, changes[CORRECTIONS][0]))
    renumbered = np.empty(len(totals), np.int32)
    renumbered[changed] = np.arange(len(changed))
    order = counters.argsort(kind="stable")
    return WordUpdates(
        words.text(changed),
        renumbered.take(rows.take(order)),
        counters.take(order),
        values.take(order),
        renumbered.take(corrected),
        pack_corrections(counts.corrections, corrected, state.class_ids),
    )


def _differences(before: Array, after: Array) -> tuple[Array, Array, Array]:
    """As `Rows.listed`, for a kind of counter that has no classes."""
    (rows,) = (before != after).nonzero()
    return rows, np.zeros(len(rows), np.int16), after[rows]


def _distinct(rows: Array, words: int) -> Array:
    is_there = np.zeros(words, np.bool_)
    is_there[rows] = True
    return is_there.nonzero()[0]

"""A batch's counters as learning changes them. A word keeps only the classes that it has."""

from typing import NamedTuple

import numpy as np

from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array, inlined, kernel
from streamnb.arrays.machine import unsigned

_CHANGED = 1 << 15
_COLUMN = _CHANGED - 1


class Rows(NamedTuple):
    """A table by word and class. Word w has cells[bounds[w]:ends[w]], in order of column.

    A cell is its value << 16, a bit for whether that has been changed, and its column. A row may
    grow up to the next one's bound. Full rows have a cell for every class, even if it holds zero.
    """

    bounds: Array
    ends: Array
    cells: Array

    def listed(self) -> tuple[Array, Array, Array]:
        """Return the cells' rows, columns and values."""
        size = len(self.cells)
        found = np.empty(size, np.int32), np.empty(size, np.int16), np.empty(size, np.int64)
        size = _list(self, *found)
        return found[0][:size], found[1][:size], found[2][:size]

    def assign(self, table: Array) -> None:
        """Give full rows the values of a table."""
        values = table.ravel()
        changed = np.flatnonzero(self.cells >> 16 != values)
        self.cells[changed] = values[changed] << 16 | _CHANGED | self.cells[changed] & _COLUMN


class SparseCounts(NamedTuple):
    """As `Counts`. The rows are full among two classes or fewer, and in a multi-label model."""

    words: Rows
    corrections: Rows
    totals: Array
    selected: Array
    documents: Array
    tokens: Array
    overall: Array
    histogram: Array
    vector_sums: Array

    def dense(self) -> Counts:
        """Return counts whose rows are full as `Counts`."""
        shape = len(self.totals), len(self.documents)
        return Counts(
            (self.words.cells >> 16).reshape(shape),
            (self.corrections.cells >> 16).reshape(shape),
            *self[2:],
        )


def with_full_rows(counts: Counts) -> SparseCounts:
    words, classes = counts.words.shape
    bounds, columns = np.arange(words + 1) * classes, np.arange(classes)

    def full(table: Array) -> Rows:
        return Rows(bounds, bounds[1:], (table << 16 | columns).ravel())

    return SparseCounts(full(counts.words), full(counts.corrections), *counts[2:])


@inlined
def places(rows: Rows, row: int) -> range:
    """Return where a word's cells are."""
    return range(unsigned(rows.bounds[unsigned(row)]), unsigned(rows.ends[unsigned(row)]))


@inlined
def cell_at(rows: Rows, place: int) -> tuple[int, int]:
    """Return a cell's column and value."""
    cell = rows.cells[unsigned(place)]
    return cell & _COLUMN, cell >> 16


@inlined
def is_changed(rows: Rows, place: int) -> bool:
    return bool(rows.cells[unsigned(place)] & _CHANGED)


@inlined
def value_of(rows: Rows, row: int, column: int) -> int:
    place, is_there = _find(rows, row, column)
    return rows.cells[unsigned(place)] >> 16 if is_there else 0


@inlined
def add(rows: Rows, row: int, column: int, amount: int) -> None:
    place, is_there = _find(rows, row, column)
    if not is_there:
        end = rows.ends[unsigned(row)]
        assert end < rows.bounds[unsigned(row + 1)]
        cell = column
        for later in range(unsigned(place), unsigned(end + 1)):
            rows.cells[later], cell = cell, rows.cells[later]
        rows.ends[unsigned(row)] = end + 1
    rows.cells[unsigned(place)] = rows.cells[unsigned(place)] + (amount << 16) | _CHANGED


@inlined
def clear(rows: Rows, row: int) -> None:
    for place in places(rows, row):
        if rows.cells[place] >> 16:
            rows.cells[place] = rows.cells[place] & _COLUMN | _CHANGED


@inlined
def _find(rows: Rows, row: int, column: int) -> tuple[int, bool]:
    """Return where a cell belongs, and whether it is there."""
    first, end = rows.bounds[unsigned(row)], rows.ends[unsigned(row)]
    if first + column < end and rows.cells[unsigned(first + column)] & _COLUMN == column:
        return first + column, True
    size = end - first
    while size > 0:
        half = size >> 1
        is_before = rows.cells[unsigned(first + half)] & _COLUMN < column
        first, size = first + is_before * (size - half), half
    return first, first < end and rows.cells[unsigned(first)] & _COLUMN == column


@kernel
def _list(rows: Rows, owners: Array, columns: Array, values: Array) -> int:
    size = unsigned(0)
    for row in range(len(rows.ends)):
        for place in places(rows, row):
            owners[size] = row
            columns[size], values[size] = cell_at(rows, place)
            size += unsigned(1)
    return int(size)

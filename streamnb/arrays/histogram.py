"""The histogram: for each class, how many words have each count.

It gives any sum over the vocabulary in time that follows the number of distinct counts, which is
at most about the square root of count(c). It is three rows: column, count and number of words.
Words with a count of zero are left out.
"""

import numpy as np

from streamnb.arrays.jit import Array

# A class's column is its own. These are for the rest of a multi-label model, and for the totals.
WITHOUT, OVERALL = 1024, 2048
EMPTY = np.zeros((3, 0), np.int64)
_COUNT_BITS = 48


def histogram_of(words: Array, totals: Array, multi_label: bool) -> Array:
    """Return the histogram of some words' counts and totals."""
    rows, columns = np.indices(words.shape)
    return of_cells(rows.ravel(), columns.ravel(), words.ravel(), totals, multi_label)


def of_cells(rows: Array, columns: Array, counts: Array, totals: Array, multi_label: bool) -> Array:
    """The same from a list of counts, which for a multi-label model must have the zeros too."""
    columns = columns.astype(np.int64, copy=False)
    parts: list[tuple[Array | int, Array]] = [(columns, counts), (OVERALL, totals)]
    if multi_label:
        parts.append((columns + WITHOUT, totals[rows] - counts))
    keys = np.concatenate([(column << _COUNT_BITS | each)[each > 0] for column, each in parts])
    return _rows(*np.unique(keys, return_counts=True))


def combined(*terms: tuple[int, Array]) -> Array:
    """Add up some histograms, each times a sign."""
    columns, counts, words = np.hstack([each * [[1], [1], [sign]] for sign, each in terms])
    keys, places = np.unique(columns << _COUNT_BITS | counts, return_inverse=True)
    sums = np.bincount(places, words, len(keys)).astype(np.int64)
    return _rows(keys[sums != 0], sums[sums != 0])


def with_new_labels(histogram: Array, labels: range) -> Array:
    """Add labels to a multi-label model's histogram. Every word so far was seen without them."""
    overall = histogram[:, histogram[0] == OVERALL]
    return np.hstack(
        [histogram, *(np.add(overall, [[WITHOUT + n - OVERALL], [0], [0]]) for n in labels)]
    )


def renumbered(histogram: Array, columns: Array) -> Array:
    """Move each class to a new column, or with -1 leave it out."""
    moved = np.full(OVERALL + 1, OVERALL)
    moved[: len(columns)] = columns
    moved[WITHOUT : WITHOUT + len(columns)] = np.where(columns < 0, -1, columns + WITHOUT)
    result = np.vstack((moved[histogram[0]], histogram[1:]))
    return result[:, result[0] >= 0]


def of_classes(histogram: Array) -> Array:
    """Return just the classes' own columns."""
    return histogram[:, histogram[0] < WITHOUT]


def yes_and_no(histogram: Array, label: int) -> Array:
    """Return the histogram of two classes: without a label, and with it."""
    if not histogram.size:
        return histogram
    pair = histogram[:, (histogram[0] == label) | (histogram[0] == label + WITHOUT)].copy()
    pair[0] = pair[0] == label
    return pair


def sizes(histogram: Array, classes: int) -> tuple[Array, int, int]:
    """Return count(c), |V|, and the count of all words."""
    columns, counts, words = histogram
    tokens = np.bincount(columns, counts * words, OVERALL + 1).astype(np.int64)
    return tokens[:classes], int(words[columns == OVERALL].sum()), int(tokens[OVERALL])


def _rows(keys: Array, words: Array) -> Array:
    return np.stack((keys >> _COUNT_BITS, keys & (1 << _COUNT_BITS) - 1, words))

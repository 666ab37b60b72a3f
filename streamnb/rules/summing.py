"""Every rule scores a document by summing numbers that it works out once per word."""

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.jit import Array, kernel


def sum_words(bags: Bags, weights: Array) -> Array:
    """Return, for each document, the sum of its words' rows of `weights`, each times its count."""
    sums = np.zeros((len(bags.bounds) - 1, weights.shape[1]))
    _sum_words(bags, weights, sums)
    return sums


def by_entry(bags: Bags, weights: Array) -> Array:
    """Return the terms of those sums, one for each entry of the bags."""
    terms: Array = weights[bags.rows] * bags.counts[:, None]
    return terms


@kernel
def _sum_words(bags: Bags, weights: Array, sums: Array) -> None:
    for document in range(len(sums)):
        total = sums[document]
        for entry in range(bags.bounds[document], bags.bounds[document + 1]):
            row, times = weights[bags.rows[entry]], bags.counts[entry]
            for column in range(len(total)):
                total[column] += times * row[column]

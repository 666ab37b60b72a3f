"""Bernoulli naive Bayes: P(w|c) for each word present, and 1 − P(w|c) for each one absent.

A document is scored as if every word were absent, which the histogram gives without a walk over
the vocabulary. Then each word that is present swaps its factor.
"""

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import VOCABULARY, Counts
from streamnb.arrays.histogram import of_classes
from streamnb.arrays.jit import Array
from streamnb.rules.rule import Rule, pseudocounts
from streamnb.rules.sums import by_entry, sum_words
from streamnb.values.settings import Settings


class Bernoulli(Rule):
    needs_histogram = True

    def sums(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        return sum_words(bags, _swaps(counts, settings))

    def finished(self, sums: Array, counts: Counts, settings: Settings) -> Array:
        logs, zeros = np.split(sums + _all_absent(counts, settings), 2, axis=1)
        return np.where(zeros > 0, -np.inf, logs)

    def parts(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        return by_entry(bags, _swaps(counts, settings)[:, : len(counts.documents)])


def _factors(hits: Array, documents: Array, settings: Settings) -> tuple[Array, Array]:
    """Return the logarithms of smoothed shares, and apart from them which shares are zero.

    Without smoothing, a factor of zero may have to be taken out again, which −∞ does not allow.
    """
    added, added_in_all = pseudocounts(settings, 2)
    present = (hits + added) / np.maximum(documents + added_in_all, 1e-300)
    shares = np.stack((present, 1 - present))
    return np.log(np.where(shares > 0, shares, 1)), (shares <= 0).astype(float)


def _swaps(counts: Counts, settings: Settings) -> Array:
    logs, zeros = _factors(counts.words, counts.documents, settings)
    swaps = np.hstack((logs[0] - logs[1], zeros[0] - zeros[1]))
    swaps[counts.totals == 0] = 0
    return swaps


def _all_absent(counts: Counts, settings: Settings) -> Array:
    classes = len(counts.documents)
    columns, hits, words = of_classes(counts.histogram)
    unseen = counts.overall[VOCABULARY] - np.bincount(columns, words, classes)
    columns = np.concatenate((columns, np.arange(classes)))
    hits, words = np.concatenate((hits, np.zeros(classes))), np.concatenate((words, unseen))
    factors = _factors(hits, counts.documents[columns], settings)
    return np.concatenate([np.bincount(columns, words * each[1], classes) for each in factors])


RULE = Bernoulli()

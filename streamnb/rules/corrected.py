"""Corrected naive Bayes, the default rule. docs/scoring.md gives the formulas and the reasons.

A class's score is the mean evidence of the document's words, which the counts give, plus their
corrections, which move only when the model was wrong or hesitant.
"""

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array
from streamnb.arrays.sparse import SparseCounts
from streamnb.rules.corrections import correct_steps
from streamnb.rules.one_vs_rest import OneVsRest
from streamnb.rules.rule import Rule
from streamnb.rules.steps import Steps
from streamnb.rules.sums import sum_words
from streamnb.rules.weights import YES_OR_NO, finished, label_weights, word_weights
from streamnb.values.settings import Settings


class Corrected(Rule):
    keeps_corrections = True
    uses_priors = False

    def sums(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        return sum_words(bags, word_weights(counts))

    def finished(self, sums: Array, counts: Counts, settings: Settings) -> Array:
        return finished(sums, sums, len(counts.documents))

    def parts(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        weights = word_weights(counts)
        sums = np.repeat(sum_words(bags, weights), np.diff(bags.bounds), axis=0)
        return finished(weights[bags.rows], sums, len(counts.documents))

    def learn(self, bags: Bags, counts: SparseCounts, steps: Steps) -> None:
        correct_steps(bags, counts, steps)


class CorrectedLabels(OneVsRest):
    """Weighs a word for all labels at once, which is several times as fast as one by one."""

    def sums(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        return sum_words(bags, label_weights(counts))

    def finished(self, sums: Array, counts: Counts, settings: Settings) -> Array:
        return _finished_by_label(sums, sums)

    def parts(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        weights = label_weights(counts)
        sums = np.repeat(sum_words(bags, weights), np.diff(bags.bounds), axis=0)
        return _finished_by_label(weights[bags.rows], sums)


def _finished_by_label(terms: Array, sums: Array) -> Array:
    odds = finished(terms.reshape(-1, YES_OR_NO), sums.reshape(-1, YES_OR_NO), 1)
    return odds.reshape(len(terms), terms.shape[1] // YES_OR_NO)


RULE = Corrected()
MULTI_LABEL_RULE = CorrectedLabels(RULE)

"""Corrected naive Bayes, the default rule. docs/scoring.md gives the formulas and the reasons.

A class's score is the mean evidence of the document's words, which the counts give, plus their
corrections, which move only when the model was wrong or hesitant.
"""

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array
from streamnb.rules import correcting
from streamnb.rules.counting import Steps
from streamnb.rules.rule import Rule
from streamnb.rules.summing import sum_words
from streamnb.rules.weighing import finished, word_weights
from streamnb.values.settings import Settings


class Corrected(Rule):
    rehearses = True
    uses_priors = False

    def scores(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        sums = sum_words(bags, word_weights(counts))
        return finished(sums, sums)

    def parts(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        weights = word_weights(counts)
        sums = np.repeat(sum_words(bags, weights), np.diff(bags.bounds), axis=0)
        return finished(weights[bags.rows], sums)

    def learn(self, bags: Bags, counts: Counts, steps: Steps) -> None:
        correcting.learn(bags, counts, steps)


RULE = Corrected()

"""Multinomial naive Bayes: ∏ (count(w,c) + α) / (count(c) + α·|V|) over the document's words."""

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import VOCABULARY, Counts
from streamnb.arrays.jit import Array
from streamnb.rules.rule import Rule, pseudocounts
from streamnb.rules.sums import by_entry, sum_words
from streamnb.values.settings import Settings


class Multinomial(Rule):
    def sums(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        return sum_words(bags, self.weights(counts, settings))

    def parts(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        return by_entry(bags, self.weights(counts, settings))

    def weights(self, counts: Counts, settings: Settings) -> Array:
        """Return log P(w|c) by word and class."""
        added, added_in_all = pseudocounts(settings, counts.overall[VOCABULARY])
        sizes = counts.tokens + added_in_all
        # Without smoothing a probability can be zero, and minus infinity is its right logarithm.
        with np.errstate(divide="ignore"):
            weights: Array = np.log((counts.words + added) / np.where(sizes > 0, sizes, 1))
        if settings.unknown_words == "drop":
            weights[counts.totals == 0] = 0
        return weights


RULE = Multinomial()

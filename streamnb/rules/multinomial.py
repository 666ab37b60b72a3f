"""Textbook multinomial naive Bayes: N_c/N × ∏ (count(w,c) + α) / (count(c) + α·|V|)."""

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import VOCABULARY, Counts
from streamnb.arrays.jit import Array
from streamnb.rules.counting import learn
from streamnb.rules.summing import sum_words
from streamnb.values.settings import Settings

__all__ = ["REHEARSES", "learn", "scores"]

REHEARSES = False


def scores(bags: Bags, counts: Counts, settings: Settings) -> Array:
    sizes = counts.tokens + settings.alpha * counts.overall[VOCABULARY]
    # Without smoothing a probability can be zero, and minus infinity is its right logarithm.
    with np.errstate(divide="ignore"):
        weights = np.log((counts.words + settings.alpha) / np.where(sizes > 0, sizes, 1))
        priors = np.log(counts.documents)
    if settings.unknown_words == "drop":
        weights[counts.totals == 0] = 0
    result: Array = sum_words(bags, weights) + priors
    return result

"""The model's counters, cut down to the words of one batch."""

from typing import NamedTuple

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.arrays.vectors import NO_SUMS

DOCUMENTS, VOCABULARY, TOKENS = range(3)


class Counts(NamedTuple):
    """All that a rule may read. Rows are the batch's words, and columns are classes.

    Attributes:
        words: count(w,c).
        corrections: The corrected rule's fixed-point correction for each word and class.
        totals: Each word's count over all documents; zero for an unknown word.
        selected: Whether each word is among those that the model is restricted to.
        documents: N_c. It can be zero, for a class that a batch is about to add or has emptied.
        tokens: count(c).
        overall: N, |V| and the count of all words, at DOCUMENTS, VOCABULARY and TOKENS.
        histogram: See `histogram`. It is empty unless the rule or a restriction needs it.
        vector_sums: See `vectors`. It is empty unless the model has learned some.
    """

    words: Array
    corrections: Array
    totals: Array
    selected: Array
    documents: Array
    tokens: Array
    overall: Array
    histogram: Array
    vector_sums: Array = NO_SUMS

    def widened(self, classes: int) -> Counts:
        """Return a copy with empty columns added for new classes."""

        def widen(array: Array) -> Array:
            wide = np.zeros((*array.shape[:-1], classes), np.int64)
            wide[..., : array.shape[-1]] = array
            return wide

        return Counts(
            widen(self.words),
            widen(self.corrections),
            self.totals.copy(),
            self.selected.copy(),
            widen(self.documents),
            widen(self.tokens),
            self.overall.copy(),
            self.histogram,
            self.vector_sums,
        )

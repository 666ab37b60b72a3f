"""Complement naive Bayes (Rennie et al., 2003): a document belongs where the rest fit it worst."""

import numpy as np

from streamnb.arrays.counts import TOKENS, Counts
from streamnb.arrays.jit import Array
from streamnb.rules.multinomial import Multinomial
from streamnb.values.settings import Settings

# Without smoothing, a word that no other class has would weigh infinitely, and so would its sum.
_MOST_WEIGHT = 700


class Complement(Multinomial):
    uses_priors = False

    def weights(self, counts: Counts, settings: Settings) -> Array:
        rest = counts._replace(
            words=counts.totals[:, None] - counts.words,
            tokens=counts.overall[TOKENS] - counts.tokens,
        )
        weights: Array = np.minimum(-super().weights(rest, settings), _MOST_WEIGHT)
        return weights


RULE = Complement()

"""How much each word says about each class, from its two-by-two table."""

from typing import Literal

import numpy as np

from streamnb.arrays.counts import DOCUMENTS, TOKENS, Counts
from streamnb.arrays.jit import Array
from streamnb.values.settings import Settings

Method = Literal["mutual-information", "chi-squared"]


def usefulness(counts: Counts, settings: Settings, method: Method) -> Array:
    """Return a score by word and class, negative where the word speaks against the class.

    The table counts documents under presence, and words under occurrences. Information is in bits.
    """
    by_presence = settings.count == "presence"
    everything = float(max(counts.overall[DOCUMENTS if by_presence else TOKENS], 1))
    in_class = (counts.documents if by_presence else counts.tokens).astype(float)
    with_word = counts.totals[:, None].astype(float)
    excess = counts.words - with_word * in_class / everything
    result = np.zeros(counts.words.shape)
    for word_sign, word_margin in ((1, with_word), (-1, everything - with_word)):
        for class_sign, class_margin in ((1, in_class), (-1, everything - in_class)):
            expected = word_margin * class_margin / everything
            observed = np.rint(expected + word_sign * class_sign * excess)
            ratio = np.divide(observed, expected, np.ones_like(result), where=expected > 0)
            if method == "chi-squared":
                result += expected * (ratio - 1) ** 2
            else:
                result += observed / everything * np.log2(np.where(ratio > 0, ratio, 1))
    signed: Array = np.copysign(result, excess)
    return signed

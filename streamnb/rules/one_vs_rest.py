"""Any rule as a multi-label one: an independent yes or no for each label.

The counts for "no" are the totals less the label's own, so they are never stored.
"""

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import DOCUMENTS, TOKENS, Counts
from streamnb.arrays.histogram import yes_and_no
from streamnb.arrays.jit import Array
from streamnb.arrays.sparse import SparseCounts, with_full_rows
from streamnb.rules.rule import Rule
from streamnb.rules.steps import Steps, count_steps
from streamnb.values.settings import Settings


class OneVsRest(Rule):
    """Its scores and parts are each label's log-odds."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self.keeps_corrections, self.uses_priors = rule.keeps_corrections, rule.uses_priors
        self.needs_histogram = rule.needs_histogram

    def sums(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        pairs = (_pair(counts, label) for label in range(len(counts.documents)))
        return np.stack([self._rule.sums(bags, pair, settings) for pair in pairs], axis=1)

    def finished(self, sums: Array, counts: Counts, settings: Settings) -> Array:
        pairs = enumerate(_pair(counts, label) for label in range(len(counts.documents)))
        return _odds([self._rule.finished(sums[:, n], pair, settings) for n, pair in pairs])

    def parts(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        labels = range(len(counts.documents))
        return _odds([self._rule.parts(bags, _pair(counts, label), settings) for label in labels])

    def learn(self, bags: Bags, counts: SparseCounts, steps: Steps) -> None:
        dense = counts.dense()
        for label in range(len(counts.documents) if self.keeps_corrections else 0):
            pair, has_it = with_full_rows(_pair(dense, label)), steps.labels[:, label]
            self._rule.learn(bags, pair, steps._replace(labels=np.stack((~has_it, has_it), 1)))
            dense.corrections[:, label] = pair.corrections.cells[1::2] >> 16
        count_steps(bags, counts, steps)
        # Last, as counting clears those of a word that vanishes, which the rule did at its time.
        counts.corrections.assign(dense.corrections)


def _pair(counts: Counts, label: int) -> Counts:
    """Return a copy of the counts as two classes: without the label, and with it."""
    words, corrections = np.zeros((2, len(counts.totals), 2), np.int64)
    words[:, 1], corrections[:, 1] = counts.words[:, label], counts.corrections[:, label]
    words[:, 0] = counts.totals - words[:, 1]
    documents, tokens = counts.documents[label], counts.tokens[label]
    return Counts(
        words,
        corrections,
        counts.totals.copy(),
        counts.selected,
        np.array((counts.overall[DOCUMENTS] - documents, documents)),
        np.array((counts.overall[TOKENS] - tokens, tokens)),
        counts.overall.copy(),
        yes_and_no(counts.histogram, label),
    )


def _odds(pairs: list[Array]) -> Array:
    both = np.stack(pairs, axis=1)
    with np.errstate(invalid="ignore"):  # Impossible with the label and without it: even odds.
        odds = both[..., 1] - both[..., 0]
    return np.where(np.isnan(odds), 0, odds)

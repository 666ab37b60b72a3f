"""The steps of learning, and the counting that all rules share."""

from typing import NamedTuple

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import DOCUMENTS, TOKENS, VOCABULARY
from streamnb.arrays.jit import Array, inner, kernel
from streamnb.arrays.sparse import SparseCounts, add, clear

# What a step does with its document. Only those below REHEARSE change the counts.
FORGET = 0
LEARN = 1
LEARN_IN_RUN = 2  # Moves corrections only as far as it must to win its verdict.
REHEARSE = 3
REHEARSE_AS_NEW = 4  # Also leaves out its own share of the corrections, and aims further.
INSIST = 5  # Wins the verdict of a document that is counted already.
RETRACT = 6  # After a FORGET, cancels its label's support on rare words.
RETRACT_BROADLY = 7  # The same on all its words.
ASSESS = 8  # Only notes the document's forecast.

MOST_MOVED = 11
"""In how many classes a step and its retraction can add to a word, unless it has several labels."""


class Steps(NamedTuple):
    """What to do with which document, in order. `labels` is true where a document has a class.

    `padded` is the class, if any, whose senders pad their documents with the other's words.
    For as many documents as they have rows, the next three take what is so just before each is
    learned: its scores, the counts' part of those, and its `familiarity` to the likeliest class.
    `offsets`, unless empty, has what else adds to each class's score, by step and class.
    """

    actions: Array
    documents: Array
    labels: Array
    padded: int = -1
    forecasts: Array = np.zeros((0, 0))
    evidence: Array = np.zeros((0, 0))
    familiarity: Array = np.zeros(0)
    offsets: Array = np.empty((0, 0))


def label_table(columns: list[list[int]], classes: int) -> Array:
    """Return the `labels` of Steps, given the columns of each document's classes."""
    table = np.zeros((len(columns), classes), np.bool_)
    table.put([place * classes + n for place, each in enumerate(columns) for n in each], True)
    return table


@inner
def count(bags: Bags, document: int, labels: Array, sign: int, counts: SparseCounts) -> None:
    """Add a document to the five counters, or with a sign of -1 take it back."""
    entries = range(bags.bounds[document], bags.bounds[document + 1])
    counts.overall[DOCUMENTS] += sign
    tokens = 0
    for entry in entries:
        row, was_known = bags.rows[entry], counts.totals[bags.rows[entry]] > 0
        counts.totals[row] += sign * bags.counts[entry]
        tokens += bags.counts[entry]
        if not was_known:
            counts.overall[VOCABULARY] += 1
        elif counts.totals[row] == 0:
            counts.overall[VOCABULARY] -= 1
            clear(counts.corrections, row)
    counts.overall[TOKENS] += sign * tokens
    for label in range(len(labels)):
        if labels[label]:
            counts.documents[label] += sign
            counts.tokens[label] += sign * tokens
            for entry in entries:
                add(counts.words, bags.rows[entry], label, sign * bags.counts[entry])


@kernel
def count_steps(bags: Bags, counts: SparseCounts, steps: Steps) -> None:
    """Learn as a rule does that needs only the counters."""
    for step in range(len(steps.actions)):
        document = steps.documents[step]
        if steps.actions[step] < REHEARSE:
            sign = -1 if steps.actions[step] == FORGET else 1
            count(bags, document, steps.labels[document], sign, counts)

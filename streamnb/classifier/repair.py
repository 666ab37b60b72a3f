"""Mend the corrections where they stand, after an unlearn. docs/scoring.md gives the reasons.

A document whose label the remaining counts support leaves the corrections alone. Any other is a
suspect, and what the corrections still give its label is retracted. One suspect is most likely just
a hard document, so only its rare words move. Several in a row are wrong lessons, which have also
bent common words: those move too, and retained documents are rehearsed.
"""

import numpy as np

from streamnb.arrays.bags import Bags
from streamnb.arrays.jit import Array
from streamnb.arrays.sparse import SparseCounts
from streamnb.classifier.rehearsal import Rehearsals, affordable
from streamnb.rules import rule_of
from streamnb.rules.steps import ASSESS, RETRACT, RETRACT_BROADLY, Steps
from streamnb.store.ledger import Slot
from streamnb.store.state import ModelState

# A suspect adds one to the state's `suspects`, and any other document unlearned halves them.
_WRONG_FROM = 5
# Rehearsing takes a commit of its own, so one serves several suspects.
_SUSPECTS_AT_A_TIME = 5
_REHEARSALS_PER_SUSPECT = 30
_MOST_PER_RETAINED = 2
_MOST_REHEARSALS = 5000


def retract(
    state: ModelState,
    bags: Bags,
    counts: SparseCounts,
    documents: Array,
    labels: Array,
    restored: int,
) -> tuple[int, int]:
    """Change the corrections in `counts`, which no longer count these documents.

    `restored` relabels were undone beside them, and each of those is a suspect too. Return the
    state's new `suspects`, and for how many of them a rehearsal is due.
    """
    is_suspect = _is_contradicted(state, bags.take(documents), counts, labels[documents])
    suspects, due, actions = state.suspects, 0, []
    for each in [*is_suspect.tolist(), *restored * [True]]:
        suspects = suspects + 1 if each else min(suspects, 2 * _WRONG_FROM) // 2
        if each:
            actions.append(RETRACT_BROADLY if suspects >= _WRONG_FROM else RETRACT)
            due += _SUSPECTS_AT_A_TIME * (suspects % _SUSPECTS_AT_A_TIME == 0)
    if len(chosen := documents[is_suspect]):
        steps = Steps(np.array(actions[: len(chosen)]), chosen, labels)
        rule_of(state.settings).learn(bags, counts, steps)
    return suspects, due


def rehearsals_for(state: ModelState, suspects: int) -> list[Slot]:
    """Return the documents to rehearse after some wrong lessons were retracted."""
    each = affordable(_REHEARSALS_PER_SUSPECT, len(state.labels))
    count = min(suspects * each, _MOST_PER_RETAINED * state.documents, _MOST_REHEARSALS)
    seed = state.tokens << 20 & 2**62 - 1
    return Rehearsals(state.settings, state.windows).some(count, seed)


def _is_contradicted(state: ModelState, bags: Bags, counts: SparseCounts, labels: Array) -> Array:
    rule = rule_of(state.settings)
    if state.settings.multi_label:
        dense = counts.dense()
        dense.corrections.fill(0)
        evidence = rule.scores(bags, dense, state.settings)
        evidence[:, counts.documents == 0] = -np.inf
        return np.asarray((np.where(labels, -evidence, evidence) > 0).any(axis=1))
    evidence = np.tile(np.where(counts.documents > 0, 0, -np.inf), (len(labels), 1))
    steps = Steps(np.full(len(labels), ASSESS), np.arange(len(labels)), labels)
    rule.learn(bags, counts, steps._replace(forecasts=evidence.copy(), evidence=evidence))
    return np.asarray(evidence.max(axis=1) > evidence[labels])

"""A class's counters: its words' counts and corrections, its sizes, vectors and numbers."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from msgspec.structs import replace

from streamnb.arrays import strings
from streamnb.arrays.bags import Words, distinct_words
from streamnb.arrays.counts import TOKENS, VOCABULARY, Counts
from streamnb.classifier.change import counted_state
from streamnb.classifier.relabel.corrections import blended
from streamnb.classifier.relabel.surplus import Surplus
from streamnb.rules import gaussian
from streamnb.rules.gaussian import EVERY_CLASS, Moments
from streamnb.rules.meaning import ClassMeans
from streamnb.store.interface import Draft, Store, Transaction
from streamnb.store.keys import CORRECTIONS
from streamnb.store.state import ModelState
from streamnb.store.table import WordTable
from streamnb.store.updates import NO_UPDATES, word_updates
from streamnb.store.vector_sums import changed_sums
from streamnb.values.class_change import ClassChange

# Words times classes. Reading this many leaves plenty of the writer's lease.
_CELLS_AT_A_TIME = 100_000


def emptied(
    store: Store,
    transaction: Transaction,
    draft: Draft,
    state: ModelState,
    change: ClassChange,
    surplus: Surplus,
) -> ModelState:
    """Move a class's counts to the class it is merged into, or drop them. Return the state."""
    old = state.labels.index(change.old)
    new = None if change.new is None else state.labels.index(change.new)
    for words in _words_of(store, state, old, new, surplus):
        # The stored words, beside the sizes that the parts before this one have left.
        before = transaction.counts(words)._replace(
            tokens=np.array(state.class_tokens),
            overall=np.array((state.documents, state.vocabulary, state.tokens)),
        )
        after = before.widened(len(state.labels))  # A copy.
        _move(after, old, new, state.settings.multi_label)
        _take_off(after, surplus, state, words)
        _recount(before, after)
        state = counted_state(state, before, after)
        after.words[:, old] = before.words[:, old]  # That hash goes whole.
        draft.update(word_updates(state, words, before, after))
        transaction.renew_lease()
    if state.settings.encoder:
        _move_vectors(transaction, draft, state, old, new, surplus)

    documents, overall = list(state.class_documents), state.documents
    if new is not None:
        documents[new] += documents[old]
    elif not state.settings.multi_label:
        overall -= documents[old]
    documents[old] = 0
    return replace(
        state,
        documents=overall - surplus.documents[EVERY_CLASS],
        class_documents=tuple(
            size - surplus.documents[label]
            for label, size in zip(state.labels, documents, strict=True)
        ),
    )


def changed_moments(state: ModelState, change: ClassChange, surplus: Surplus) -> Moments:
    moments: Moments = {}
    for feature, by_label in state.moments.items():
        for label, sums in by_label.items():
            if label != change.old:
                gaussian.add(moments, feature, label, sums, 1)
            elif change.new is not None:
                gaussian.add(moments, feature, change.new, sums, 1)
        if change.new is None and change.old in by_label and not state.settings.multi_label:
            gaussian.add(moments, feature, EVERY_CLASS, by_label[change.old], -1)
        for label, sums in surplus.moments.get(feature, {}).items():
            gaussian.add(moments, feature, label, sums, -1)
    return moments


def _words_of(
    store: Store, state: ModelState, old: int, new: int | None, surplus: Surplus
) -> Iterator[Words]:
    """Yield each word that may change, once."""
    seen, size = WordTable(), max(_CELLS_AT_A_TIME // len(state.labels), 1)
    # A blend changes the corrections of either class, but the counts only of the one that goes.
    corrected = [old] if new is None else [old, new]
    counters = [old, *(CORRECTIONS + each for each in corrected if state.keeps_corrections)]
    others = strings.from_list(list(surplus.words[EVERY_CLASS]))
    for names in chain(store.words_in(state, counters), [others]):
        distinct = distinct_words(names)
        for at in range(0, len(distinct.hashes), size):
            words = distinct.only(np.arange(at, min(at + size, len(distinct.hashes))))
            yield seen.unseen(state, words)


def _move(counts: Counts, old: int, new: int | None, multi_label: bool) -> None:
    if new is not None:
        counts.corrections[:, new] = blended(counts, [old, new])
        counts.words[:, new] += counts.words[:, old]
    elif not multi_label:  # A multi-label model keeps the documents, with their other labels.
        counts.totals[:] -= counts.words[:, old]
    counts.words[:, old] = counts.corrections[:, old] = 0


def _move_vectors(
    transaction: Transaction,
    draft: Draft,
    state: ModelState,
    old: int,
    new: int | None,
    surplus: Surplus,
) -> None:
    before = transaction.counts(distinct_words(strings.from_list([]))).vector_sums
    if not before.size:
        return
    after = before.copy()
    if new is not None:
        after[new] += after[old]
    after[old] = 0
    means = ClassMeans(after)
    for label, vector in surplus.vectors:
        means.count(vector, state.labels.index(label), -1)
    draft.update(NO_UPDATES._replace(vector_sums=changed_sums(before, after, state.class_ids)))


def _take_off(counts: Counts, surplus: Surplus, state: ModelState, words: Words) -> None:
    texts = words.text().to_list() if surplus.documents else []
    for label in surplus.documents:
        target = (
            counts.totals if label == EVERY_CLASS else counts.words[:, state.labels.index(label)]
        )
        target -= np.array([surplus.words[label][text] for text in texts], np.int64)


def _recount(before: Counts, after: Counts) -> None:
    """Bring the sizes into line with the words, and leave nothing of a word that has gone."""
    is_gone = (before.totals > 0) & (after.totals == 0)
    after.corrections[is_gone] = after.selected[is_gone] = 0
    after.tokens[:] += (after.words - before.words).sum(axis=0)
    after.overall[TOKENS] += (after.totals - before.totals).sum()
    after.overall[VOCABULARY] -= is_gone.sum()

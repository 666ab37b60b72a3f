"""Find a model's most telling features, and restrict it to them."""

from collections.abc import Callable, Iterator
from typing import get_args

import numpy as np
from msgspec.structs import replace

from streamnb.arrays import histogram, strings
from streamnb.arrays.bags import Words, distinct_words
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array
from streamnb.classifier.grams import GRAM
from streamnb.rules import rule_of
from streamnb.rules.usefulness import Method, usefulness
from streamnb.store.interface import Change, Store, Transaction
from streamnb.store.keys import SELECTED, vocabulary_counters
from streamnb.store.state import ModelState
from streamnb.store.table import WordTable, packed_histogram
from streamnb.store.updates import word_updates
from streamnb.values.errors import InvalidSettings
from streamnb.values.limits import MAX_SELECTED_FEATURES


class _Best:
    """The highest-scoring words so far. Ties go by the word, so that scans in any order agree."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._ranked: list[tuple[float, bytes]] = []
        self._bar = 0.0

    def add(self, words: Words, scores: Array) -> None:
        rows = np.flatnonzero(scores >= self._bar)
        self._ranked += zip((-scores[rows]).tolist(), words.text(rows).to_list(), strict=True)
        if len(self._ranked) > 2 * self._size:
            self._bar = self.ranked()[-1][1]

    def ranked(self) -> list[tuple[bytes, float]]:
        self._ranked = sorted(self._ranked)[: self._size]
        return [(word, -score) for score, word in self._ranked]


def best_features(store: Store, size: int, method: Method) -> dict[str, list[tuple[str, float]]]:
    """Return, for each class, the features that speak most for it, other than grams."""
    _check(size, method)
    state = store.state()
    if state is None:
        return {}

    def read(words: Words) -> Counts:
        if not (found := store.read(words, 0)):
            raise InvalidSettings("The model was deleted while its features were being listed.")
        return found[1].counts(found[0], words.hashes)

    best = [_Best(size) for _ in state.labels]
    for words, counts in _vocabulary(store, state, read):
        is_listed = np.ones(len(words.hashes), bool)
        if state.settings.character_grams:  # Or one word would fill the list with its pieces.
            prefix = GRAM.encode()
            is_listed[:] = [not name.startswith(prefix) for name in words.text().to_list()]
        for ranking, scores in zip(
            best, usefulness(counts, state.settings, method).T, strict=False
        ):
            ranking.add(words, np.where(is_listed & (scores > 0), scores, -1))
    columns = zip(state.labels, state.class_documents, best, strict=True)
    return {
        label: [(word.decode(errors="backslashreplace"), score) for word, score in ranking.ranked()]
        for label, documents, ranking in sorted(columns, key=lambda column: column[0])
        if documents
    }


def restrict(store: Store, transaction: Transaction, size: int | None, method: Method) -> int:
    """Score with only the best features, or with None all again. Return how many are in use."""
    _check(1 if size is None else size, method)
    if not ((state := transaction.state) and state.documents):
        raise InvalidSettings("The model has learned nothing, so it has no features yet.")

    def read(words: Words) -> Counts:
        transaction.renew_lease()
        return transaction.counts(words)

    best, whole = _Best(size or 0), histogram.EMPTY
    if size or rule_of(state.settings).needs_histogram:
        for words, counts in _vocabulary(store, state, read):
            if size:
                best.add(words, np.abs(usefulness(counts, state.settings, method)).max(axis=1))
            else:
                part = histogram.histogram_of(
                    counts.words, counts.totals, state.settings.multi_label
                )
                whole = histogram.combined((1, whole), (1, part))
    chosen = strings.from_list([word for word, _ in best.ranked()])
    words = distinct_words(strings.concatenate([chosen, *store.words_in(state, [SELECTED])]))
    before = transaction.counts(words)
    after = before._replace(selected=np.arange(len(words.hashes)) < chosen.size)
    if size:
        kept = before.words[: chosen.size], before.totals[: chosen.size]
        whole = histogram.histogram_of(*kept, state.settings.multi_label)
    changed = replace(state, restricted=bool(size), histogram=packed_histogram(whole))
    transaction.commit(Change(changed, word_updates(state, words, before, after)))
    return chosen.size if size else state.vocabulary


def _vocabulary(
    store: Store, state: ModelState, read: Callable[[Words], Counts]
) -> Iterator[tuple[Words, Counts]]:
    """Yield every known word once, with its counts, a few thousand at a time."""
    seen = WordTable(state.vocabulary)
    for names in store.words_in(state, vocabulary_counters(state)):
        words = seen.unseen(state, distinct_words(names))
        counts = read(words)
        known = counts.totals > 0
        yield (
            words.only(known),
            counts._replace(words=counts.words[known], totals=counts.totals[known]),
        )


def _check(size: int, method: str) -> None:
    if not 1 <= size <= MAX_SELECTED_FEATURES:
        raise InvalidSettings(
            f"The number of features must be from 1 to {MAX_SELECTED_FEATURES:,}."
        )
    if method not in get_args(Method):
        raise InvalidSettings(f"Unknown method {method!r}. Use {' or '.join(get_args(Method))}.")

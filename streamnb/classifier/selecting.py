"""Find a model's most telling features, and restrict it to them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import get_args

import numpy as np
from msgspec.structs import replace

from streamnb.arrays import spectrum, strings
from streamnb.arrays.bags import Words, distinct_words
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array
from streamnb.rules import rule_of
from streamnb.rules.usefulness import Method, usefulness
from streamnb.store.cells import changed_cells
from streamnb.store.head import Head
from streamnb.store.interface import Change, Conflict, Store, Transaction
from streamnb.store.keys import SELECTED, TOTALS, vocabulary_columns
from streamnb.store.table import Table, packed_spectrum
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
    """Return, for each class, the features that speak most for it."""
    _check(size, method)
    head = store.head()
    if head is None:
        return {}

    def read(words: Words) -> Counts:
        if not (found := store.read(words, 0)):
            raise InvalidSettings("The model was deleted while its features were being listed.")
        return found[1]

    best = [_Best(size) for _ in head.books.labels]
    for words, counts in _vocabulary(store, head, read):
        for ranking, scores in zip(best, usefulness(counts, head.settings, method).T, strict=False):
            ranking.add(words, np.where(scores > 0, scores, -1))
    columns = zip(head.books.labels, head.class_documents, best, strict=True)
    return {
        label: [(word.decode(errors="backslashreplace"), score) for word, score in ranking.ranked()]
        for label, documents, ranking in sorted(columns, key=lambda column: column[0])
        if documents
    }


def restrict(store: Store, size: int | None, method: Method) -> int:
    """Score with only the best features, or with None all again. Return how many are in use."""
    _check(1 if size is None else size, method)
    while True:
        with suppress(Conflict), store.writing() as transaction:
            if not (transaction.head and transaction.head.documents):
                raise InvalidSettings("The model has learned nothing, so it has no features yet.")
            return _restrict(store, transaction, transaction.head, size, method)


def _restrict(
    store: Store, transaction: Transaction, head: Head, size: int | None, method: Method
) -> int:
    def read(words: Words) -> Counts:
        transaction.keep_turn()
        return transaction.counts(words)

    best, whole = _Best(size or 0), spectrum.EMPTY
    if size or rule_of(head.settings).needs_spectrum:
        for words, counts in _vocabulary(store, head, read):
            if size:
                best.add(words, np.abs(usefulness(counts, head.settings, method)).max(axis=1))
            else:
                part = spectrum.spectrum_of(counts.words, counts.totals, head.settings.multi_label)
                whole = spectrum.combined((1, whole), (1, part))
    chosen = strings.from_list([word for word, _ in best.ranked()])
    words = distinct_words(strings.concatenate([chosen, *store.words_in(head, [SELECTED])]))
    before = transaction.counts(words)
    after = before._replace(selected=np.arange(len(words.hashes)) < chosen.size)
    if size:
        kept = before.words[: chosen.size], before.totals[: chosen.size]
        whole = spectrum.spectrum_of(*kept, head.settings.multi_label)
    books = replace(head.books, restricted=bool(size))
    changed = replace(head, books=books, spectrum=packed_spectrum(whole))
    transaction.commit(Change(changed, changed_cells(head, words, before, after)))
    return chosen.size if size else head.vocabulary


def _vocabulary(
    store: Store, head: Head, read: Callable[[Words], Counts]
) -> Iterator[tuple[Words, Counts]]:
    """Yield every known word once, with its counts, a few thousand at a time."""
    seen = Table(head.vocabulary)
    for names in store.words_in(head, vocabulary_columns(head)):
        words = distinct_words(names)
        words = words.only(seen.counts(head, words.hashes).totals == 0)
        seen.put(words.hashes, TOTALS, np.ones(len(words.hashes), np.int64))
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

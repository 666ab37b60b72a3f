"""Keep a model within its memory budget, in steps short enough to run beside live traffic.

Each step is one commit, so a pruner that dies leaves nothing to clean up. A word is dropped only
if no retained document has it. So unlearning never takes a count that belongs to another document.
"""

import random
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from streamnb.arrays import strings
from streamnb.arrays.bags import distinct_words
from streamnb.arrays.counts import TOKENS, VOCABULARY
from streamnb.classifier.applying import counted_head
from streamnb.classifier.recent_words import RecentWords
from streamnb.store import ledger
from streamnb.store.cells import changed_cells
from streamnb.store.head import Head
from streamnb.store.interface import Change, Conflict, Store, Transaction
from streamnb.store.keys import LEDGER, column_name, vocabulary_columns

# Shares of the budget: what pruning brings the model down to, and the most that the retained
# documents and the ledger may keep. The words get all that those two leave.
_AIM, _RETAINED, _LEDGER = 0.97, 0.12, 0.10
_SAMPLE = 5000
_MOST_DROPPED = 2000


def is_time_to_measure(before: Head, after: Head) -> bool:
    """Whether a commit passed one of the marks, about 1% of the budget apart, where we look."""
    # The journal has about a quarter of the bytes that Redis needs for new words.
    stride = after.settings.memory_budget // 400
    return before.books.journal_end // stride != after.books.journal_end // stride


def prune(store: Store) -> None:
    """Prune until the model is within its budget."""
    recent, share = RecentWords(), 1.0
    while (head := store.head()) and _is_over(head, store.memory(head), share):
        with suppress(Conflict), store.writing(freeing=True) as transaction:
            change = transaction.head and _step(store, transaction, transaction.head, recent)
            if not change:
                break
            transaction.commit(change)
            share = _AIM


def _is_over(head: Head, memory: dict[str, int], share: float) -> bool:
    return sum(memory.values()) > share * head.settings.memory_budget


def _step(store: Store, transaction: Transaction, head: Head, recent: RecentWords) -> Change | None:
    memory, budget = store.memory(head), head.settings.memory_budget
    if (retained := memory.get("retained", 0)) > _RETAINED * budget:
        return _shorten_window(head, 1 - _AIM * _RETAINED * budget / retained)
    if memory.get(LEDGER, 0) > _LEDGER * budget:
        change = _drop_records(store, head)
    else:
        recent.update(transaction, head)
        change = _drop_words(store, transaction, head, recent)
    if change:
        return change
    # Too much is too recent to drop, so let it age.
    recent.forget()
    return _shorten_window(head, 0.2)


def _sample(store: Store, head: Head, name: str, size: int) -> list[bytes]:
    """Return about `size` fields of a hash, each followed by its value."""
    # Any number is a place to start a scan from.
    _, found = store.scan(head, name, random.getrandbits(31), size)
    # One that starts near the end finds too little: under half, as `found` has two items a field.
    return found if len(found) >= size else store.scan(head, name, 0, size)[1]


def _shorten_window(head: Head, share: float) -> Change | None:
    """Drop a share of the retained documents."""
    windows = dict(head.books.windows)
    retained = sum(window.size for window in windows.values())
    if not retained:
        return None
    steps = min(int(share * retained) + 1, retained, _MOST_DROPPED)
    dropped = [ledger.drop_oldest(windows) for _ in range(steps)]
    changed = replace(head, books=replace(head.books, windows=windows))
    return Change(changed, hashes=ledger.retained_hashes(dict.fromkeys(dropped)))


def _drop_records(store: Store, head: Head) -> Change | None:
    """Forget the oldest documents' identities. Their counts stay."""
    found = _sample(store, head, LEDGER, _SAMPLE)
    records = zip(found[::2], map(ledger.decode_record, found[1::2]), strict=True)
    oldest = sorted(records, key=lambda each: each[1].submitted)[: len(found) // 10 + 1]
    dropped = [
        key
        for key, record in oldest
        if ledger.split_key(key.decode())[1] or not ledger.is_retained(head.books.windows, record)
    ]
    if 2 * len(dropped) < max(len(oldest), 1):
        return None
    return Change(head, hashes={LEDGER: dict.fromkeys(dropped)})


def _drop_words(
    store: Store, transaction: Transaction, head: Head, recent: RecentWords
) -> Change | None:
    """Drop the rarest of a sample of the stale words."""
    sample = distinct_words(strings.from_list(_sample_words(store, head)))
    stale = sample.only(~recent.may_hold(sample.hashes))
    # With few stale words to choose from, telling ones would go while fresh noise stays.
    if 2 * len(stale.hashes) <= len(sample.hashes):
        return None
    totals = transaction.counts(stale).totals
    # The rarest quarter, and others as rare, which a later sample would only have to find again.
    rarest = np.flatnonzero(totals <= np.quantile(totals, 0.25, method="lower"))
    words = stale.only(rarest[: min(len(totals) // 2 + 1, _MOST_DROPPED)])
    before = transaction.counts(words)
    after = before.widened(len(before.documents))  # A copy.
    after.tokens[:] -= before.words.sum(axis=0)
    after.overall[VOCABULARY] -= len(words.hashes)
    after.overall[TOKENS] -= before.totals.sum()
    for array in (after.words, after.corrections, after.totals, after.selected):
        array.fill(0)
    return Change(counted_head(head, before, after), changed_cells(head, words, before, after))


def _sample_words(store: Store, head: Head) -> list[bytes]:
    """Take from each class in proportion to its words, so that all lose the same share."""
    names = [column_name(head, column) for column in vocabulary_columns(head)]
    sizes = store.lengths(head, names)
    if not any(sizes):
        return []
    shares = np.random.default_rng().multinomial(_SAMPLE, np.divide(sizes, sum(sizes)))
    words = []
    for name, share in zip(names, shares.tolist(), strict=True):
        found = _sample(store, head, name, share)[::2] if share else []
        # Redis gives the whole of a small hash, however little is asked for.
        words += random.sample(found, share) if len(found) > 2 * share else found
    random.shuffle(words)  # Of equally rare words the first are dropped, so no class may lead.
    return words

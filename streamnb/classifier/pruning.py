"""Keep a model within its memory budget, in steps short enough to run beside live traffic.

Each step is one commit, so a pruner that dies leaves nothing to clean up. Only words last counted
before the horizon are dropped, and only documents learned from it on can be unlearned. So
unlearning never takes a count that belongs to another document.
"""

import random
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from streamnb.arrays import strings
from streamnb.arrays.bags import distinct_words
from streamnb.classifier.applying import counted_head
from streamnb.store import ledger
from streamnb.store.cells import changed_cells
from streamnb.store.head import Head
from streamnb.store.interface import Change, Conflict, Store, Transaction
from streamnb.store.keys import LEDGER, VOCABULARY

# Shares of the budget. The words get all that these leave.
_AIM, _RETAINED, _LEDGER = 0.97, 0.12, 0.10
_SAMPLE = 6000
_MOST_DROPPED = 2000


def is_time_to_measure(before: Head, after: Head) -> bool:
    """Whether a commit passed one of the marks, about 2% of the budget apart, where we look."""
    # The journal has about an eighth of the bytes that Redis needs for new words.
    stride = after.settings.memory_budget // 400
    return before.books.journal_end // stride != after.books.journal_end // stride


def prune(store: Store) -> int:
    """Prune until the model is within its budget. Return how many steps that took."""
    steps = 0
    while (head := store.head()) and _excess(
        head, store.memory(head), 1 if steps == 0 else _AIM
    ) > 0:
        with suppress(Conflict), store.writing(freeing=True) as transaction:
            change = transaction.head and _step(store, transaction, transaction.head)
            if not change:
                break
            transaction.commit(change)
            steps += 1
    return steps


def _excess(head: Head, memory: dict[str, int], share: float) -> float:
    return sum(memory.values()) - share * head.settings.memory_budget


def _step(store: Store, transaction: Transaction, head: Head) -> Change | None:
    memory, budget = store.memory(head), head.settings.memory_budget
    if (retained := memory.get("retained", 0)) > _RETAINED * budget:
        change = _shorten_window(transaction, head, 1 - _AIM * _RETAINED * budget / retained)
    elif memory.get(LEDGER, 0) > _LEDGER * budget:
        change = _drop_records(store, head)
    else:
        change = _drop_words(store, transaction, head)
    # Too much is too recent to drop, so let it age.
    return change or _shorten_window(transaction, head, 0.2)


def _sample(store: Store, head: Head, name: str) -> tuple[list[bytes], list[bytes]]:
    # Any number is a place to start a scan from.
    _, found = store.scan(head, name, random.getrandbits(31), _SAMPLE)
    if len(found) < _SAMPLE:
        _, found = store.scan(head, name, 0, _SAMPLE)
    return found[::2], found[1::2]


def _shorten_window(transaction: Transaction, head: Head, share: float) -> Change | None:
    """Drop a share of the retained documents, and move the horizon up to the oldest left."""
    books, windows, dropped = head.books, dict(head.books.windows), []
    retained = sum(window.next - window.first for window in windows.values())
    for _ in range(min(int(share * retained) + 1, retained, _MOST_DROPPED)):
        dropped.append(ledger.drop_oldest(windows))
    horizon = books.revision + 1
    if windows and (longest := ledger.longest(windows)):
        slots = [(longest[0], n) for n in range(longest[1].first, longest[1].next)[:50]]
        oldest = ledger.decode_retained(list(ledger.fetch_retained(transaction, slots).values()))
        horizon = min(oldest.revisions, default=books.horizon if slots else horizon)
    if not dropped and books.horizon >= books.revision:
        return None
    changed = replace(books, windows=windows, horizon=max(horizon, books.horizon))
    return Change(
        replace(head, books=changed), hashes=ledger.retained_hashes(dict.fromkeys(dropped))
    )


def _drop_records(store: Store, head: Head) -> Change | None:
    """Forget the oldest documents' identities. Their counts stay."""
    keys, values = _sample(store, head, LEDGER)
    revisions = np.array([ledger.decode_record(value).revision for value in values])
    oldest = np.argsort(revisions)[: len(keys) // 5 + 1]
    dropped = [keys[place] for place in oldest if revisions[place] < head.books.horizon]
    return (
        Change(head, hashes={LEDGER: dict.fromkeys(dropped)})
        if 2 * len(dropped) >= max(len(oldest), 1)
        else None
    )


def _drop_words(store: Store, transaction: Transaction, head: Head) -> Change | None:
    """Drop the rarest and stalest of a sample of the words."""
    names, values = _sample(store, head, VOCABULARY)
    totals, last_counted = np.array(b" ".join(values).split(), np.int64).reshape(-1, 2).T
    stale = np.flatnonzero(last_counted < head.books.horizon)
    # With few stale words to choose from, telling ones would go while fresh noise stays.
    if 2 * len(stale) <= len(names):
        return None
    worth = totals[stale] / (head.books.revision + 1 - last_counted[stale])
    chosen = stale[np.argsort(worth)[: min(len(stale) // 4 + 1, _MOST_DROPPED)]]
    words = distinct_words(strings.from_list([names[place] for place in chosen]))
    before = transaction.counts(words)
    after = before.widened(len(before.documents))
    after.tokens[:] -= before.words.sum(axis=0)
    after.overall[:] -= 0, len(words.hashes), before.totals.sum()
    for array in (after.words, after.corrections, after.totals, after.selected):
        array.fill(0)
    return Change(counted_head(head, before, after), changed_cells(words, before, after))

"""Keep a model within its memory budget, in steps short enough to run beside live traffic.

Each step is one commit, so a pruner that dies leaves nothing to clean up. A word is dropped only
if no retained document has it. So unlearning never takes a count that belongs to another document.
"""

import logging
import random
from itertools import islice

import numpy as np
from msgspec.structs import replace

from streamnb.arrays import strings
from streamnb.arrays.bags import distinct_words
from streamnb.arrays.counts import TOKENS, VOCABULARY
from streamnb.arrays.jit import Array
from streamnb.classifier.change import counted_state
from streamnb.classifier.reports import still_count
from streamnb.store import identities, ledger
from streamnb.store.interface import Change, Store, Transaction
from streamnb.store.keys import LEDGER, counter_hash, shared_names, vocabulary_counters
from streamnb.store.ledger import decode_retained, fetch_retained
from streamnb.store.state import ModelState, Window
from streamnb.store.updates import word_updates
from streamnb.values.errors import StreamnbError, Unavailable

log = logging.getLogger("streamnb")

_FORGETTING = (
    "The memory budget has no room for more identities, so the oldest are being forgotten. "
    "Learning such a document again counts it twice."
)
# Shares of the budget: what pruning brings the model down to, and the most that may go to retained
# documents, to the ledger, and to its records of other documents. The words get all that is left.
_AIM, _RETAINED, _LEDGER, _OLD_RECORDS = 0.97, 0.12, 0.10, 0.04
_FEWEST_FILED = 0.1  # Of a sample of the ledger.
# A hash that has lost this share of its fields is worth repacking. Its index has a power of two of
# pointers, at least one for each field that it has had.
_SHRUNK, _POINTER_BYTES = 0.25, 8
_SAMPLE = 5000
_MOST_DROPPED = 2000
_DOCUMENTS_AT_A_TIME = 500
_BITS_PER_WORD = 4


def is_time_to_measure(before: ModelState, after: ModelState) -> bool:
    """Whether a commit passed one of the points, about 1% of the budget apart, where we look."""
    # The journal has about a quarter of the bytes that Redis needs for new words.
    stride = after.settings.memory_budget // 400
    return before.journal_end // stride != after.journal_end // stride


class Pruner:
    """One run of pruning. It starts above the budget, and ends a little below it."""

    def __init__(self, store: Store) -> None:
        self._store, self._recent, self._share = store, RecentWords(), 1.0
        self._memory: dict[str, int] = {}
        self._longest: dict[str, int] = {}  # By hash, the most fields that its index has held.
        self._may_repack = True

    def is_needed(self) -> bool:
        if not (state := self._store.state()):
            return False
        self._memory = self._store.memory(state)
        return sum(self._memory.values()) > self._share * state.settings.memory_budget

    def step(self, transaction: Transaction) -> bool:
        """Commit one step, after `is_needed`. Return False if nothing is left that can go."""
        if not (state := transaction.state):
            return False
        self._share = _AIM
        if name := self._worth_repacking(state):
            try:
                transaction.commit(Change(state, repacked=(name,)))
                del self._longest[name]
            except Unavailable:
                raise
            except StreamnbError:  # The server denies the commands, so more words must go.
                self._may_repack = False
        elif change := self._choose(transaction, state):
            transaction.commit(change)
        else:
            return False
        return True

    def _worth_repacking(self, state: ModelState) -> str | None:
        """Return a hash with too large an index, once such indexes are all that is too much."""
        excess = sum(self._memory.values()) - _AIM * state.settings.memory_budget
        if not (
            self._may_repack and (self._longest or excess > _SHRUNK * state.settings.memory_budget)
        ):
            return None
        names, savings = shared_names(state), {}
        for name, length in zip(names, self._store.lengths(state, names), strict=True):
            longest = self._longest[name] = max(self._longest.get(name, 0), length)
            if 0 < length <= (1 - _SHRUNK) * longest:
                savings[name] = _POINTER_BYTES * (
                    2 ** longest.bit_length() - 2 ** length.bit_length()
                )
        return (
            max(savings, key=savings.__getitem__) if sum(savings.values()) >= excess > 0 else None
        )

    def _choose(self, transaction: Transaction, state: ModelState) -> Change | None:
        budget = state.settings.memory_budget
        if (retained := self._memory.get("retained", 0)) > _RETAINED * budget:
            return _shorten_window(transaction, state, 1 - _AIM * _RETAINED * budget / retained)
        if identities.excess(state):
            if not state.identities.forgotten:
                log.warning(_FORGETTING)
            return identities.forget(transaction, state)
        if change := self._shrink_ledger(transaction, state):
            return change
        self._recent.update(transaction, state)
        if change := _drop_words(self._store, transaction, state, self._recent):
            return change
        # Too much is too recent to drop, so let it age.
        self._recent.forget()
        return _shorten_window(transaction, state, 0.2)

    def _shrink_ledger(self, transaction: Transaction, state: ModelState) -> Change | None:
        share = self._memory.get(LEDGER, 0) / state.settings.memory_budget
        if share <= _OLD_RECORDS:
            return None
        (records,) = self._store.lengths(state, [LEDGER])
        old = 1 - sum(window.documents for window in state.windows.values()) / max(records, 1)
        # A sample that is nearly all retained documents' records would cost much and free little.
        is_worth_filing = share * old > _OLD_RECORDS or (share > _LEDGER and old > _FEWEST_FILED)
        if is_worth_filing and (change := _file_records(self._store, transaction, state)):
            return change
        return _shorten_window(transaction, state, 0.2) if share > _LEDGER else None


def _sample(store: Store, state: ModelState, name: str, size: int) -> list[bytes]:
    """Return about `size` fields of a hash, some perhaps twice, each followed by its value."""
    # Any number is a place to start a scan from.
    _, found = store.scan(state, name, random.getrandbits(31), size)
    # One that starts near the end goes on from the beginning. `found` has two items a field.
    missing = size - len(found) // 2
    return found + store.scan(state, name, 0, missing)[1] if missing > 0 else found


def _shorten_window(transaction: Transaction, state: ModelState, share: float) -> Change | None:
    """Drop a share of the retained documents."""
    retained = sum(window.size for window in state.windows.values())
    if not retained:
        return None
    steps = min(int(share * retained) + 1, retained, _MOST_DROPPED)
    windows = ledger.Windows(state.windows)
    dropped = [windows.drop_oldest() for _ in range(steps)]
    changed = replace(state, windows=ledger.without_holes(transaction, windows.by_label, dropped))
    return Change(changed, hashes=ledger.retained_hashes(dict.fromkeys(dropped)))


def _file_records(store: Store, transaction: Transaction, state: ModelState) -> Change | None:
    """Keep only the identities of the oldest documents that can no longer be undone."""
    found = _sample(store, state, LEDGER, _SAMPLE)
    records = dict(
        zip(map(bytes.decode, found[::2]), map(ledger.decode_record, found[1::2]), strict=True)
    )
    personal = {key: record for key, record in records.items() if ledger.split_key(key)[1]}
    needed = still_count(transaction, personal)
    needed |= {
        k
        for k, each in records.items()
        if k not in personal and ledger.is_retained(state.windows, each)
    }
    oldest = sorted(records.keys() - needed, key=lambda key: records[key].rank[1])
    if len(oldest) <= _FEWEST_FILED * len(records):
        return None
    # A report that no longer counts needs no identity, since repeating it must count again.
    return identities.file(
        transaction,
        state,
        {
            key: replace(records[key], is_forgettable=True) if key in personal else records[key]
            for key in oldest[: min(len(records) // 3 + 1, _MOST_DROPPED)]
        },
    )


def _drop_words(
    store: Store, transaction: Transaction, state: ModelState, recent: RecentWords
) -> Change | None:
    """Drop the rarest of a sample of the stale words."""
    sample = distinct_words(strings.from_list(_sample_words(store, state)))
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
    return Change(counted_state(state, before, after), word_updates(state, words, before, after))


def _sample_words(store: Store, state: ModelState) -> list[bytes]:
    """Take from each class in proportion to its words, so that all lose the same share."""
    names = [counter_hash(state.labels, column) for column in vocabulary_counters(state)]
    sizes = store.lengths(state, names)
    if not any(sizes):
        return []
    shares = np.random.default_rng().multinomial(_SAMPLE, np.divide(sizes, sum(sizes)))
    words = []
    for name, share in zip(names, shares.tolist(), strict=True):
        found = list(dict.fromkeys(_sample(store, state, name, share)[::2])) if share else []
        # Redis gives the whole of a small hash, however little is asked for.
        words += random.sample(found, share) if len(found) > 2 * share else found
    random.shuffle(words)  # Of equally rare words the first are dropped, so no class may lead.
    return words


class RecentWords:
    """Which words the retained documents have, and pruning must therefore spare.

    Reading the documents now and then costs far less than writing a date for every word learned.
    It keeps a bit for each word's hash. Words that share one are all spared, which does no harm.
    """

    def __init__(self) -> None:
        self._state: ModelState | None = None
        self._bits = np.zeros(1, np.bool_)

    def update(self, transaction: Transaction, state: ModelState) -> None:
        """Mark the words of the documents that have been learned since the last update."""
        if self._state and transaction.follows(self._state):
            # A class that was dropped and has come again numbers its documents afresh.
            gone = _classes(self._state) - _classes(state)
            marked = self._state.windows | {label: Window() for label, _ in gone}
        else:
            marked = {}
            self._bits = np.zeros(1 << (_BITS_PER_WORD * state.vocabulary).bit_length(), np.bool_)
        self._state = None
        slots = (
            (label, serial)
            for label, window in state.windows.items()
            for serial in range(max(window.first, marked.get(label, Window()).next), window.next)
        )
        while some := list(islice(slots, _DOCUMENTS_AT_A_TIME)):
            documents = decode_retained(list(fetch_retained(transaction, some).values()))
            self._bits[self._places(documents.features.names.hashes())] = True
            transaction.renew_lease()
        transaction.check()  # Or what we read may belong to no one state.
        self._state = state

    def forget(self) -> None:
        """Make the next update start afresh, and so free the words of dropped documents."""
        self._state = None

    def may_hold(self, hashes: Array) -> Array:
        return self._bits[self._places(hashes)]

    def _places(self, hashes: Array) -> Array:
        return hashes.view(np.int64) & (len(self._bits) - 1)


def _classes(state: ModelState) -> set[tuple[str, int]]:
    return set(zip(state.labels, state.class_ids, strict=True))

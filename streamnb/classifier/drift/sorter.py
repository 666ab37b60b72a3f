"""Let the newer lessons of two classes sort the older documents of the first."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from streamnb.arrays.bags import Bags, collect
from streamnb.arrays.jit import Array
from streamnb.classifier.drift.watch import Sign
from streamnb.rules.sums import sum_words
from streamnb.store import ledger
from streamnb.store.interface import Transaction
from streamnb.store.ledger import Slot
from streamnb.store.sparse import sparse_counts
from streamnb.store.state import ModelState

_NEARER = 1.3
_NEIGHBOURS = 2
_MOST_NEWER = 60
# A few lessons overstate the share, so it is reckoned as if this many more had stayed.
_CAUTION = 2
# With fewer lessons that stayed than this, for each that left, the whole class is on its way.
_FEW = 0.3
_ROUNDS, _MARGIN = 2, 1.5
# Beside the old class, the new one is 0.3 as near to a topic that has moved, and 0.9 to its own.
_RIVALRY = 0.55
_FEWEST_OLDER = 30  # Fewer show too little of their class, and are soon outweighed anyway.
_OLDER_AT_A_TIME, _MOST_RIVALS = 1000, 3000
# Lessons on a topic that has moved reach about 1, those on a new one 0.5, on a kindred one 0.7.
_AT_HOME, _SAMPLE = 0.75, 40
_RIVALS, _STAYED = 0, 2  # Among the groups of documents in `drifted`.
_NO_ROOM = np.zeros(1, np.int64)


def pair_of(state: ModelState | None, sign: Sign) -> tuple[str, str] | None:
    """Return a drift's labels; None if its classes have since changed, or its moves were undone."""
    latest = sign.contradictions[-1]
    if not (state and latest in state.watch.contradictions):
        return None
    labels = dict(zip(state.class_ids, state.labels, strict=True))
    is_whole = latest.old in labels and latest.new in labels
    return (labels[latest.old], labels[latest.new]) if is_whole else None


def older_serials(state: ModelState | None, sign: Sign) -> list[range]:
    """Return the old class's documents from before the contradictions, in parts to sort."""
    if not (state and (pair := pair_of(state, sign))):
        return []
    older = range(state.windows[pair[0]].first, sign.contradictions[0].old_next)
    parts = math.ceil(len(older) / _OLDER_AT_A_TIME)
    return [older[part::parts] for part in range(parts)]


def drifted(sign: Sign, serials: range, transaction: Transaction) -> list[Slot]:
    """Return those of some older documents that now belong to the new class."""
    state = transaction.state
    if not (state and (pair := pair_of(state, sign))):
        return []
    old, new = pair
    newer = range(sign.contradictions[0].old_next, state.windows[old].next)[-_MOST_NEWER:]
    first = sign.contradictions[0]
    # Once this drift has moved documents, those most like the lessons are in the new class.
    is_guarded = not ((first.old, first.new) in state.watch.moving or _is_merging(state, pair))
    older = _fetch(transaction, old, serials)
    if len(older) < (_FEWEST_OLDER if is_guarded else 1):
        return []
    if not (left := _fetch(transaction, new, [each.serial for each in sign.contradictions])):
        return []
    stayed = _fetch(transaction, old, newer)
    earlier = range(state.windows[new].first, first.serial)[-_MOST_RIVALS:] if is_guarded else ()
    rivals = _fetch(transaction, new, earlier)
    groups = rivals, older, stayed, left
    retained = ledger.decode_retained([each for group in groups for each in group.values()])
    words, bags = collect(retained.features, presence=True)
    totals = transaction.gathered(words, partial(sparse_counts, len(state.labels), _NO_ROOM)).totals
    rarity = np.log((state.documents + 1) / (totals + 1))
    group_of = np.repeat(np.arange(len(groups)), list(map(len, groups)))

    def vectors_without(group: int) -> _Vectors:
        return _Vectors(bags.take(np.flatnonzero(group_of != group)), rarity)

    if is_guarded and not _are_at_home(vectors_without(_STAYED), len(rivals), len(older)):
        return []
    share = sign.share * len(left) / (len(left) + _CAUTION)
    chosen = _sorted(vectors_without(_RIVALS), len(stayed), len(left), share)
    return list(map(list(older).__getitem__, chosen))


def _is_merging(state: ModelState, pair: tuple[str, str]) -> bool:
    """Whether most of a class has gone to the other, so that a pause is only for lack of cases."""
    left = state.class_documents[state.labels.index(pair[0])]
    return any((it.old, it.new) == pair and it.documents > 2 * left for it in state.drifts)


def _fetch(transaction: Transaction, label: str, serials: Iterable[int]) -> dict[Slot, bytes]:
    return ledger.fetch_retained(transaction, [(label, serial) for serial in serials])


def _are_at_home(vectors: _Vectors, rivals: int, older: int) -> bool:
    """Whether the lessons that left belong with the old class's documents, and not the new one's.

    The documents come in the order new class, old class, lessons. The first lessons on a new topic
    contradict some class too, but nothing in it is like them. And a large class of many topics has
    weak evidence for each, so its lessons contradict any small class that is akin to one.
    """
    sample = min(older, _SAMPLE)
    to_rivals, to_older, _ = np.split(
        vectors.cosines(rivals + older - sample), [rivals, rivals + older]
    )
    np.fill_diagonal(to_older[older - sample :], 0)
    usual, found = np.split(_nearness(to_older.T), [sample])
    lead = _RIVALRY * found - _nearness(to_rivals.T)[sample:]
    return bool(np.median(found) >= _AT_HOME * np.median(usual) and np.median(lead) > 0)


def _sorted(vectors: _Vectors, stayed: int, left: int, share: float) -> Array:
    """Return which older documents go. After them come the lessons that stayed, then that left."""
    older = len(vectors.lengths) - stayed - left
    to_stayed, to_left = map(_nearness, np.split(vectors.cosines(older)[:older], [stayed], axis=1))
    chosen = _best(to_left - _NEARER * to_stayed, share)
    if stayed < _FEW * left:
        return np.sort(chosen)
    # A few lessons cover a topic thinly, so the documents nearest to them help to find the rest.
    chosen = chosen[: math.ceil(len(chosen) / 2)]
    for _ in range(_ROUNDS):
        goes = np.zeros(len(vectors.lengths), bool)
        goes[chosen] = goes[-left:] = True
        lead = vectors.closeness(goes) - vectors.closeness(~goes)
        chosen = _best(lead[:older], _MARGIN * share)
    return np.sort(chosen)


def _best(lead: Array, share: float) -> Array:
    """Return the places of the highest leads above zero, up to a share of them all."""
    order = np.argsort(-lead, kind="stable")[: round(share * len(lead))]
    return np.asarray(order[lead[order] > 0])


def _nearness(cosines: Array) -> Array:
    return np.asarray(np.sort(cosines, axis=1)[:, -_NEIGHBOURS:].sum(axis=1) / _NEIGHBOURS)


class _Vectors:
    """Documents as vectors of length one, in which a word weighs by its rarity."""

    def __init__(self, bags: Bags, rarity: Array) -> None:
        self._bags, self._squares, self._sizes = bags, rarity**2, np.diff(bags.bounds)
        self.lengths = np.sqrt(np.maximum(sum_words(bags, self._squares[:, None])[:, 0], 1e-12))

    def cosines(self, first: int) -> Array:
        """Return the cosine of each document with each one from the `first` on."""
        bags, sizes = self._bags, self._sizes[first:]
        rows = bags.rows[bags.bounds[first] :]
        # Only the words of those few count, so all others can share one row of zeros.
        shared, places = np.unique(rows, return_inverse=True)
        weights = np.zeros((len(shared) + 1, len(sizes)))
        weights[places + 1, np.repeat(np.arange(len(sizes)), sizes)] = self._squares[rows]
        renumbered = np.zeros(len(self._squares), np.int32)
        renumbered[shared] = np.arange(1, len(shared) + 1)
        products = sum_words(bags._replace(rows=renumbered[bags.rows]), weights)
        return np.asarray(products / self.lengths[:, None] / self.lengths[first:])

    def closeness(self, group: Array) -> Array:
        """Return minus half each document's squared distance to a group's mean, plus a constant.

        No document's product with itself counts, or a small group would seem far from all.
        """
        entries = np.repeat(group / self.lengths, self._sizes)
        total = np.bincount(self._bags.rows, entries, len(self._squares))
        products = sum_words(self._bags, (total * self._squares)[:, None])[:, 0] / self.lengths
        size = max(group.sum(), 2)
        within = (total**2 @ self._squares - size) / (size * (size - 1))
        return np.asarray((products - group) / (size - group) - within / 2)

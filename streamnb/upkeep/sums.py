"""Check a model's counters against each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.store.head import Head
from streamnb.store.keys import COUNTS, VOCABULARY, column_name
from streamnb.store.wire import Wire
from streamnb.upkeep.snapshot import read_model

_NOT_A_COUNT = -1


def wrong_sums(wire: Wire, model: str) -> list[str]:
    """Describe each way in which the counters disagree."""
    tally = _Tally()
    head = read_model(wire, model, tally, lambda name: name.startswith(("counts:", VOCABULARY)))
    return list(_compare(head, tally))


class _Tally:
    """A `Sink` that keeps 16 bytes for each count: its word's hash, and its value."""

    def start(self) -> None:
        self._parts: defaultdict[str, list[Array]] = defaultdict(list)

    def add(self, name: str, fields: Sequence[bytes], values: Sequence[bytes | None]) -> None:
        self._parts[name].append(np.array([list(map(hash, fields)), list(map(_count, values))]))

    def take(self, name: str) -> tuple[Array, Array]:
        """Return a hash's words, sorted, and their last values."""
        parts = [np.empty((2, 0), np.int64), *self._parts.pop(name, ())]
        words, values = np.hstack(parts)[:, ::-1]
        words, last = np.unique(words, return_index=True)
        values = values[last]
        return words[values != 0], values[values != 0]


def _count(value: bytes | None) -> int:
    if value is None:
        return 0
    digits = value.partition(b" ")[0]
    return (digits.isdigit() and len(digits) < 19 and int(digits)) or _NOT_A_COUNT


def _compare(head: Head, tally: _Tally) -> Iterator[str]:
    words, totals = tally.take(VOCABULARY)
    sums = [("|V|", head.vocabulary, len(words)), ("The total", head.tokens, totals.sum())]
    accounted, strays = np.zeros_like(totals), 0
    # A document with several labels counts once in the totals, and once for each label.
    combine = np.maximum if head.settings.multi_label else np.add
    for column, label in enumerate(head.books.labels):
        own, counts = tally.take(column_name(head, COUNTS + column))
        sums.append((f"count({label})", head.class_tokens[column], counts.sum()))
        places = np.searchsorted(words, own)
        known = (places < len(words)) & (counts > 0)
        known[known] = words[places[known]] == own[known]
        strays += len(own) - int(known.sum())
        accounted[places[known]] = combine(accounted[places[known]], counts[known])
    if not head.settings.multi_label:
        sums.append(("N", head.documents, sum(head.class_documents)))
    for name, stored, summed in sums:
        if stored != summed:
            yield f"{name} is {stored:,}, but its parts add up to {summed:,}."
    differs = accounted > totals if head.settings.multi_label else accounted != totals
    if wrong := strays + int(differs.sum()):
        yield f"Counts disagree with their words' totals in {wrong:,} places."

"""Carry out a plan on its words' counts, and say what must be written."""

import numpy as np
from msgspec.structs import replace

from streamnb.arrays import spectrum
from streamnb.arrays.bags import Bags, collect, merge
from streamnb.arrays.counts import Counts
from streamnb.arrays.strings import Strings
from streamnb.classifier.planning import Plan
from streamnb.rules import gaussian, rule_of
from streamnb.rules.counting import FORGET, LEARN, REHEARSE, Steps, label_table
from streamnb.store import ledger
from streamnb.store.cells import changed_cells
from streamnb.store.head import Head
from streamnb.store.interface import Change, Transaction
from streamnb.store.keys import LEDGER
from streamnb.store.ledger import Numbers, Slot
from streamnb.store.table import packed_spectrum
from streamnb.values.errors import StreamnbError


def carry_out(
    plan: Plan,
    parts: list[tuple[Strings, Bags]],
    numbers: list[Numbers],
    head: Head,
    transaction: Transaction,
) -> Change:
    """`parts` and `numbers` are the features of the batch's lessons."""
    lessons, columns = len(numbers), plan.columns
    found = ledger.fetch_retained(transaction, set(plan.slots) - plan.added.keys())
    places = plan.added | {slot: place for place, slot in enumerate(found, lessons)}
    documents = np.array([places.get(slot, -1) for slot in plan.slots], np.int64)
    actions, is_kept = np.array(plan.actions, np.int64), documents >= 0
    if FORGET in actions[~is_kept]:
        transaction.check()
        raise StreamnbError("A learned document's features were deleted from Redis.")
    if found:
        retained = ledger.decode_retained(list(found.values()))
        words, bags = collect(retained.features, presence=False)
        parts = [*parts, (words.text(), bags)]
        columns, numbers = columns + retained.columns, numbers + retained.numbers

    words, bags = merge(parts)
    before = transaction.counts(words).widened(len(plan.labels))
    after = before.widened(len(plan.labels))
    steps = Steps(actions[is_kept], documents[is_kept], label_table(columns, len(plan.labels)))
    rule_of(head.settings).learn(bags, after, steps)

    changed = replace(counted_head(head, before, after), books=plan.books())
    if any(numbers):
        changed = replace(changed, moments=_moments(head, steps, numbers, plan.labels, columns))
    encoded = ledger.encode_retained(words, bags, columns[:lessons], numbers[:lessons])
    kept: dict[Slot, bytes | None] = {slot: encoded[place] for slot, place in plan.added.items()}
    hashes = ledger.retained_hashes(kept | dict.fromkeys(plan.dropped))
    hashes[LEDGER] = ledger.encode_records(plan.records)
    return Change(changed, changed_cells(head, words, before, after), hashes)


def counted_head(head: Head, before: Counts, after: Counts) -> Head:
    """Return the head with the counters that some words' change leaves."""
    documents, vocabulary, tokens = after.overall.tolist()
    return replace(
        head,
        documents=documents,
        vocabulary=vocabulary,
        tokens=tokens,
        class_documents=tuple(after.documents.tolist()),
        class_tokens=tuple(after.tokens.tolist()),
        spectrum=_spectrum(head, before, after),
    )


def _moments(
    head: Head, steps: Steps, numbers: list[Numbers], labels: list[str], columns: list[list[int]]
) -> gaussian.Moments:
    moments = {feature: dict(by_label) for feature, by_label in head.moments.items()}
    for action, place in zip(steps.actions.tolist(), steps.documents.tolist(), strict=True):
        if action < REHEARSE:
            own = [labels[column] for column in columns[place]]
            gaussian.count(moments, numbers[place] or {}, own, 1 if action == LEARN else -1)
    return moments


def _spectrum(head: Head, before: Counts, after: Counts) -> bytes:
    if not (head.books.restricted or rule_of(head.settings).needs_spectrum):
        return b""
    rows = before.selected if head.books.restricted else slice(None)
    multi_label = head.settings.multi_label
    standing = before.spectrum
    if multi_label:
        standing = spectrum.with_new_labels(
            standing, range(len(head.books.labels), len(after.documents))
        )
    old, new = (
        spectrum.spectrum_of(each.words[rows], each.totals[rows], multi_label)
        for each in (before, after)
    )
    return packed_spectrum(spectrum.combined((1, standing), (-1, old), (1, new)))

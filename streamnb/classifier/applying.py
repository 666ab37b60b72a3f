"""Carry out a plan on its words' counts, and say what must be written."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from streamnb.arrays import bags as bagging
from streamnb.arrays import spectrum
from streamnb.arrays.bags import Features
from streamnb.arrays.counts import Counts
from streamnb.classifier.planning import Plan
from streamnb.rules import gaussian, rule_of
from streamnb.rules.counting import FORGET, LEARN, REHEARSE, Steps
from streamnb.store import ledger
from streamnb.store.cells import changed_cells
from streamnb.store.head import Head
from streamnb.store.interface import Change, Transaction
from streamnb.store.keys import LEDGER
from streamnb.store.ledger import Numbers, Slot
from streamnb.store.table import packed_spectrum
from streamnb.values.errors import StreamnbError


def carry_out(
    plan: Plan, features: Features, numbers: list[Numbers], head: Head, transaction: Transaction
) -> Change:
    """`features` and `numbers` are those of the batch's lessons."""
    lessons = len(numbers)
    columns = [plan.columns.get(place, []) for place in range(lessons)]
    found = ledger.fetch_retained(transaction, {slot for _, slot in plan.steps} - plan.added.keys())
    places = plan.added | {slot: place for place, slot in enumerate(found, lessons)}
    if any(action == FORGET and slot not in places for action, slot in plan.steps):
        transaction.check()
        raise StreamnbError("A learned document's features were deleted from Redis.")
    if found:
        retained = ledger.decode_retained(list(found.values()))
        features = bagging.concatenate([features, retained.features])
        columns, numbers = columns + retained.columns, numbers + retained.numbers

    words, bags = bagging.collect(features, head.settings.count == "presence")
    before = transaction.counts(words).widened(len(plan.labels))
    after = before.widened(len(plan.labels))
    steps = steps_of(plan.steps, places, columns, len(plan.labels))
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


def steps_of(
    planned: Sequence[tuple[int, Slot]],
    places: dict[Slot, int],
    columns: list[list[int]],
    classes: int,
) -> Steps:
    """Return steps as arrays. A slot with no place is empty, and its step is left out."""
    has_label = np.zeros((len(columns), classes), np.bool_)
    has_label.put([place * classes + n for place, each in enumerate(columns) for n in each], True)
    found = [(action, places[slot]) for action, slot in planned if slot in places]
    actions, documents = np.array(found, np.int64).reshape(-1, 2).T.copy()
    return Steps(actions, documents, has_label)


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

"""Carry out a plan, or a rehearsal, on its words' counts, and say what must be written."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, NoReturn

import numpy as np
from msgspec.structs import replace

from streamnb.arrays import histogram
from streamnb.arrays.bags import BATCH_BYTES, Bags, collect, merge
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array
from streamnb.arrays.sparse import SparseCounts, with_full_rows
from streamnb.arrays.strings import Strings
from streamnb.classifier import repair
from streamnb.classifier.forecasts import Forecasts, forecasts_of, with_forecasts
from streamnb.classifier.inputs import runs
from streamnb.classifier.plan import Plan
from streamnb.classifier.precedence import IdentifiedLesson
from streamnb.classifier.vectors import vectors_of
from streamnb.features.featurizer import Featurizer
from streamnb.rules import gaussian, meaning, rule_of
from streamnb.rules.passages import padded_class
from streamnb.rules.steps import FORGET, MOST_MOVED, REHEARSE, Steps, label_table
from streamnb.store import ledger
from streamnb.store.interface import Change, Transaction
from streamnb.store.keys import LEDGER
from streamnb.store.ledger import Numbers, Slot
from streamnb.store.sparse import sparse_counts
from streamnb.store.state import ModelState
from streamnb.store.table import packed_histogram, unpacked_histogram
from streamnb.store.updates import WordUpdates, sparse_updates
from streamnb.store.vector_sums import changed_sums
from streamnb.values.document import Document, content_size
from streamnb.values.errors import StreamnbError


class LessonFeatures:
    """The features of a batch's lessons, in parts for `merge`, and their numbers and vectors."""

    def __init__(self, featurizer: Featurizer, batch: Sequence[IdentifiedLesson]) -> None:
        self.settings, lessons = featurizer.settings, [known.lesson for known in batch]
        contents: list[Any] = [
            "" if each.unlearn or each.is_bare else each.document.full_content for each in lessons
        ]
        titles = ["" if each.unlearn else each.document.title for each in lessons]
        self.parts: list[tuple[Strings, Bags]] = []
        self.vectors: list[bytes] = []
        for run in runs(list(map(content_size, contents)), BATCH_BYTES):
            parsed = featurizer.parse(contents[run], titles[run])
            if self.settings.encoder:
                self.vectors += vectors_of(featurizer, parsed)
            features = featurizer.features(parsed)
            words, bags = collect(features, self.settings.count == "presence")
            self.parts.append((words.text(), bags))
        self.numbers = [numbers_of(each.document) for each in lessons]


def numbers_of(document: Document) -> Numbers:
    return {name: float(n) for name, n in document.numbers.items()} if document.numbers else None


class _Documents:
    """A batch's lessons, and after them some retained documents, with their words' counts.

    Attributes:
        places: Where each retained document is among them. An emptied slot has no place.
        columns, numbers: Each document's classes and numeric features.
        vectors: Each document's vector, if the model has an encoder.
        counts: As `learn` leaves them.
    """

    def __init__(
        self,
        transaction: Transaction,
        class_ids: Sequence[int],
        slots: Iterable[Slot],
        features: LessonFeatures | None = None,
        columns: Sequence[list[int]] = (),
        recalled: Mapping[Slot, bytes] = {},
    ) -> None:
        found = {**ledger.fetch_retained(transaction, slots), **recalled}
        self.places = {slot: place for place, slot in enumerate(found, len(columns))}
        parts, self.numbers = (features.parts, list(features.numbers)) if features else ([], [])
        self.columns = list(columns)
        self.vectors = list(features.vectors) if features else []
        if found or not parts:
            retained = ledger.decode_retained(list(found.values()))
            names, weights, bounds = retained.features  # No document has a word twice.
            parts = [*parts, (names, Bags(bounds, np.arange(names.size), weights))]
            column_of = {each: column for column, each in enumerate(class_ids)}
            if not column_of.keys() >= set(chain.from_iterable(retained.class_ids)):
                raise_damaged(transaction)
            self.columns += ([column_of[each] for each in ids] for ids in retained.class_ids)
            self.numbers += retained.numbers
            self.vectors += retained.vectors
        self.words, self.bags = merge(parts)
        self._transaction = transaction
        self.labels = label_table(self.columns, len(class_ids))

    def copy_features(self, sources: Mapping[int, int]) -> None:
        """Give some documents the features of others, in order."""
        order = np.arange(len(self.numbers))
        for place, source in sources.items():
            order[place], self.numbers[place] = order[source], self.numbers[source]
        self.bags = self.bags.take(order)
        if self.vectors:
            self.vectors = [self.vectors[source] for source in order]

    def learn(self, state: ModelState, steps: Steps) -> None:
        """Read the counts, and change them by some steps."""
        classes, room = self.labels.shape[1], None
        if classes > 2 and not state.settings.multi_label:
            by_document = MOST_MOVED * np.bincount(steps.documents, minlength=len(self.labels))
            by_entry = by_document.repeat(np.diff(self.bags.bounds))
            room = np.bincount(self.bags.rows, by_entry, len(self.words.hashes)).astype(np.int64)
        counts = self._transaction.gathered(self.words, partial(sparse_counts, classes, room))
        self._totals, self._sums = counts.totals.copy(), counts.vector_sums
        self.old_histogram = _histogram_of(state, counts)
        if self.vectors:
            sums, steps = meaning.learn(self.vectors, counts.vector_sums, steps)
            counts = counts._replace(vector_sums=sums)
        rule_of(state.settings).learn(self.bags, counts, steps)
        self.counts = counts

    def updates(self, state: ModelState) -> WordUpdates:
        """Return what has changed, given the state that will be written with it."""
        counts = self.counts
        updates = sparse_updates(state, self.words, counts, self._totals, counts.selected)
        if not self.vectors:
            return updates
        sums = changed_sums(self._sums, counts.vector_sums, state.class_ids)
        return updates._replace(vector_sums=sums)


class Result(NamedTuple):
    """A plan's change, and for how many wrong lessons a rehearsal is then due."""

    change: Change
    wrong_lessons: int
    forecasts: Forecasts | None


def result_of(
    plan: Plan,
    features: LessonFeatures,
    state: ModelState,
    transaction: Transaction,
    full_forecasts: bool = False,
) -> Result:
    lessons, class_ids = len(plan.receipts), plan.classes.ids
    slots = {each for each in plan.subjects if isinstance(each, tuple)} - plan.added.keys()
    documents = _Documents(transaction, class_ids, slots, features, plan.columns, plan.recalled)
    place_of = (plan.added | documents.places).get
    places = np.array(
        [each if isinstance(each, int) else place_of(each, -1) for each in plan.subjects], np.int64
    )
    actions, is_kept = np.array(plan.actions, np.int64), places >= 0
    if FORGET in actions[~is_kept]:
        raise_damaged(transaction)
    if sources := sorted(plan.borrowed.items()):
        documents.copy_features({place: place_of(slot, -1) for place, slot in sources})

    padded = padded_class(state.settings, plan.classes.labels)
    steps = Steps(actions[is_kept], places[is_kept], documents.labels, padded)
    steps = with_forecasts(steps, state, lessons, full_forecasts)
    documents.learn(state, steps)
    words, bags, after = documents.words, documents.bags, documents.counts
    changed, due = plan.applied_to(_counted(state, documents.old_histogram, after)), 0
    if (plan.unlearned or plan.undone) and state.keeps_corrections and class_ids:
        unlearned = np.array([place_of(slot) for slot in plan.unlearned.values()], np.int64)
        suspects, due = repair.retract(state, bags, after, unlearned, steps.labels, plan.undone)
        changed = replace(changed, suspects=suspects)
    if plan.aged:
        changed = replace(
            changed, windows=ledger.without_holes(transaction, changed.windows, plan.aged)
        )
    if any(documents.numbers):
        changed = replace(changed, moments=_moments(changed, steps, documents))

    ids = [[class_ids[column] for column in each] for each in plan.columns]
    encoded = ledger.encode_retained(
        words, bags, ids, documents.numbers[:lessons], documents.vectors[:lessons]
    )
    kept: dict[Slot, bytes | None] = {slot: encoded[place] for slot, place in plan.added.items()}
    hashes = ledger.retained_hashes(kept | dict.fromkeys(plan.dropped))
    hashes[LEDGER] = ledger.encode_records(plan.records)
    change = Change(changed, documents.updates(changed), hashes)
    return Result(change, due, forecasts_of(plan, steps))


def rehearsal_of(
    slots: Sequence[Slot], state: ModelState, transaction: Transaction, action: int
) -> Change:
    """Return the change that rehearsing some retained documents makes."""
    documents = _Documents(transaction, state.class_ids, set(slots))
    places = np.array(
        [documents.places[each] for each in slots if each in documents.places], np.int64
    )
    actions, padded = np.full(len(places), action), padded_class(state.settings, state.labels)
    documents.learn(state, Steps(actions, places, documents.labels, padded))
    return Change(state, documents.updates(state))


def raise_damaged(transaction: Transaction) -> NoReturn:
    transaction.check()  # More likely, another writer came between.
    raise StreamnbError("A learned document's features were deleted from Redis, or changed.")


def counted_state(state: ModelState, before: Counts, after: Counts) -> ModelState:
    """Return the state with the counters that some words' change leaves."""
    return _counted(state, _histogram_of(state, with_full_rows(before)), with_full_rows(after))


def _counted(state: ModelState, old_histogram: Array | None, after: SparseCounts) -> ModelState:
    documents, vocabulary, tokens = after.overall.tolist()
    return replace(
        state,
        documents=documents,
        vocabulary=vocabulary,
        tokens=tokens,
        class_documents=tuple(after.documents.tolist()),
        class_tokens=tuple(after.tokens.tolist()),
        histogram=_changed_histogram(state, old_histogram, after),
    )


def _moments(state: ModelState, steps: Steps, documents: _Documents) -> gaussian.Moments:
    moments = {feature: dict(by_label) for feature, by_label in state.moments.items()}
    for action, place in zip(steps.actions.tolist(), steps.documents.tolist(), strict=True):
        if action < REHEARSE:
            own = [state.labels[column] for column in documents.columns[place]]
            gaussian.count(
                moments, documents.numbers[place] or {}, own, -1 if action == FORGET else 1
            )
    return moments


def _histogram_of(state: ModelState, counts: SparseCounts) -> Array | None:
    """Return some words' part of the model's histogram; None if it keeps none."""
    if not (state.restricted or rule_of(state.settings).needs_histogram):
        return None
    rows, columns, values = counts.words.listed()
    totals = counts.totals
    if state.restricted:
        values, totals = values * counts.selected[rows], totals * counts.selected
    return histogram.of_cells(rows, columns, values, totals, state.settings.multi_label)


def _changed_histogram(state: ModelState, old: Array | None, after: SparseCounts) -> bytes:
    if old is None or (new := _histogram_of(state, after)) is None:
        return b""
    standing = unpacked_histogram(state.histogram)
    if state.settings.multi_label:
        standing = histogram.with_new_labels(
            standing, range(len(state.labels), len(after.documents))
        )
    return packed_histogram(histogram.combined((1, standing), (-1, old), (1, new)))

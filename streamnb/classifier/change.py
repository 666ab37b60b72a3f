"""Carry out a plan, or a rehearsal, on its words' counts, and say what must be written."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NoReturn

import numpy as np
from msgspec.structs import replace

from streamnb.arrays import histogram
from streamnb.arrays.bags import BATCH_BYTES, Bags, collect, merge
from streamnb.arrays.counts import Counts
from streamnb.arrays.strings import Strings
from streamnb.classifier import repair
from streamnb.classifier.calibration import calibrated, is_calibrated
from streamnb.classifier.drift.moves import recorded
from streamnb.classifier.drift.watch import Sign, follows_drift, watched, without_contradictions
from streamnb.classifier.forecasts import Forecasts, forecasts_of, with_forecasts
from streamnb.classifier.inputs import runs
from streamnb.classifier.plan import Plan
from streamnb.classifier.vectors import vectors_of
from streamnb.features.featurizer import Featurizer
from streamnb.rules import gaussian, meaning, rule_of
from streamnb.rules.passages import padded_class
from streamnb.rules.steps import FORGET, REHEARSE, Steps, label_table
from streamnb.store import ledger
from streamnb.store.interface import Change, Transaction
from streamnb.store.keys import LEDGER
from streamnb.store.ledger import Numbers, Slot
from streamnb.store.state import ModelState
from streamnb.store.table import packed_histogram
from streamnb.store.tally import fetch_verdicts
from streamnb.store.updates import WordUpdates, word_updates
from streamnb.store.vector_sums import changed_sums
from streamnb.values.document import Document, content_size
from streamnb.values.errors import StreamnbError
from streamnb.values.lesson import Lesson
from streamnb.values.settings import Settings


class LessonFeatures:
    """The features of a batch's lessons, in parts for `merge`, and their numbers and vectors."""

    def __init__(self, featurizer: Featurizer, lessons: Sequence[Lesson]) -> None:
        self.settings = featurizer.settings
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
        before, after: The counts as they are stored, and a copy to change.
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
            words, bags = collect(retained.features, presence=False)
            parts = [*parts, (words.text(), bags)]
            column_of = {each: column for column, each in enumerate(class_ids)}
            if not column_of.keys() >= set(chain.from_iterable(retained.class_ids)):
                raise_damaged(transaction)
            self.columns += ([column_of[each] for each in ids] for ids in retained.class_ids)
            self.numbers += retained.numbers
            self.vectors += retained.vectors
        self.words, self.bags = merge(parts)
        self.before = transaction.counts(self.words).widened(len(class_ids))
        self.after = self.before.widened(len(class_ids))
        self.labels = label_table(self.columns, len(class_ids))

    def copy_features(self, sources: Mapping[int, int]) -> None:
        """Give some documents the features of others, in order."""
        order = np.arange(len(self.numbers))
        for place, source in sources.items():
            order[place], self.numbers[place] = order[source], self.numbers[source]
        self.bags = self.bags.take(order)
        if self.vectors:
            self.vectors = [self.vectors[source] for source in order]

    def learn(self, settings: Settings, steps: Steps) -> None:
        """Change `after` by some steps."""
        if self.vectors:
            sums, steps = meaning.learn(self.vectors, self.after.vector_sums, steps)
            self.after = self.after._replace(vector_sums=sums)
        rule_of(settings).learn(self.bags, self.after, steps)

    def updates(self, state: ModelState, class_ids: Sequence[int]) -> WordUpdates:
        updates = word_updates(state, self.words, self.before, self.after)
        if not self.vectors:
            return updates
        sums = changed_sums(self.before.vector_sums, self.after.vector_sums, class_ids)
        return updates._replace(vector_sums=sums)


def change_of(
    plan: Plan, features: LessonFeatures, state: ModelState, transaction: Transaction
) -> tuple[Change, int, list[Sign], Forecasts | None]:
    """Return a plan's change, the wrong lessons due a rehearsal, any drifts, and the forecasts."""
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
    if sources := sorted((plan.restored | plan.borrowed).items()):
        documents.copy_features({place: place_of(slot, -1) for place, slot in sources})

    steps = Steps(
        actions[is_kept],
        places[is_kept],
        documents.labels,
        padded_class(state.settings, plan.classes.labels),
    )
    steps = with_forecasts(steps, state, lessons)
    documents.learn(state.settings, steps)
    words, bags, before, after = documents.words, documents.bags, documents.before, documents.after
    changed, due = plan.applied_to(counted_state(state, before, after)), 0
    forecasts = forecasts_of(plan, steps)
    changed, signs = _with_lessons_drawn(changed, plan, forecasts, transaction)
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
    return Change(changed, documents.updates(state, class_ids), hashes), due, signs, forecasts


def _with_lessons_drawn(
    state: ModelState, plan: Plan, forecasts: Forecasts | None, transaction: Transaction
) -> tuple[ModelState, list[Sign]]:
    """Return the state with what a batch showed of the model's verdicts, and any drifts."""
    signs: list[Sign] = []
    if plan.moved:
        state = replace(state, drifts=recorded(state, plan.moved, transaction.now))
        if min(plan.moved.values()) < 0:  # Or the next mistake would move them all again.
            state = replace(state, watch=without_contradictions(state.watch))
    if forecasts and is_calibrated(state.settings):
        state = replace(state, calibration=calibrated(state.calibration, forecasts))
    if forecasts and follows_drift(state):
        watch, signs = watched(state, plan, forecasts, partial(fetch_verdicts, transaction))
        state = replace(state, watch=watch)
    return state, signs


def rehearsal_of(
    slots: Sequence[Slot], state: ModelState, transaction: Transaction, action: int
) -> Change:
    """Return the change that rehearsing some retained documents makes."""
    documents = _Documents(transaction, state.class_ids, set(slots))
    places = np.array(
        [documents.places[each] for each in slots if each in documents.places], np.int64
    )
    steps = Steps(
        np.full(len(places), action),
        places,
        documents.labels,
        padded_class(state.settings, state.labels),
    )
    documents.learn(state.settings, steps)
    return Change(state, documents.updates(state, state.class_ids))


def raise_damaged(transaction: Transaction) -> NoReturn:
    transaction.check()  # More likely, another writer came between.
    raise StreamnbError("A learned document's features were deleted from Redis, or changed.")


def counted_state(state: ModelState, before: Counts, after: Counts) -> ModelState:
    """Return the state with the counters that some words' change leaves."""
    documents, vocabulary, tokens = after.overall.tolist()
    return replace(
        state,
        documents=documents,
        vocabulary=vocabulary,
        tokens=tokens,
        class_documents=tuple(after.documents.tolist()),
        class_tokens=tuple(after.tokens.tolist()),
        histogram=_histogram(state, before, after),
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


def _histogram(state: ModelState, before: Counts, after: Counts) -> bytes:
    if not (state.restricted or rule_of(state.settings).needs_histogram):
        return b""
    rows = before.selected if state.restricted else slice(None)
    multi_label = state.settings.multi_label
    standing = before.histogram
    if multi_label:
        standing = histogram.with_new_labels(
            standing, range(len(state.labels), len(after.documents))
        )
    old, new = (
        histogram.histogram_of(each.words[rows], each.totals[rows], multi_label)
        for each in (before, after)
    )
    return packed_histogram(histogram.combined((1, standing), (-1, old), (1, new)))

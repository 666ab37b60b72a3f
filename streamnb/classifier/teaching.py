"""Turn lessons into commits."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from streamnb.arrays import bags as bagging
from streamnb.arrays.bags import Features
from streamnb.arrays.counts import Counts
from streamnb.classifier.deciding import Known
from streamnb.classifier.planning import Plan
from streamnb.features.featurizer import Featurizer
from streamnb.rules import rule_of
from streamnb.rules.counting import FORGET, Steps
from streamnb.store.cells import changed_cells
from streamnb.store.head import Books, Head
from streamnb.store.interface import Change, Conflict, Store, Transaction
from streamnb.store.ledger import Slot, decode_features, encode_features
from streamnb.values.errors import StreamnbError
from streamnb.values.lesson import Receipt

# Redis serves nobody else during a commit. This many cells take it about 15 ms.
USUAL_CELLS = 40_000
_MOST_CELLS = 60_000
_MOST_LESSONS = 2000


class Teacher:
    """Commits as many lessons at a time as keep each commit short."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._batch_size = 100

    def teach_some(self, lessons: Sequence[Known], featurizer: Featurizer) -> list[Receipt]:
        """Commit the first few lessons, and return their receipts.

        There are none if the model's settings are not the featurizer's, or the batch must shrink.
        """
        batch = lessons[: self._batch_size]
        documents = [known.lesson.document for known in batch]
        contents: list[Any] = ["" if k.lesson.unlearn else k.lesson.document.content for k in batch]
        features, _ = featurizer(contents, [document.title for document in documents])
        while True:
            with suppress(Conflict), self._store.writing() as transaction:
                head = transaction.head
                if head is None or head.settings != featurizer.settings:
                    return []
                if head.books.provisional and not all(known.lesson.unlearn for known in batch):
                    return []
                standing = transaction.records([known.identity for known in batch])
                plan = Plan(head, standing, transaction.now, rule_of(head.settings).REHEARSES)
                receipts = [plan.add(place, known) for place, known in enumerate(batch)]
                if not plan.records:
                    transaction.check()
                    return receipts
                change = _carry_out(plan, features, head, transaction)
                cells = len(change.cells.values)
                if cells > USUAL_CELLS or len(batch) == self._batch_size:
                    fitting = len(batch) * USUAL_CELLS // max(cells, 1)
                    self._batch_size = max(1, min(fitting, 2 * len(batch), _MOST_LESSONS))
                if cells > _MOST_CELLS and len(batch) > 1:
                    return []
                transaction.commit(change)
                return receipts


def steps_of(
    planned: Sequence[tuple[int, Slot]],
    places: dict[Slot, int],
    labels: Sequence[str],
    documents: int,
) -> Steps:
    """Return steps as arrays. A slot with no place is empty, and its step is left out."""
    columns = {label: column for column, label in enumerate(labels)}
    has_label = np.zeros((documents, len(labels)), np.bool_)
    has_label[list(places.values()), [columns[label] for label, _ in places]] = True
    found = [(action, places[slot]) for action, slot in planned if slot in places]
    actions, step_documents = np.array(found, np.int64).reshape(-1, 2).T.copy()
    return Steps(actions, step_documents, has_label)


def head_with(head: Head, books: Books, counts: Counts) -> Head:
    documents, vocabulary = counts.overall.tolist()
    by_class = tuple(counts.documents.tolist()), tuple(counts.tokens.tolist())
    return Head(head.settings, books, documents, vocabulary, *by_class)


def _carry_out(plan: Plan, features: Features, head: Head, transaction: Transaction) -> Change:
    lessons = len(features.bounds) - 1
    retained = transaction.retained(list({slot for _, slot in plan.steps} - plan.added.keys()))
    places = plan.added | {slot: lessons + place for place, slot in enumerate(retained)}
    if retained:
        features = bagging.concatenate([features, decode_features(list(retained.values()))])
    words, bags = bagging.collect(features, head.settings.count == "presence")
    before = transaction.counts(words).widened(len(plan.labels))
    if any(action == FORGET and slot not in places for action, slot in plan.steps):
        transaction.check()
        raise StreamnbError("A learned document's features were deleted from Redis.")

    after = before.widened(len(plan.labels))
    steps = steps_of(plan.steps, places, plan.labels, lessons + len(retained))
    rule_of(head.settings).learn(bags, after, steps)
    encoded = encode_features(words, bags, lessons)
    kept = {slot: encoded[place] for slot, place in plan.added.items()}
    return Change(
        head_with(head, plan.books(), after),
        changed_cells(words, before, after),
        plan.records,
        kept | dict.fromkeys(plan.dropped),
    )

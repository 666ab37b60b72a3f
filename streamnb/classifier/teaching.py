"""Turn lessons into commits."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from streamnb.classifier.applying import carry_out
from streamnb.classifier.deciding import Known
from streamnb.classifier.planning import Plan
from streamnb.features.featurizer import Featurizer
from streamnb.rules import rule_of
from streamnb.store.interface import Conflict, Store
from streamnb.values.lesson import Receipt

# Redis serves nobody else during a commit. This many cells take it about 15 ms.
USUAL_CELLS = 40_000
_MOST_CELLS = 60_000
_MOST_LESSONS = 2000
_DENSE_PER_CELL = 50


class Teacher:
    """Commits as many lessons at a time as keep each commit short."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._batch_size = 64

    def teach_some(self, lessons: Sequence[Known], featurizer: Featurizer) -> list[Receipt]:
        """Commit the first few lessons, and return their receipts.

        There are none if the model's settings are not the featurizer's, or the batch must shrink.
        """
        batch = lessons[: self._batch_size]
        documents = [known.lesson.document for known in batch]
        contents: list[Any] = ["" if k.lesson.unlearn else k.lesson.document.content for k in batch]
        features = featurizer(contents, [document.title for document in documents])
        numbers = [
            {n: float(v) for n, v in d.numbers.items()} if d.numbers else None for d in documents
        ]
        while True:
            with suppress(Conflict), self._store.writing() as transaction:
                head = transaction.head
                if head is None or head.settings != featurizer.settings:
                    return []
                if head.books.provisional and not all(known.lesson.unlearn for known in batch):
                    return []
                standing = transaction.records([known.identity for known in batch])
                plan = Plan(head, standing, transaction.now, rule_of(head.settings).rehearses)
                receipts = [plan.add(place, known) for place, known in enumerate(batch)]
                if not plan.records:
                    transaction.check()
                    return receipts
                change = carry_out(plan, features, numbers, head, transaction)
                # With many classes, the arrays of a batch's words weigh more than its commit.
                dense = change.cells.words.size * len(plan.labels) // _DENSE_PER_CELL
                cells = max(len(change.cells.values), dense)
                if cells > USUAL_CELLS or len(batch) == self._batch_size:
                    fitting = len(batch) * USUAL_CELLS // max(cells, 1)
                    self._batch_size = max(1, min(fitting, 2 * len(batch), _MOST_LESSONS))
                if cells > _MOST_CELLS and len(batch) > 1:
                    return []
                transaction.commit(change)
                return receipts

"""Turn lessons into commits."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from streamnb.arrays.bags import BATCH_BYTES, Bags, collect
from streamnb.arrays.strings import Strings
from streamnb.classifier.applying import carry_out
from streamnb.classifier.classifying import Classifying
from streamnb.classifier.deciding import Known, identify
from streamnb.classifier.inputs import runs
from streamnb.classifier.modelling import create_if_missing
from streamnb.classifier.planning import Plan
from streamnb.classifier.pruning import is_time_to_measure, prune
from streamnb.classifier.reporting import report
from streamnb.classifier.sizing import MOST_LESSONS, Sizer
from streamnb.connection import Moving, retry
from streamnb.features.featurizer import Featurizer
from streamnb.store.interface import Conflict, Store, Unconfirmed
from streamnb.store.ledger import Numbers, fetch_records
from streamnb.values.document import Document, content_size
from streamnb.values.errors import Unavailable
from streamnb.values.lesson import Lesson, Receipt
from streamnb.values.settings import Settings, settings_for

_CONFIRM_SECONDS = 30

T = TypeVar("T")


class Teaching:
    """Commits as many lessons at a time as keep each commit short, and prunes as it goes."""

    def __init__(self, store: Store, classifying: Classifying) -> None:
        self._store, self._classifying = store, classifying
        self.chosen: Settings | None = None  # To make the model from, should it be deleted.
        self._sizer = Sizer()
        self._should_measure = False

    def __call__(self, lessons: Sequence[Lesson]) -> list[Receipt]:
        identified = identify(lessons)
        known = [each for each in identified if isinstance(each, Known)]
        shared = [each for each in known if each.lesson.document.user is None]
        receipts: list[Receipt] = []
        while len(receipts) < len(shared):
            rest = shared[len(receipts) : len(receipts) + MOST_LESSONS]
            receipts += self._confirmed(partial(self._teach_some, rest), rest)
            if self._should_measure:
                self._should_measure = False
                # An error now would hide that the lessons were learned. The next mark tries again.
                with suppress(Unavailable):
                    prune(self._store)
        taught, answers = iter(receipts), []
        for each in identified:
            if isinstance(each, Receipt):
                answers.append(each)
            elif each.lesson.document.user is None:
                answers.append(next(taught))
            else:
                # Personal lessons come last, to add only what the shared ones left to do.
                attempt = partial(report, self._store, self._classifying, each)
                answers.append(self._confirmed(attempt, [each]))
        return answers

    def _confirmed(self, attempt: Callable[[], T | None], lessons: Sequence[Known]) -> T:
        """Repeat an attempt until it gives a result, making sure of the model in between."""
        while True:
            try:
                result = attempt()
            except (Unconfirmed, Moving):
                # Only we can repeat it safely: a text with no id would get a new one in a new call.
                result = retry(attempt, _CONFIRM_SECONDS)
            if result:
                return result
            learned = [each.lesson.document for each in lessons if not each.lesson.unlearn]
            settings = self.chosen or settings_for(learned)
            head = create_if_missing(self._store, settings, provisional=not learned)
            self._classifying.use(head.settings)

    def _teach_some(self, lessons: Sequence[Known]) -> list[Receipt]:
        """Commit the first few lessons, and return their receipts.

        There are none if the model is not as the featurizer expects, or the batch must shrink.
        """
        if not (featurizer := self._classifying.featurizer):
            return []
        batch = self._sizer.batch_of(lessons)
        parts = list(_features(featurizer, batch))
        numbers = [_numbers(known.lesson.document) for known in batch]
        while True:
            with suppress(Conflict), self._store.writing() as transaction:
                head = transaction.head
                if head is None or head.settings != featurizer.settings:
                    return []
                if head.books.provisional and not all(known.lesson.unlearn for known in batch):
                    return []
                standing = fetch_records(transaction, [known.identity for known in batch])
                plan = Plan(head, batch, standing, transaction.now)
                if not plan.records:
                    transaction.check()
                    return plan.receipts
                is_too_large = partial(self._sizer.is_too_large, head.settings, len(batch))
                if is_too_large(sum(text.size for text, _ in parts) * len(plan.labels)):
                    return []
                change = carry_out(plan, parts, numbers, head, transaction)
                if is_too_large(change.cells.corrections.size, change.cells.fields()):
                    return []
                transaction.commit(change)
                self._should_measure |= is_time_to_measure(head, transaction.head or head)
                return plan.receipts


def _features(featurizer: Featurizer, batch: Sequence[Known]) -> Iterator[tuple[Strings, Bags]]:
    """Yield the lessons' features in parts, for `merge`."""
    lessons = [known.lesson for known in batch]
    contents: list[Any] = ["" if each.unlearn else each.document.content for each in lessons]
    titles = [each.document.title for each in lessons]
    for run in runs(list(map(content_size, contents)), BATCH_BYTES):
        features = featurizer(contents[run], titles[run])
        words, bags = collect(features, featurizer.settings.count == "presence")
        yield words.text(), bags


def _numbers(document: Document) -> Numbers:
    return {name: float(n) for name, n in document.numbers.items()} if document.numbers else None

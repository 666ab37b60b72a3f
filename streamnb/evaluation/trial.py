"""Run labelled documents through a scratch model."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from msgspec.structs import replace

from streamnb.classifier import Classifier
from streamnb.evaluation.report import Teach
from streamnb.evaluation.screen import Screen
from streamnb.evaluation.tally import casefolded, chosen_labels
from streamnb.readers.document_buffer import batches
from streamnb.values.document import Document
from streamnb.values.handwritten import HandRules
from streamnb.values.lesson import Lesson
from streamnb.values.settings import Settings
from streamnb.values.verdict import Verdict

Judged = Iterator[tuple[Document, Verdict]]
FIRST_CHECKPOINT = 16


class Trial:
    """One model, from empty to tested."""

    def __init__(self, settings: Settings, rules: HandRules, teach: Teach, screen: Screen) -> None:
        self._model = Classifier.scratch()
        self._model.create(settings)
        self._model.load_rules(rules)
        self._teach, self._screen = teach, screen
        self._seen = 0
        self.learned = 0

    def in_order(self, documents: Iterable[Document]) -> Judged:
        """Classify each document, and then learn it."""
        for document in documents:
            verdict = self._model.classify(document)
            self._seen += 1
            if self._teach == "all" or verdict.outcome != "sure" or _is_wrong(document, verdict):
                self._learn([document])
            yield document, verdict

    def train(
        self, documents: Iterable[Document], best: int | None, probes: Sequence[Document]
    ) -> list[tuple[int, float]]:
        """Learn. Return the error rate on any `probes` each time the documents have doubled."""
        stream, curve = iter(documents), []
        for first in stream:
            if probes and self._seen:
                curve.append((self._seen, self._error_rate(probes)))
            self._train_on(chain([first], islice(stream, max(self._seen, FIRST_CHECKPOINT) - 1)))
        if best:
            self._model.restrict(best)
        return [*curve, (self._seen, self._error_rate(probes))] if probes else []

    def test(self, documents: Iterable[Document]) -> Judged:
        for batch in batches(documents):
            yield from zip(batch, self._model.classify_many(batch), strict=True)

    def _train_on(self, documents: Iterable[Document]) -> None:
        if self._teach == "errors":
            for _ in self.in_order(documents):
                pass
            return
        for batch in batches(documents):
            self._seen += len(batch)
            self._learn(batch)

    def _learn(self, documents: list[Document]) -> None:
        # Numbered, so that duplicates each count, as they do for other classifiers.
        numbered = enumerate(documents, self._seen - len(documents))
        lessons = [Lesson(replace(each, id=str(number))) for number, each in numbered]
        for document, receipt in zip(documents, self._model.teach(lessons), strict=True):
            if receipt.status == "refused":
                self._screen.refuse(document, receipt.reason)
            else:
                self.learned += 1

    def _error_rate(self, documents: Sequence[Document]) -> float:
        return sum(_is_wrong(*pair) for pair in self.test(documents)) / len(documents)


def _is_wrong(document: Document, verdict: Verdict) -> bool:
    return casefolded(document.labels) != casefolded(chosen_labels(verdict))

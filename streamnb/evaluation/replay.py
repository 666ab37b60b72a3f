"""Run labelled documents through a scratch model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice

import msgspec

from streamnb.classifier import Classifier
from streamnb.evaluation.metrics import Report, report_on
from streamnb.values.document import Document, batched
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import Lesson
from streamnb.values.settings import settings_for
from streamnb.values.verdict import Verdict


def evaluate(
    train: Iterable[Document],
    test: Iterable[Document] | None = None,
    preset: str | None = None,
    changes: Mapping[str, str] = {},
    on_verdict: Callable[[Verdict], None] | None = None,
) -> Report:
    """Learn `train` and score `test`; with no `test`, score each document and then learn it."""
    documents = iter(train)
    if not (first := list(islice(documents, 1000))):
        raise InvalidDocument("There are no documents to learn.")
    model = Classifier.scratch()
    model.create(settings_for(first, preset, changes))
    documents = chain(first, documents)
    scored = _in_order(model, documents) if test is None else _held_out(model, documents, test)
    truths, verdicts = [], []
    spellings: dict[str, str] = {}
    for document, verdict in scored:
        if not document.labels:
            raise InvalidDocument(f"{document.name}: It has no label to check the verdict against.")
        if len(spellings) < len(verdict.probabilities):
            spellings |= {label.casefold(): label for label in verdict.probabilities}
        truths.append(spellings.setdefault(document.labels[0].casefold(), document.labels[0]))
        verdicts.append(verdict)
        if on_verdict:
            on_verdict(verdict)
    if not verdicts:
        raise InvalidDocument("There are no documents to test.")
    return report_on(truths, verdicts)


def _in_order(
    model: Classifier, documents: Iterable[Document]
) -> Iterator[tuple[Document, Verdict]]:
    for number, document in enumerate(documents):
        yield document, model.classify(document)
        _learn(model, [document], number)


def _held_out(
    model: Classifier, train: Iterable[Document], test: Iterable[Document]
) -> Iterator[tuple[Document, Verdict]]:
    learned = 0
    for batch in _batches(train):
        _learn(model, batch, learned)
        learned += len(batch)
    model.refit_if_due()
    for batch in _batches(test):
        yield from zip(batch, model.classify_many(batch), strict=True)


def _batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    return batched(documents, lambda document: document.size, 2000, 8 * 1024 * 1024)


def _learn(model: Classifier, documents: list[Document], first_number: int) -> None:
    # Numbered, so that duplicates each count, as they do for other classifiers.
    numbered = enumerate(documents, first_number)
    lessons = [Lesson(msgspec.structs.replace(each, id=str(number))) for number, each in numbered]
    for document, receipt in zip(documents, model.teach(lessons), strict=True):
        if receipt.status == "refused":
            raise InvalidDocument(f"{document.name}: {receipt.reason}")

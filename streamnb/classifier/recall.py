"""The features for a lesson that is only an id and a label."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from streamnb.classifier.precedence import IdentifiedLesson, Recalled, unknown_id
from streamnb.store import ledger
from streamnb.store.interface import Store, Transaction
from streamnb.store.remembered import decode_kept
from streamnb.store.state import ModelState
from streamnb.values.lesson import Receipt
from streamnb.values.limits import MAX_FEATURE_BYTES, MAX_FEATURE_COUNT


def with_remembered(
    store: Store, identified: Sequence[IdentifiedLesson | Receipt]
) -> Sequence[IdentifiedLesson | Receipt]:
    """Give each bare lesson what a remembered verdict kept of its document, if there is one."""
    bare = {
        place: each
        for place, each in enumerate(identified)
        if isinstance(each, IdentifiedLesson) and each.lesson.is_bare
    }
    if not bare:
        return identified
    state, recalled = store.state(), list(identified)
    if state is None or state.provisional:  # Such a lesson cannot say what kind of model to make.
        if not any(map(_has_content, identified)):
            for place, known in bare.items():
                recalled[place] = unknown_id(known.identity, None)
    elif store.remembered:
        found = store.remembered.documents(state, list({each.identity for each in bare.values()}))
        for place, known in bare.items():
            if kept := found.get(known.identity):
                recalled[place] = _with_kept(known, kept, state)
    return recalled


def as_feature_counts(
    known: IdentifiedLesson, state: ModelState, transaction: Transaction
) -> IdentifiedLesson | Receipt:
    """Give a user's bare lesson a content, since a report must score its document."""
    if not known.lesson.is_bare:
        return known
    encoded, digest = known.features_for(state), known.digest
    if encoded is None:
        record = ledger.fetch_records(transaction, [known.identity]).get(known.identity)
        if record and record.labels is not None:
            encoded = ledger.fetch_retained(transaction, [record.slot]).get(record.slot)
            digest = record.digest
    if encoded is None:
        transaction.check()
        return unknown_id(known.identity, state.settings)
    retained, counts = ledger.decode_retained([encoded]), {}
    features = retained.features
    for word, count in zip(features.names.to_list(), features.weights.tolist(), strict=True):
        with suppress(UnicodeDecodeError):  # A few of a mail's features are no text.
            if len(name := word.decode()) <= MAX_FEATURE_BYTES // 4 and "\0" not in name:
                counts[name] = min(count, MAX_FEATURE_COUNT)
    document = replace(known.lesson.document, content=counts, numbers=retained.numbers[0])
    return replace(known, lesson=replace(known.lesson, document=document), digest=digest)


def _with_kept(known: IdentifiedLesson, kept: bytes, state: ModelState) -> IdentifiedLesson:
    digest, label, passage, features = decode_kept(kept)
    lesson = known.lesson
    if numbers := ledger.retained_numbers(features):  # A model admits only so many names.
        lesson = replace(lesson, document=replace(lesson.document, numbers=numbers))
    return IdentifiedLesson(
        lesson, known.identity, digest, Recalled(state.generation, features, label, passage)
    )


def _has_content(known: IdentifiedLesson | Receipt) -> bool:
    return isinstance(known, IdentifiedLesson) and known.lesson.document.content is not None

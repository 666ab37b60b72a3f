"""A sender's side of the message format: documents and lessons to fields."""

from collections.abc import Mapping
from typing import Any

import msgspec

from streamnb.queues.interface import Fields
from streamnb.queues.messages import (
    MAX_TOP_DIGITS,
    NO_DETAIL,
    VERSION_WITH_FIELDS,
    Detail,
    check_lesson,
    size_of,
)
from streamnb.values.config import check_model_name
from streamnb.values.document import Content, Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.fields import plain_categories, tidy
from streamnb.values.lesson import Lesson
from streamnb.values.nesting import TooDeep, shallow

MAX_OTHER_BYTES = 2**20
"""The most that all fields but the content may hold together."""
_LARGE_TEXTS = 8 * 1024  # Characters, each of up to six bytes in JSON.


def encode_document(
    document: Document, model: str | None = None, detail: Detail = NO_DETAIL
) -> Fields:
    """Return the fields of a message to classify, or raise InvalidDocument."""
    if document.content is None:
        raise InvalidDocument("A document to classify needs mail, text or features.")
    fields: Fields = {}
    if detail.explain > 0:
        fields[b"explain"] = b"1"
        if detail.explain is not True:
            fields[b"top"] = b"%d" % min(detail.explain, 10**MAX_TOP_DIGITS - 1)
    if detail.perplexity:
        fields[b"perplexity"] = b"1"
    if detail.top_probabilities is not None:
        fields[b"top_probabilities"] = b"%d" % min(detail.top_probabilities, 10**MAX_TOP_DIGITS - 1)
    return _encode(document, fields, model)


def encode_lesson(lesson: Lesson, model: str | None = None) -> Fields:
    """Return the fields of a message to learn or unlearn, or raise InvalidDocument."""
    check_lesson(lesson)
    fields: Fields = {b"multi_label": b"1"} if lesson.multi_label else {}
    if lesson.document.labels is not None:
        fields[b"labels"] = _to_json("labels", lesson.document.labels)
    if lesson.unlearn:
        fields[b"action"] = b"unlearn"
    if lesson.automatic:
        fields[b"automatic"] = b"1"
    if lesson.source:
        fields[b"source"] = _to_bytes(lesson.source)
    if lesson.submitted is not None:
        fields[b"submitted"] = b"%d" % lesson.submitted
    return _encode(lesson.document, fields, model)


def _encode(document: Document, fields: Fields, model: str | None) -> Fields:
    document.check()
    content = document.content
    if content is not None and (document.texts or document.categories):
        content = _encode_fields(content, document, fields)
    if document.id is not None:
        fields[b"id"] = document.id.encode()
    if document.title:
        fields[b"title"] = _to_bytes(document.title)
    if document.user is not None:
        fields[b"user"] = _to_bytes(document.user)
    if document.origin is not None:
        fields[b"origin"] = _to_bytes(document.origin)
    if document.key is not None:
        fields[b"key"] = _to_bytes(document.key)
    if document.metadata is not None:
        fields[b"metadata"] = _to_json("metadata", document.metadata)
    if document.numbers:
        numbers = {str(name): float(number) for name, number in document.numbers.items()}
        fields[b"numbers"] = msgspec.json.encode(numbers)
    if model is not None:
        check_model_name(model)
        fields[b"model"] = model.encode()
    if (size := size_of(fields)) > MAX_OTHER_BYTES:
        raise InvalidDocument(
            "The title, texts, metadata and other fields of a queued document have "
            f"{size:,} bytes; the limit is {MAX_OTHER_BYTES:,}."
        )
    if isinstance(content, bytes):
        fields[b"mail"] = content
    elif isinstance(content, str):
        fields[b"text"] = _to_bytes(content)
    elif isinstance(content, Mapping):
        counts = {str(feature): int(count) for feature, count in content.items()}
        fields[b"features"] = msgspec.json.encode(counts)
    return fields


def _encode_fields(content: Content, document: Document, fields: Fields) -> Content:
    """Add a document's texts and categories to the fields, and return the content to send."""
    given = (document.texts or {}).items()
    texts = {str(name): _to_bytes(text).decode() for name, text in given if isinstance(text, str)}
    if content == "" and sum(map(len, texts.values())) > _LARGE_TEXTS:
        # Only content may be large, above all on a broker. A text's name decides nothing.
        content = tidy(texts.pop(max(texts, key=lambda name: len(texts[name]))))
    categories = {str(name): value for name, value in plain_categories(document.categories).items()}
    for name, values in ((b"texts", texts), (b"categories", categories)):
        if values:
            fields[name], fields[b"version"] = msgspec.json.encode(values), VERSION_WITH_FIELDS
    return content


def _to_bytes(text: str) -> bytes:
    # Python text may hold lone surrogates, as from a file name, which UTF-8 cannot.
    return text.encode(errors="replace")


def _to_json(name: str, value: Any) -> bytes:
    try:
        return shallow(msgspec.json.encode(value))
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        cause = TooDeep() if isinstance(error, RecursionError) else error
        raise InvalidDocument(f"The {name} cannot be written as JSON: {cause}.") from None

"""Documents and lessons as named fields that any language can write. See docs/queues.md."""

from collections.abc import Mapping
from typing import Any

import msgspec

from streamnb.queues.interface import Delivery, Fields
from streamnb.values.config import check_model_name
from streamnb.values.document import Content, Document
from streamnb.values.errors import InvalidDocument, InvalidSettings
from streamnb.values.lesson import Lesson

VERSION = b"1"
CONTENT_FIELDS = (b"mail", b"text", b"features")
MAX_OTHER_BYTES = 2**20
"""The most that all fields but the content may hold together."""
MAX_JSON_DEPTH = 100

_NO_CONTENT = "The message needs one of the fields `mail`, `text` and `features`."
_FLAGS = {b"1": True, b"true": True, b"0": False, b"false": False}
_CLOCK_SKEW_MICROSECONDS = 3600 * 10**6


def encode_document(document: Document, model: str | None = None) -> Fields:
    """Return the fields of a message to classify, or raise InvalidDocument."""
    if document.content is None:
        raise InvalidDocument("A document to classify needs mail, text or features.")
    return _encode(document, {}, model)


def encode_lesson(lesson: Lesson, model: str | None = None) -> Fields:
    """Return the fields of a message to learn or unlearn, or raise InvalidDocument."""
    _check_lesson(lesson)
    fields: Fields = {}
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


def decode_document(delivery: Delivery) -> Document:
    """Return the checked document of a message to classify, or raise InvalidDocument."""
    document = _decode(delivery, _content(delivery.fields), None, None)
    if document.content is None:
        raise InvalidDocument(_NO_CONTENT)
    return document


def decode_lesson(delivery: Delivery, identity: str, queued: int) -> Lesson:
    """Return the checked lesson of a message, or raise InvalidDocument.

    `identity` and `queued` stand in for a key and a time that the sender left out.
    """
    fields = delivery.fields
    content = _content(fields)
    action = fields.get(b"action", b"learn").lower()
    if action not in (b"learn", b"unlearn"):
        raise InvalidDocument("The field `action` must be `learn` or `unlearn`.")
    automatic = _FLAGS.get(fields.get(b"automatic", b"0").lower())
    if automatic is None:
        raise InvalidDocument("The field `automatic` must be 1, 0, true or false.")
    key = _text(fields, b"key")
    if key is None and action == b"learn" and b"id" not in fields and b"mail" not in fields:
        key = identity
    lesson = Lesson(
        _decode(delivery, content, _labels(fields), key),
        unlearn=action == b"unlearn",
        automatic=automatic,
        source=_text(fields, b"source") or "",
        submitted=_submitted(fields, queued),
    )
    _check_lesson(lesson)
    return lesson


def decode_model(fields: Fields, default: str) -> str:
    """Return the model that a message is for, or raise InvalidDocument."""
    if b"model" not in fields:
        return default
    name = fields[b"model"].decode(errors="replace")
    try:
        check_model_name(name)
    except InvalidSettings as error:
        raise InvalidDocument(str(error)) from None
    return name


def _check_lesson(lesson: Lesson) -> None:
    if not lesson.unlearn and lesson.document.content is None:
        raise InvalidDocument(_NO_CONTENT)
    if not lesson.unlearn and lesson.document.labels is None:
        raise InvalidDocument("A document to learn needs a `label` or `labels`.")


def _encode(document: Document, fields: Fields, model: str | None) -> Fields:
    document.check()
    if document.id is not None:
        fields[b"id"] = document.id.encode()
    if document.title:
        fields[b"title"] = _to_bytes(document.title)
    if document.origin is not None:
        fields[b"origin"] = _to_bytes(document.origin)
    if document.key is not None:
        fields[b"key"] = _to_bytes(document.key)
    if document.metadata is not None:
        fields[b"metadata"] = _to_json("metadata", document.metadata)
    if model is not None:
        check_model_name(model)
        fields[b"model"] = model.encode()
    if (size := sum(map(len, fields.values()))) > MAX_OTHER_BYTES:
        raise InvalidDocument(
            f"The title, metadata and other fields of a queued document have {size:,} bytes; "
            f"the limit is {MAX_OTHER_BYTES:,}."
        )
    content = document.content
    if isinstance(content, bytes):
        fields[b"mail"] = content
    elif isinstance(content, str):
        fields[b"text"] = _to_bytes(content)
    elif isinstance(content, Mapping):
        counts = {str(feature): int(count) for feature, count in content.items()}
        fields[b"features"] = msgspec.json.encode(counts)
    return fields


def _decode(
    delivery: Delivery, content: Content | None, labels: tuple[str, ...] | None, key: str | None
) -> Document:
    fields = delivery.fields
    if content is None and b"id" not in fields:
        raise InvalidDocument(_NO_CONTENT)
    document = Document(
        content,
        _text(fields, b"id"),
        labels,
        _text(fields, b"title") or "",
        _from_json(fields, b"metadata") if b"metadata" in fields else None,
        _text(fields, b"origin") or first_entry(delivery).decode(errors="replace"),
        key,
    )
    document.check()
    return document


def first_entry(delivery: Delivery) -> bytes:
    """Return the entry as which a message was first queued. A retry gives it another."""
    return delivery.fields.get(b"first_entry", delivery.entry)


def _content(fields: Fields) -> Content | None:
    # This comes first, since another version may give any field another meaning.
    if (version := fields.get(b"version", VERSION)) != VERSION:
        raise InvalidDocument(
            f"The message has format version {version[:20].decode(errors='replace')!a}, and this "
            "worker reads version 1. Upgrade streamnb, then retry it."
        )
    if b"content_key" in fields and not any(map(fields.get, CONTENT_FIELDS)):
        raise InvalidDocument("The content that `content_key` names is gone. Send it again.")
    if (b"mail" in fields) + (b"text" in fields) + (b"features" in fields) > 1:
        raise InvalidDocument("The message may have only one of `mail`, `text` and `features`.")
    if b"mail" in fields:
        return fields[b"mail"]
    if b"features" not in fields:
        return _text(fields, b"text")
    features = _from_json(fields, b"features")
    if not isinstance(features, dict):
        raise InvalidDocument('The field `features` must be a JSON object, such as {"word": 2}.')
    return features


def _labels(fields: Fields) -> tuple[str, ...] | None:
    label = _text(fields, b"label")
    if b"labels" not in fields:
        return None if label is None else (label,)
    if label is not None:
        raise InvalidDocument("The message may have only one of `label` and `labels`.")
    labels = _from_json(fields, b"labels")
    if not isinstance(labels, list):
        raise InvalidDocument('The field `labels` must be a JSON array, such as ["spam"].')
    return tuple(labels)


def _submitted(fields: Fields, queued: int) -> int:
    text = fields.get(b"submitted")
    if text is None:
        return queued
    # A lesson from the future would outrank every correction made until then.
    if not (text.isdigit() and len(text) < 20 and int(text) <= queued + _CLOCK_SKEW_MICROSECONDS):
        raise InvalidDocument("The field `submitted` must be a past time in microseconds.")
    return int(text)


def _text(fields: Fields, name: bytes) -> str | None:
    value = fields.get(name)
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        raise InvalidDocument(f"The field `{name.decode()}` must be text in UTF-8.") from None


def _to_bytes(text: str) -> bytes:
    # Python text may hold lone surrogates, as from a file name, which UTF-8 cannot.
    return text.encode(errors="replace")


def _to_json(name: str, value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except (TypeError, ValueError, RecursionError, msgspec.EncodeError) as error:
        raise InvalidDocument(f"The {name} cannot be written as JSON: {error}.") from None


def _from_json(fields: Fields, name: bytes) -> Any:
    try:
        value = msgspec.json.decode(fields[name])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise InvalidDocument(f"The field `{name.decode()}` must be valid JSON.") from None
    # Nesting that only just decodes here would overflow the stack of whoever reads the verdict.
    level = [value] if len(fields[name]) > 2 * MAX_JSON_DEPTH else []
    for _ in range(MAX_JSON_DEPTH + 1):
        nested = [item for item in level if isinstance(item, list | dict)]
        if not nested:
            return value
        level = [x for item in nested for x in (item.values() if isinstance(item, dict) else item)]
    raise InvalidDocument(f"The field `{name.decode()}` is nested over {MAX_JSON_DEPTH} deep.")

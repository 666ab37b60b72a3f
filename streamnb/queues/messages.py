"""Documents and lessons as named fields that any language can write. See docs/queues.md."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from streamnb.queues.interface import Delivery, Fields
from streamnb.values.config import check_model_name
from streamnb.values.document import Content, Document
from streamnb.values.errors import InvalidDocument, InvalidSettings
from streamnb.values.lesson import Lesson
from streamnb.values.verdict import USUAL_EXPLAINED

VERSION = b"1"
CONTENT_FIELDS = (b"mail", b"text", b"features")
MAX_OTHER_BYTES = 2**20
"""The most that all fields but the content may hold together."""
MAX_JSON_DEPTH = 100

_NO_CONTENT = "The message needs one of the fields `mail`, `text`, `features` and `numbers`."
_FLAGS = {b"1": True, b"true": True, b"0": False, b"false": False}
_MAX_TOP_DIGITS = 9
_CLOCK_SKEW_MICROSECONDS = 3600 * 10**6


class Detail(NamedTuple):
    """What a message wants on its verdict, as `Classifier.classify` takes it."""

    explain: int = 0
    perplexity: bool = False


NO_DETAIL = Detail()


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
            fields[b"top"] = b"%d" % min(detail.explain, 10**_MAX_TOP_DIGITS - 1)
    if detail.perplexity:
        fields[b"perplexity"] = b"1"
    return _encode(document, fields, model)


def encode_lesson(lesson: Lesson, model: str | None = None, multi_label: bool = False) -> Fields:
    """Return the fields of a message to learn or unlearn, or raise InvalidDocument."""
    _check_lesson(lesson)
    fields: Fields = {b"multi_label": b"1"} if multi_label else {}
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
    key = _text(fields, b"key")
    if key is None and action == b"learn" and b"id" not in fields and b"mail" not in fields:
        key = identity
    lesson = Lesson(
        _decode(delivery, content, _labels(fields), key),
        unlearn=action == b"unlearn",
        automatic=_flag(fields, b"automatic"),
        source=_text(fields, b"source") or "",
        submitted=_submitted(fields, queued),
    )
    _check_lesson(lesson)
    return lesson


def decode_detail(fields: Fields) -> Detail:
    """Return what a message to classify wants on its verdict, or raise InvalidDocument."""
    if b"explain" not in fields and b"perplexity" not in fields:
        return NO_DETAIL
    top = fields.get(b"top", b"%d" % USUAL_EXPLAINED)
    if not (top.isdigit() and len(top) <= _MAX_TOP_DIGITS and int(top)):
        raise InvalidDocument("The field `top` must be a whole number from 1 to 999,999,999.")
    return Detail(int(top) * _flag(fields, b"explain"), _flag(fields, b"perplexity"))


def wants_multi_label(fields: Fields, lesson: Lesson) -> bool:
    """Say if a model that is made for this lesson must be multi-label."""
    has_one_label = len(lesson.document.labels or ()) == 1
    return not lesson.unlearn and (_flag(fields, b"multi_label") or not has_one_label)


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
        _numbers(fields) if b"numbers" in fields else None,
        user=_text(fields, b"user"),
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
        return "" if b"numbers" in fields and b"text" not in fields else _text(fields, b"text")
    features = _from_json(fields, b"features")
    if not isinstance(features, dict):
        raise InvalidDocument('The field `features` must be a JSON object, such as {"word": 2}.')
    return features


def _numbers(fields: Fields) -> dict[str, float] | None:
    numbers = _from_json(fields, b"numbers")
    if not isinstance(numbers, dict):
        raise InvalidDocument('The field `numbers` must be a JSON object, such as {"price": 9.5}.')
    return {name: number for name, number in numbers.items() if number is not None} or None


def _flag(fields: Fields, name: bytes) -> bool:
    if (flag := _FLAGS.get(fields.get(name, b"0").lower())) is None:
        raise InvalidDocument(f"The field `{name.decode()}` must be 1, 0, true or false.")
    return flag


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

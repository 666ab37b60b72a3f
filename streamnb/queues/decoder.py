"""A worker's side of the message format: anyone's fields to checked documents and lessons."""

from typing import Any

import msgspec

from streamnb.queues.interface import Delivery, Fields
from streamnb.queues.messages import (
    CLOCK_SKEW_MICROSECONDS,
    CONTENT,
    CONTENT_FIELDS,
    MAX_TOP_DIGITS,
    NO_DETAIL,
    VERSION,
    VERSIONS,
    Detail,
    check_lesson,
    choose_labels,
    first_entry,
)
from streamnb.values.config import check_model_name
from streamnb.values.document import Content, Document
from streamnb.values.errors import InvalidDocument, InvalidSettings
from streamnb.values.lesson import Lesson
from streamnb.values.nesting import TooDeep, shallow
from streamnb.values.verdict import USUAL_EXPLAINED

_USUAL_FIELDS = frozenset((b"mail", b"text", b"id", b"origin", b"model"))
_FLAGS = {b"1": True, b"true": True, b"0": False, b"false": False}


def decode_document(delivery: Delivery) -> Document:
    """Return the checked document of a message to classify, or raise InvalidDocument."""
    fields = delivery.fields
    if fields.keys() <= _USUAL_FIELDS and (b"mail" in fields) != (b"text" in fields):
        # The usual message is spared the search for all the other fields.
        content = fields[b"mail"] if b"mail" in fields else _text(fields, b"text")
        document = Document(content, _text(fields, b"id"), origin=_origin(delivery))
        document.check()
        return document
    document = _decode(delivery, _content(fields), None, None)
    if document.content is None:
        raise InvalidDocument(CONTENT.missing)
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
        multi_label=action == b"learn" and _flag(fields, b"multi_label"),
    )
    check_lesson(lesson)
    return lesson


def decode_detail(fields: Fields) -> Detail:
    """Return what a message to classify wants on its verdict, or raise InvalidDocument."""
    top_probabilities = (
        _count(fields, b"top_probabilities") if b"top_probabilities" in fields else None
    )
    if b"explain" not in fields and b"perplexity" not in fields:
        return Detail(top_probabilities=top_probabilities) if top_probabilities else NO_DETAIL
    top = _count(fields, b"top") if b"top" in fields else USUAL_EXPLAINED
    return Detail(top * _flag(fields, b"explain"), _flag(fields, b"perplexity"), top_probabilities)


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


def _decode(
    delivery: Delivery, content: Content | None, labels: tuple[str, ...] | None, key: str | None
) -> Document:
    fields = delivery.fields
    document = Document(
        content,
        _text(fields, b"id"),
        labels,
        _text(fields, b"title") or "",
        _from_json(fields, b"metadata") if b"metadata" in fields else None,
        _origin(delivery),
        key,
        _numbers(fields) if b"numbers" in fields else None,
        _text(fields, b"user"),
        _from_json(fields, b"texts") if _has(fields, b"texts") else None,
        _from_json(fields, b"categories") if _has(fields, b"categories") else None,
    )
    document.check()
    return document


def _origin(delivery: Delivery) -> str:
    return _text(delivery.fields, b"origin") or first_entry(delivery).decode(errors="replace")


def _content(fields: Fields) -> Content | None:
    # This comes first, since another version may give any field another meaning.
    if (version := fields.get(b"version", VERSION)) not in VERSIONS:
        raise InvalidDocument(
            f"The message has format version {version[:20].decode(errors='replace')!a}, and this "
            "worker reads versions 1 and 2. Upgrade streamnb, then retry it."
        )
    if b"content_key" in fields and not any(map(fields.get, CONTENT_FIELDS)):
        raise InvalidDocument("The content that `content_key` names is gone. Send it again.")
    given: list[Content] = [fields[b"mail"]] if b"mail" in fields else []
    if (text := _text(fields, b"text")) is not None:
        given.append(text)
    if b"features" in fields:
        given.append(_json_like(fields, b"features", dict, '{"word": 2}'))
    has_others = b"numbers" in fields or _has(fields, b"texts") or _has(fields, b"categories")
    return CONTENT.choose(given, has_others, b"id" in fields)


def _has(fields: Fields, name: bytes) -> bool:
    """In version 1 these names were free, so a value that is no object is the producer's own."""
    return name in fields and (
        fields.get(b"version", VERSION) != VERSION or fields[name].lstrip().startswith(b"{")
    )


def _numbers(fields: Fields) -> dict[str, float] | None:
    numbers = _json_like(fields, b"numbers", dict, '{"price": 9.5}')
    return {name: number for name, number in numbers.items() if number is not None} or None


def _count(fields: Fields, name: bytes) -> int:
    text = fields[name]
    if not (text.isdigit() and len(text) <= MAX_TOP_DIGITS and int(text)):
        raise InvalidDocument(
            f"The field `{name.decode()}` must be a whole number from 1 to 999,999,999."
        )
    return int(text)


def _flag(fields: Fields, name: bytes) -> bool:
    if (flag := _FLAGS.get(fields.get(name, b"0").lower())) is None:
        raise InvalidDocument(f"The field `{name.decode()}` must be 1, 0, true or false.")
    return flag


def _labels(fields: Fields) -> tuple[str, ...] | None:
    labels = _json_like(fields, b"labels", list, '["spam"]') if b"labels" in fields else None
    return choose_labels(_text(fields, b"label"), labels)


def _submitted(fields: Fields, queued: int) -> int:
    text = fields.get(b"submitted")
    if text is None:
        return queued
    if not (text.isdigit() and len(text) < 20 and int(text) <= queued + CLOCK_SKEW_MICROSECONDS):
        raise InvalidDocument("The field `submitted` must be a past time in microseconds.")
    return int(text)


def _text(fields: Fields, name: bytes) -> str | None:
    value = fields.get(name)
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        raise InvalidDocument(f"The field `{name.decode()}` must be text in UTF-8.") from None


def _json_like(fields: Fields, name: bytes, kind: type, example: str) -> Any:
    if not isinstance(value := _from_json(fields, name), kind):
        what = "object" if kind is dict else "array"
        raise InvalidDocument(
            f"The field `{name.decode()}` must be a JSON {what}, such as {example}."
        )
    return value


def _from_json(fields: Fields, name: bytes) -> Any:
    try:
        return msgspec.json.decode(shallow(fields[name]))
    except TooDeep as error:
        raise InvalidDocument(f"The field `{name.decode()}` cannot be read: {error}.") from None
    except msgspec.DecodeError, UnicodeDecodeError:
        raise InvalidDocument(f"The field `{name.decode()}` must be valid JSON.") from None

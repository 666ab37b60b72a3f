"""Rows of tables and of JSON Lines as Documents."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from hashlib import blake2b
from itertools import chain
from typing import Any
from uuid import UUID

import msgspec

from streamnb.readers.columns import Columns, Row, members
from streamnb.readers.labels import CLOSERS, LabelCleaner, printed_list
from streamnb.readers.numbers import Numbers
from streamnb.readers.options import Options
from streamnb.readers.problems import Item
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.fields import Composite, compose, plain_categories, tidy

_MOST_HELD_ROWS, _MOST_HELD_BYTES = 10_000, 8 * 1024 * 1024


class Rows:
    """Makes the Documents of one file, or other source of rows."""

    def __init__(self, labels: LabelCleaner, options: Options) -> None:
        self.columns = Columns(options)
        self._all_labels, self._clean_label = labels, labels.clean
        self._numbers = Numbers(options.decimal, ".")
        self._occurrences: dict[bytes, int] | None = {} if options.keys else None

    def from_object(self, row: Row, origin: str | None) -> Document:
        """Return the Document for a row that may hold objects, as a table's may not."""
        if (given := row.get("numbers")) is not None or self.columns.numbers:
            if not isinstance(given, dict | None):
                raise InvalidDocument('`numbers` must be numbers by name, such as {"price": 9.5}.')
            row["numbers"] = self._numbers.read((given or {}) | members(row, self.columns.numbers))
        return self.document(row, origin)

    def document(self, row: Row, origin: str | None) -> Document:
        """Return the Document for a row whose `numbers` are read."""
        get, columns = row.get, self.columns
        if (id_ := get("id")) is not None:
            id_ = _as_text("id", id_).strip() or None
        title = "" if (title := get("title")) is None else tidy(_as_text("title", title))
        numbers, texts, categories = get("numbers"), None, None
        if columns.texts or "texts" in row:
            given = _group(row, "texts", columns.texts).items()
            texts = {n: tidy(_as_text(n, text)) for n, text in given if text is not None}
        if columns.categories or "categories" in row:
            categories = plain_categories(_group(row, "categories", columns.categories))
        content = _content(get("text"), get("features"))
        if content is None:
            # Blank texts beside an id are a table's way to write a bare id.
            has_texts = texts and (id_ is None or any(texts.values()))
            if title or numbers or has_texts or categories:
                content = ""
            elif id_ is None:
                raise InvalidDocument(no_text(columns.text_names))
        label, labels = get("label"), get("labels")
        if type(label) is str and labels is None and not label.endswith(CLOSERS):
            labels = self._clean_label(label) or None
        else:
            labels = self._labels(label, labels)
        key = None
        if id_ is None:
            whole = compose(content, texts, categories) if texts or categories else content
            key = self.key(title, whole, numbers)
        metadata, texts, categories = get("metadata"), texts or None, categories or None
        return Document(
            content, id_, labels, title, metadata, origin, key, numbers, None, texts, categories
        )

    def once_text_is_seen(self, items: Iterator[Item]) -> Iterator[Item]:
        """Hold rows back until one has a text column that the user named, or raise.

        Under a misspelt name, rows would otherwise be read by their titles or categories alone.
        """
        held: list[Item] = []
        size = 0
        for item in items:
            if not self.columns.lacks_text:
                yield from chain(held, [item], items)
                return
            if not held and not (isinstance(item, Document) and item.content == ""):
                yield item
                continue
            held.append(item)
            size += item.size if isinstance(item, Document) else 0
            if len(held) == _MOST_HELD_ROWS or size > _MOST_HELD_BYTES:
                break
        if held:
            names = " or ".join(map(repr, self.columns.text_names))
            raise InvalidDocument(
                f"No row has the text column {names}; gave up after {len(held):,}. Check its name."
            )

    def key(self, title: str, content: Any, numbers: Any = None) -> str | None:
        """Return a digest of the content, and which occurrence of it in the file this is."""
        if self._occurrences is None:
            return None
        fields = b""
        if type(content) is Composite:
            content, fields = content.content, content.packed_fields()
        if isinstance(content, str):
            data = f"{title}\0{content}".encode(errors="replace")
        else:
            data = b"\xff" + msgspec.json.encode((title, content), order="sorted")
        if numbers:
            data += b"\xfe" + msgspec.json.encode(numbers, order="sorted")
        digest = blake2b(data + fields, digest_size=16).digest()
        occurrence = self._occurrences[digest] = self._occurrences.get(digest, 0) + 1
        return f"{digest.hex()}-{occurrence}"

    def _labels(self, label: Any, labels: Any) -> tuple[str, ...] | None:
        if labels is None:
            labels = label
        elif label not in (None, "") and [label] != labels:
            raise InvalidDocument("Has both `label` and `labels`. Choose with --label-column.")
        if labels is None:
            return None
        if isinstance(labels, str) and (printed := printed_list(labels.strip())) is not None:
            labels = printed
        if not isinstance(labels, list):
            return self._clean_label(_as_text("label", labels)) or None
        self._all_labels.in_lists = True
        given = [_as_text("label", item) for item in labels]
        cleaned = [name for item in given for name in self._clean_label(item)]
        if len(cleaned) > 2 and {*cleaned} <= {"0", "1"}:
            raise InvalidDocument(
                "The labels are a 0 or 1 for each class. List the classes' names."
            )
        # An empty list says that no class applies, and a missing value says nothing.
        return tuple(dict.fromkeys(cleaned)) if cleaned or not "".join(given).strip() else None


def _group(row: Row, field: str, named: dict[str, str]) -> dict[str, Any]:
    # People's own files often have a list or a text called `categories`, which is not meant for us.
    given = row.get(field)
    return (given if isinstance(given, dict) else {}) | members(row, named)


def no_text(names: Sequence[str]) -> str:
    """Say that a row has no text, given the names of the text columns."""
    if names:
        return f"No {' or '.join(map(repr, names))}, which should hold its text."
    return "No `text`. If it has another name, give that to --text-column."


def _content(text: Any, features: Any) -> Any:
    if features is None:
        return None if text is None else tidy(_as_text("text", text))
    if text is not None:
        raise InvalidDocument("Has both `text` and `features`. Keep one.")
    if not isinstance(features, dict):
        raise InvalidDocument('`features` must be counts by name, such as {"free": 2}.')
    return features


def _as_text(field: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal | UUID):
        return str(value)
    if not isinstance(value, int | float):
        raise InvalidDocument(f"Each `{field}` must be text or a number.")
    return msgspec.json.encode(value).decode().removesuffix(".0")

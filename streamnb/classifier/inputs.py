"""What callers may pass as documents and labels, brought into one form."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamnb.features.transfer import with_plain_line_ends
from streamnb.protocols.headers import without_route
from streamnb.readers.objects import documents_of, values_of
from streamnb.values.document import Content, Document, check_content, content_size, id_text
from streamnb.values.errors import InvalidDocument
from streamnb.values.limits import MAX_DOCUMENT_BYTES

Input = Document | Content
_RAW = {str, bytes}
_MISSING: Any = object()


class DocumentBatch(NamedTuple):
    """Documents as parallel lists. `titles`, `numbers`, `users` and `whole` may be left empty."""

    contents: Sequence[Any]
    titles: Sequence[str]
    numbers: Sequence[Mapping[str, float] | None]
    users: Sequence[str | None]
    names: Sequence[str | None]
    metadata: Sequence[Any]
    sizes: Sequence[int]
    whole: Sequence[Document] = ()

    def split(self, max_bytes: int) -> Iterator[DocumentBatch]:
        """Yield runs of documents that each hold about `max_bytes`."""
        if sum(self.sizes) <= max_bytes:
            yield self
        else:
            for run in runs(self.sizes, max_bytes):
                yield DocumentBatch._make(column[run] for column in self)


def runs(sizes: Sequence[int], max_bytes: int) -> Iterator[slice]:
    """Cut documents of some sizes into runs of at most `max_bytes`, or else of one document."""
    ends, start = np.cumsum(sizes), 0
    while start < len(ends):
        limit = ends[start] - sizes[start] + max_bytes
        stop = max(int(np.searchsorted(ends, limit, "right")), start + 1)
        yield slice(start, stop)
        start = stop


def batch_of(inputs: Iterable[Input]) -> DocumentBatch:
    """Check some documents, and return them as columns."""
    items: list[Any] = inputs if type(inputs) is list else list(documents_of(inputs))
    if set(map(type, items)) <= _RAW:
        sizes = list(map(len, items))
        if not sizes or max(sizes) <= MAX_DOCUMENT_BYTES:
            return DocumentBatch(items, (), (), (), [None] * len(items), [None] * len(items), sizes)
    documents = list(map(document_of, items))
    for document in documents:
        document.check()
        if document.content is None:
            check_content(None)
    contents = [document.full_content for document in documents]
    return DocumentBatch(
        contents,
        [document.title for document in documents],
        [document.numbers for document in documents],
        [document.user for document in documents],
        [document.name for document in documents],
        [document.metadata for document in documents],
        list(map(content_size, contents)),
        documents,
    )


def document_of(item: Input | None, label: Any = None, id: str | int | None = None) -> Document:
    """Return a Document, with the label and id if they are given. A label is used as text."""
    labels: Any = None if label is None else (label,)
    if labels and type(label) is not str:
        labels = label if isinstance(label, list | tuple | set | frozenset) else labels
        labels = tuple(map(_label_text, labels))
    if not isinstance(item, Document):
        return Document(item, id_text(id), labels)
    document = item if labels is None else msgspec.structs.replace(item, labels=labels)
    return document if id is None else msgspec.structs.replace(document, id=id_text(id))


def as_scanned(mail: bytes) -> bytes:
    """Return a mail without the marks of its route, so that every front gives it one score."""
    return without_route(with_plain_line_ends(mail))


def labelled(inputs: Iterable[Input], labels: Iterable[Any] | str | None) -> Iterator[Document]:
    """Give each document its label, or all of them one."""
    inputs = documents_of(inputs)
    if labels is None or isinstance(labels, str):
        yield from (document_of(item, labels) for item in inputs)
        return
    labels = values_of(labels)
    mismatch = InvalidDocument("There must be as many labels as documents.")
    if hasattr(inputs, "__len__") and hasattr(labels, "__len__") and len(inputs) != len(labels):  # type: ignore[arg-type]
        raise mismatch
    for item, label in zip_longest(inputs, labels, fillvalue=_MISSING):
        if item is _MISSING or label is _MISSING:
            raise mismatch
        yield document_of(item, label)


def label_of(label: Any) -> str:
    """Return one label as text, or raise InvalidDocument."""
    text: str = _label_text(label)
    Document("", labels=(text,)).check()
    return text.strip()


def _label_text(label: Any) -> Any:
    # Anything else, such as the NaN of a table's empty cell, is left for `check` to refuse.
    return str(label) if isinstance(label, str | int | np.integer | np.bool_) else label

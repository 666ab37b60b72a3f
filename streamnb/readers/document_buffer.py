"""Documents kept to read again, since a pipe can be read only once."""

import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from typing import IO

from streamnb.values.document import Document, batched, unchecked_size
from streamnb.values.errors import InvalidDocument, StreamnbError

_MEMORY_BYTES = 32 * 1024 * 1024
_DOCUMENT_BYTES = 300  # What one takes beside its content.


def batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    return batched(documents, unchecked_size, 2000, 8 * 1024 * 1024)


class DocumentBuffer:
    """The first documents stay in memory. The others go to a file, as a corpus may outgrow that."""

    def __init__(self) -> None:
        self._first: list[Document] = []
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []
        self._count = self._bytes = 0

    def add(self, batch: list[Document]) -> None:
        self._count += len(batch)
        self._bytes += sum(map(unchecked_size, batch)) + _DOCUMENT_BYTES * len(batch)
        if self._bytes <= _MEMORY_BYTES:
            self._first += batch
            return
        try:
            # It has no name, so nobody else can change it and nothing is left after a crash.
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._offsets.append(self._file.seek(0, os.SEEK_END))
            pickle.dump(batch, self._file)
            self._file.flush()
        except OSError as error:
            raise StreamnbError(
                f"Cannot keep the documents in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room for them."
            ) from None

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Document]:
        yield from self._first
        for offset in self._offsets:
            assert self._file
            self._file.seek(offset)
            yield from pickle.load(self._file)

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # Closing tries a failed write again.
                self._file.close()


@contextmanager
def buffered(documents: Iterable[Document]) -> Iterator[DocumentBuffer]:
    with closing(DocumentBuffer()) as buffer:
        for batch in batches(documents):
            buffer.add(batch)
        yield buffer


def read_ahead(documents: Iterable[Document]) -> tuple[bool, Iterator[Document]]:
    """Say if a new model must be multi-label to learn these, and return them all again.

    A model cannot change its kind, so it pays to look. Mail is judged by its first batch.
    """
    buffer, rest, is_found = DocumentBuffer(), batches(documents), False
    for batch in rest:
        buffer.add(batch)
        if (is_found := any(map(needs_multi_label, batch))) or type(batch[0].content) is bytes:
            break

    def again() -> Iterator[Document]:
        with closing(buffer):
            yield from buffer
        yield from chain.from_iterable(rest)

    return is_found, again()


def needs_multi_label(document: Document) -> bool:
    """Say if a document has several labels or none. One that will be refused has no say."""
    if not isinstance(document.labels, tuple | list) or len(document.labels) == 1:
        return False
    with suppress(InvalidDocument):
        document.check()
        return True
    return False

"""Go through a stream more than once."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from streamnb.values.document import Document, batched
from streamnb.values.errors import StreamnbError


def batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    return batched(documents, lambda document: document.size, 2000, 8 * 1024 * 1024)


class Spool:
    """Documents in a file, since a pipe can be read only once and a corpus may outgrow memory."""

    def __init__(self, file: IO[bytes], documents: Iterable[Document]) -> None:
        self._file, self._offsets, self._size = file, list[int](), 0
        for batch in batches(documents):
            self._offsets.append(file.tell())
            self._size += len(batch)
            try:
                pickle.dump(batch, file)
                file.flush()
            except OSError as error:
                with suppress(OSError):  # Closing tries the same write again.
                    file.close()
                raise StreamnbError(
                    f"Cannot keep the documents in {tempfile.gettempdir()}: {error.strerror}. "
                    "Set TMPDIR to a folder with room for them."
                ) from None

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Document]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield from pickle.load(self._file)


@contextmanager
def spooled(documents: Iterable[Document]) -> Iterator[Spool]:
    # The file has no name, so nobody else can change it and nothing is left after a crash.
    with tempfile.TemporaryFile() as file:
        yield Spool(file, documents)

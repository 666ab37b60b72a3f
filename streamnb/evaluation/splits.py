"""Keep documents to read again, and deal them into folds or draw a sample, by a seed."""

import pickle
import tempfile
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import compress
from typing import IO

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.evaluation.tally import casefolded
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


def deal(documents: Iterable[Document], folds: int, seed: int) -> Array:
    """Return each document's fold. Folds differ by at most one document, overall and by class.

    A document with several labels counts under its rarest, which most needs spreading.
    """
    kinds: dict[frozenset[str], int] = {}
    kind_of, sizes = array("q"), Counter[str]()
    for document in documents:
        labels = frozenset(casefolded(document.labels))
        kind_of.append(kinds.setdefault(labels, len(kinds)))
        sizes.update(labels)
    ranks = {label: rank for rank, label in enumerate(sorted(sorted(sizes), key=sizes.__getitem__))}
    rarest = np.array([min(map(ranks.__getitem__, kind), default=-1) for kind in kinds])
    shuffled = np.random.default_rng(seed).permutation(len(kind_of))
    order = np.lexsort((shuffled, rarest[np.asarray(kind_of)]))
    dealt = np.empty(len(order), np.int32)
    dealt[order] = np.arange(len(order)) % folds
    return dealt


def sample(documents: Iterable[Document], total: int, size: int, seed: int) -> list[Document]:
    return list(compress(documents, np.random.default_rng(seed).permutation(total) < size))

"""Deal documents into folds, or draw a sample, by a seed."""

from array import array
from collections import Counter
from collections.abc import Iterable
from itertools import compress

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.evaluation.tally import casefolded
from streamnb.values.document import Document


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

"""Which words the retained documents have, and pruning must therefore spare.

Reading the documents now and then costs far less than writing a date for every word learned.
"""

from itertools import islice

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.store.head import Head, Window
from streamnb.store.interface import Transaction
from streamnb.store.ledger import decode_retained, fetch_retained

_DOCUMENTS_AT_A_TIME = 500
_MARKS_PER_WORD = 4


class RecentWords:
    """A mark for each word's hash. Words that share a mark are all spared, which does no harm."""

    def __init__(self) -> None:
        self._head: Head | None = None
        self._marks = np.zeros(1, np.bool_)

    def update(self, transaction: Transaction, head: Head) -> None:
        """Mark the words of the documents that have been learned since the last update."""
        if self._head and transaction.follows(self._head):
            marked = self._head.books.windows
        else:
            marked = {}
            self._marks = np.zeros(1 << (_MARKS_PER_WORD * head.vocabulary).bit_length(), np.bool_)
        self._head = None
        slots = (
            (label, serial)
            for label, window in head.books.windows.items()
            for serial in range(max(window.first, marked.get(label, Window()).next), window.next)
        )
        while some := list(islice(slots, _DOCUMENTS_AT_A_TIME)):
            documents = decode_retained(list(fetch_retained(transaction, some).values()))
            self._marks[self._places(documents.features.names.hashes())] = True
            transaction.keep_turn()
        transaction.check()  # Or what we read may belong to no one head.
        self._head = head

    def forget(self) -> None:
        """Make the next update start afresh, and so free the words of dropped documents."""
        self._head = None

    def may_hold(self, hashes: Array) -> Array:
        return self._marks[self._places(hashes)]

    def _places(self, hashes: Array) -> Array:
        return hashes.view(np.int64) & (len(self._marks) - 1)

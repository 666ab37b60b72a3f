"""A model in this process's memory, for evaluations and experiments."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from streamnb.arrays import strings
from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.arrays.strings import Strings
from streamnb.store.head import Head
from streamnb.store.interface import Change, Transaction
from streamnb.store.ledger import Record, Slot
from streamnb.store.table import Table


class ScratchStore:
    """See `Store`."""

    def __init__(self) -> None:
        self._model = _ScratchModel()

    def head(self) -> Head | None:
        return self._model.head

    def read(self, words: Words, max_age: float) -> tuple[Head, Counts] | None:
        return (self._model.head, self._model.counts(words)) if self._model.head else None

    def words_in(self, head: Head, columns: Sequence[int]) -> Iterator[Strings]:
        words = list(self._model.words)
        return (strings.from_list(words[at : at + 10_000]) for at in range(0, len(words), 10_000))

    def writing(self) -> AbstractContextManager[Transaction]:
        self._model.now = time.time_ns() // 1000
        return nullcontext(self._model)

    def warm_up(self, seconds: float) -> bool:
        return True

    def close(self) -> None:
        self._model = _ScratchModel()


class _ScratchModel:
    """With one writer, the model can be its own transaction."""

    def __init__(self) -> None:
        self.head: Head | None = None
        self.now = 0
        self._table = Table()
        self._records: dict[str, Record] = {}
        self._retained: dict[Slot, bytes] = {}
        self.words: set[bytes] = set()  # The table knows words only by their hashes.

    def records(self, identities: Sequence[str]) -> dict[str, Record]:
        return {each: self._records[each] for each in identities if each in self._records}

    def retained(self, slots: Sequence[Slot]) -> dict[Slot, bytes]:
        return {slot: self._retained[slot] for slot in slots if slot in self._retained}

    def counts(self, words: Words) -> Counts:
        assert self.head
        return self._table.counts(self.head, words.hashes)

    def check(self) -> None:
        pass

    def keep_turn(self) -> None:
        pass

    def commit(self, change: Change, more: bool = False) -> None:
        self.head = change.head.next_revision()
        self._table.apply(change.cells.scored(change.head))
        self.words.update(change.cells.words.to_list())
        self._records.update(change.records)
        for slot, features in change.retained.items():
            if features is None:
                self._retained.pop(slot, None)
            else:
                self._retained[slot] = features

"""A model in this process's memory, for evaluations and experiments."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from streamnb.arrays import strings
from streamnb.arrays.bags import Words, distinct_words
from streamnb.arrays.counts import Counts
from streamnb.arrays.strings import Strings
from streamnb.store.cells import NO_CELLS, Cells, changed_cells
from streamnb.store.head import Head
from streamnb.store.interface import Change, Fetched, Field, Transaction, Wanted
from streamnb.store.table import Table


class ScratchStore:
    """See `Store`. It has no memory budget."""

    def __init__(self) -> None:
        self._model = _ScratchModel()

    def head(self) -> Head | None:
        return self._model.head

    def read(self, words: Words, max_age: float) -> tuple[Head, Counts] | None:
        return (self._model.head, self._model.counts(words)) if self._model.head else None

    def fetch(self, head: Head, wanted: Wanted) -> Fetched:
        return self._model.fetch(wanted)

    def scan(self, head: Head, name: str, cursor: int, size: int) -> tuple[int, list[bytes]]:
        pairs = self._model.hashes[name].items()
        return 0, [each for field, value in pairs for each in (str(field).encode(), value)]

    def lengths(self, head: Head, names: Sequence[str]) -> list[int]:
        return [len(self._model.hashes[name]) for name in names]

    def words_in(self, head: Head, columns: Sequence[int]) -> Iterator[Strings]:
        words = list(self._model.words)
        return (strings.from_list(words[at : at + 10_000]) for at in range(0, len(words), 10_000))

    def memory(self, head: Head) -> dict[str, int]:
        return {}

    def writing(self, freeing: bool = False) -> AbstractContextManager[Transaction]:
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
        self.hashes: defaultdict[str, dict[Field, bytes]] = defaultdict(dict)
        self.words: set[bytes] = set()  # The table knows words only by their hashes.
        self._table = Table()

    def __getstate__(self) -> tuple[Head | None, Any, Cells]:
        # The table's hashes mean nothing to another process, so spell its words out.
        cells = NO_CELLS
        if self.head:
            words = distinct_words(strings.from_list(list(self.words)))
            empty = Table().counts(self.head, words.hashes)
            cells = changed_cells(self.head, words, empty, self.counts(words))
        return self.head, self.hashes, cells

    def __setstate__(self, state: tuple[Head | None, Any, Cells]) -> None:
        self.head, self.hashes, cells = state
        self.now, self.words, self._table = 0, set(cells.words.to_list()), Table()
        self._table.apply(cells._replace(words=strings.from_list(cells.words.to_list())))

    def fetch(self, wanted: Wanted) -> Fetched:
        return {name: list(map(self.hashes[name].get, fields)) for name, fields in wanted.items()}

    def counts(self, words: Words) -> Counts:
        assert self.head
        return self._table.counts(self.head, words.hashes)

    def check(self) -> None:
        pass

    def follows(self, earlier: Head) -> bool:
        return True

    def keep_turn(self) -> None:
        pass

    def commit(self, change: Change, more: bool = False) -> None:
        self.head = change.head.stamped()
        self._table.apply(change.cells)
        self.words.update(change.cells.words.to_list())
        for name, fields in change.hashes.items():
            for field, value in fields.items():
                if value is None:
                    self.hashes[name].pop(field, None)
                else:
                    self.hashes[name][field] = value

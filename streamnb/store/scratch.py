"""A model in this process's memory, for evaluations and experiments."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from streamnb.arrays import strings
from streamnb.arrays.bags import Words, distinct_words
from streamnb.arrays.strings import Strings
from streamnb.store.classes import without_empty_classes
from streamnb.store.interface import (
    Change,
    Comparison,
    Draft,
    Fetched,
    Field,
    SenderLists,
    Transaction,
    View,
    Wanted,
)
from streamnb.store.keys import TALLY
from streamnb.store.remembered import RememberedVerdicts
from streamnb.store.senders import fetch_senders
from streamnb.store.state import ModelState
from streamnb.store.table import Gather, WordTable
from streamnb.store.tally import VERDICTS
from streamnb.store.trends import no_trends
from streamnb.store.updates import NO_UPDATES, WordUpdates, word_updates
from streamnb.values.trends import Trends
from streamnb.values.verdict import Verdict


class ScratchStore:
    """See `Store`. It has no memory budget, and keeps no verdicts or trends."""

    remembered: RememberedVerdicts | None = None

    def __init__(self) -> None:
        self._model = _ScratchModel()

    def state(self) -> ModelState | None:
        return self._model.state

    def mirrored(self, max_age: float) -> View | None:
        return (self._model.state, self._model.table) if self._model.state else None

    def read(self, words: Words, max_age: float) -> View | None:
        return self.mirrored(max_age)

    def fetch(self, state: ModelState, wanted: Wanted) -> Fetched:
        return self._model.fetch(wanted)

    def senders(self, state: ModelState) -> SenderLists:
        return fetch_senders(self._model.fetch)

    def count_verdicts(self, state: ModelState, verdicts: Sequence[Verdict]) -> None:
        tally = self._model.hashes[TALLY]
        tally[VERDICTS] = b"%d" % (int(tally.get(VERDICTS, 0)) + len(verdicts))

    def count_lessons(self, state: ModelState, lessons: Sequence[Comparison]) -> None:
        pass

    def trends(self) -> Trends:
        return no_trends()

    def scan(self, state: ModelState, name: str, cursor: int, size: int) -> tuple[int, list[bytes]]:
        pairs = self._model.hashes[name].items()
        return 0, [each for field, value in pairs for each in (_as_bytes(field), value)]

    def lengths(self, state: ModelState, names: Sequence[str]) -> list[int]:
        return [len(self._model.hashes[name]) for name in names]

    def words_in(self, state: ModelState, counters: Sequence[int]) -> Iterator[Strings]:
        words = list(self._model.words)
        return (strings.from_list(words[at : at + 10_000]) for at in range(0, len(words), 10_000))

    def memory(self, state: ModelState) -> dict[str, int]:
        return {}

    def writing(self, freeing: bool = False) -> AbstractContextManager[Transaction]:
        self._model.now = time.time_ns() // 1000
        return nullcontext(self._model)

    def warm_up(self, seconds: float) -> bool:
        return True

    def close(self) -> None:
        self._model = _ScratchModel()


class _ScratchModel(Transaction):
    """With one writer, the model can be its own transaction."""

    def __init__(self) -> None:
        self.state: ModelState | None = None
        self.now = 0
        self.hashes: defaultdict[str, dict[Field, bytes]] = defaultdict(dict)
        self.words: set[bytes] = set()  # The table knows words only by their hashes.
        self.table = WordTable()

    def __getstate__(self) -> tuple[ModelState | None, Any, WordUpdates]:
        # The table's hashes mean nothing to another process, so spell its words out.
        updates = NO_UPDATES
        if self.state:
            words = distinct_words(strings.from_list(list(self.words)))
            empty = WordTable().counts(self.state, words.hashes)
            updates = word_updates(self.state, words, empty, self.counts(words))
            updates = updates._replace(vector_sums=self.table.vector_sums)
        return self.state, self.hashes, updates

    def __setstate__(self, state: tuple[ModelState | None, Any, WordUpdates]) -> None:
        self.state, self.hashes, updates = state
        self.now, self.words, self.table = 0, set(updates.words.to_list()), WordTable()
        self.table.apply(updates._replace(words=strings.from_list(updates.words.to_list())))

    def fetch(self, wanted: Wanted) -> Fetched:
        return {name: list(map(self.hashes[name].get, fields)) for name, fields in wanted.items()}

    def gathered[T](self, words: Words, gather: Gather[T]) -> T:
        assert self.state
        return gather(self.table, self.state, words.hashes)

    def check(self) -> None:
        pass

    def follows(self, earlier: ModelState) -> bool:
        return True

    def renew_lease(self) -> None:
        pass

    def commit(self, change: Change, more: bool = False) -> None:
        state, new_columns = without_empty_classes(change.state)
        self.state = state.stamped()
        self.table.apply(change.updates, new_columns)
        self.words.update(change.updates.words.to_list())
        for name, fields in change.hashes.items():
            for field, value in fields.items():
                if value is None:
                    self.hashes[name].pop(field, None)
                else:
                    self.hashes[name][field] = value

    def rewrite(self, work: Callable[[Draft], ModelState]) -> None:
        draft = _ScratchDraft()
        state = work(draft)
        for name in draft.cleared:
            self.hashes.pop(name, None)
        for updates in draft.updates:
            self.table.apply(updates)
        self.commit(Change(state, hashes=draft.hashes))


class _ScratchDraft:
    def __init__(self) -> None:
        self.cleared: list[str] = []
        self.hashes: defaultdict[str, dict[Field, bytes | None]] = defaultdict(dict)
        self.updates: list[WordUpdates] = []

    def clear(self, name: str) -> None:
        self.cleared.append(name)

    def write(self, name: str, fields: Mapping[Field, bytes | None]) -> None:
        self.hashes[name].update(fields)

    def update(self, updates: WordUpdates) -> None:
        self.updates.append(updates)


def _as_bytes(field: Field) -> bytes:
    return field if isinstance(field, bytes) else str(field).encode()

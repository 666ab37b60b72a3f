"""What the classifier needs of a store.

Beside its state and its counters of words, a model is some named hashes, such as the ledger.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import msgspec

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.arrays.strings import Strings
from streamnb.store.remembered import RememberedVerdicts
from streamnb.store.state import ModelState
from streamnb.store.table import Gather, WordTable
from streamnb.store.updates import NO_UPDATES, WordUpdates
from streamnb.values.errors import Unavailable
from streamnb.values.senders import ListedSender
from streamnb.values.trends import Trends
from streamnb.values.verdict import Verdict

Field = str | bytes | int
Wanted = Mapping[str, Sequence[Field]]
"""Some fields of each of some hashes."""
Fetched = dict[str, list[bytes | None]]
Comparison = tuple[str, bool]
"""A lesson's label, and whether the verdict on its document was the same."""
SenderLists = dict[tuple[str | None, str], ListedSender]
"""Entries by user and sender."""


View = tuple[ModelState, WordTable]
"""A model as it was at one instant. The table may change with the store's next call."""


class Conflict(Exception):
    """Another process changed the model first. Nothing was written: work the change out again."""


class Unconfirmed(Unavailable):
    """A commit was sent but not answered. Repeating the same lessons is safe."""


class Change(msgspec.Struct, frozen=True):
    """All that one commit writes. Any class that has no documents in `state` is then dropped.

    Attributes:
        hashes: Fields to set, by hash. A value of None deletes its field.
        repacked: Hashes that have lost many fields, and should give back the memory.
    """

    state: ModelState
    updates: WordUpdates = NO_UPDATES
    hashes: Mapping[str, Mapping[Field, bytes | None]] = {}
    repacked: tuple[str, ...] = ()


class Draft(Protocol):
    """Changes of any size. Nobody sees them, not even their writer, until all are committed."""

    def clear(self, name: str) -> None:
        """Start a hash afresh, before anything is written to it."""

    def write(self, name: str, fields: Mapping[Field, bytes | None]) -> None: ...

    def update(self, updates: WordUpdates) -> None:
        """Change some words' counters, by the columns of the transaction's state."""


class Transaction(Protocol):
    """A hold on the writer's lease. What is read during it still holds when a commit succeeds."""

    state: ModelState | None
    now: int
    """Microseconds since 1970, on the store's clock."""

    def fetch(self, wanted: Wanted) -> Fetched: ...

    def counts(self, words: Words) -> Counts:
        return self.gathered(words, WordTable.counts)

    def gathered[T](self, words: Words, gather: Gather[T]) -> T: ...

    def check(self) -> None:
        """Raise Conflict if another process has changed the model."""

    def follows(self, earlier: ModelState) -> bool:
        """Whether commits alone are known to lead from an earlier state to this one."""

    def renew_lease(self) -> None:
        """Tell other writers, during long work, that this one is alive."""

    def commit(self, change: Change, more: bool = False) -> None:
        """Write all of a change or none of it. With `more`, the lease is kept."""

    def rewrite(self, work: Callable[[Draft], ModelState]) -> None:
        """Commit all that `work` drafts, and the state that it returns. Mirrors then reload.

        A class's counts follow its label in that state, and go if it has no documents there.
        """


class ReadOnlyStore(Protocol):
    """A model to classify with. It serves one thread at a time."""

    def state(self) -> ModelState | None:
        """Return the latest state; None if the model does not exist."""

    def mirrored(self, max_age: float) -> View | None:
        """Return the whole model as it was at most `max_age` seconds ago, if that is at hand."""

    def read(self, words: Words, max_age: float) -> View | None:
        """Return the same with at least some words; None only if the model does not exist."""

    def fetch(self, state: ModelState, wanted: Wanted) -> Fetched: ...

    def scan(self, state: ModelState, name: str, cursor: int, size: int) -> tuple[int, list[bytes]]:
        """Return the next cursor, zero at the end, and about `size` fields, each with its value."""

    def senders(self, state: ModelState) -> SenderLists: ...

    def count_verdicts(self, state: ModelState, verdicts: Sequence[Verdict]) -> None:
        """Add to the model's tally."""


class Store(ReadOnlyStore, Protocol):
    """A model that can also be changed."""

    remembered: RememberedVerdicts | None

    def count_lessons(self, state: ModelState, lessons: Sequence[Comparison]) -> None:
        """Add to the model's tally."""

    def trends(self) -> Trends: ...

    def lengths(self, state: ModelState, names: Sequence[str]) -> list[int]:
        """Return how many fields each of some hashes has."""

    def words_in(self, state: ModelState, counters: Sequence[int]) -> Iterator[Strings]:
        """Yield every word with a value in some counters: perhaps twice, and perhaps others too."""

    def memory(self, state: ModelState) -> dict[str, int]:
        """Return the bytes that each part of the model takes, where that is known."""

    def writing(self, freeing: bool = False) -> AbstractContextManager[Transaction]:
        """Begin a transaction. One `freeing` memory may commit a little to a full store."""

    def warm_up(self, seconds: float) -> bool:
        """Spend about that long on loading what makes reads fast. Return whether it is done."""

    def close(self) -> None: ...

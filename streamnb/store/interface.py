"""What the classifier needs of a store.

Beside its head and its columns of words, a model is some named hashes, such as the ledger.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import msgspec

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.arrays.strings import Strings
from streamnb.store.cells import NO_CELLS, Cells
from streamnb.store.head import Head
from streamnb.values.errors import Unavailable

Field = str | bytes | int
Wanted = Mapping[str, Sequence[Field]]
"""Some fields of each of some hashes."""
Fetched = dict[str, list[bytes | None]]


class Conflict(Exception):
    """Another process changed the model first. Nothing was written: work the change out again."""


class Unconfirmed(Unavailable):
    """A commit was sent but not answered. Repeating the same lessons is safe."""


class Change(msgspec.Struct, frozen=True):
    """All that one commit writes. In `hashes`, a value of None deletes its field."""

    head: Head
    cells: Cells = NO_CELLS
    hashes: Mapping[str, Mapping[Field, bytes | None]] = {}


class Transaction(Protocol):
    """A turn at writing. What is read during it still holds when a commit succeeds."""

    head: Head | None
    now: int
    """Microseconds since 1970, on the store's clock."""

    def fetch(self, wanted: Wanted) -> Fetched: ...

    def counts(self, words: Words) -> Counts: ...

    def check(self) -> None:
        """Raise Conflict if another process has changed the model."""

    def follows(self, earlier: Head) -> bool:
        """Whether commits alone are known to lead from an earlier head to this one."""

    def keep_turn(self) -> None:
        """Tell other writers, during long work, that this one is alive."""

    def commit(self, change: Change, more: bool = False) -> None:
        """Write all of a change or none of it. With `more`, the turn goes on."""


class Source(Protocol):
    """A model to classify with. It serves one thread at a time."""

    def head(self) -> Head | None:
        """Return the latest head; None if the model does not exist."""

    def read(self, words: Words, max_age: float) -> tuple[Head, Counts] | None:
        """Return the model as it was at one instant, at most `max_age` seconds ago."""

    def fetch(self, head: Head, wanted: Wanted) -> Fetched: ...


class Store(Source, Protocol):
    """A model that can also be changed."""

    def scan(self, head: Head, name: str, cursor: int, size: int) -> tuple[int, list[bytes]]:
        """Return the next cursor, zero at the end, and about `size` fields, each with its value."""

    def lengths(self, head: Head, names: Sequence[str]) -> list[int]:
        """Return how many fields each of some hashes has."""

    def words_in(self, head: Head, columns: Sequence[int]) -> Iterator[Strings]:
        """Yield every word with a value in some columns: perhaps twice, and perhaps others too."""

    def memory(self, head: Head) -> dict[str, int]:
        """Return the bytes that each part of the model takes, where that is known."""

    def writing(self, freeing: bool = False) -> AbstractContextManager[Transaction]:
        """Take a turn. One that is `freeing` memory may commit a little while the store is full."""

    def warm_up(self, seconds: float) -> bool:
        """Spend about that long on loading what makes reads fast. Return whether it is done."""

    def close(self) -> None: ...

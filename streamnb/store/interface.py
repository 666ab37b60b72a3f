"""What the classifier needs of a store."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import msgspec

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.arrays.strings import Strings
from streamnb.store.cells import Cells
from streamnb.store.head import Head
from streamnb.store.ledger import Record, Slot
from streamnb.values.errors import Unavailable


class Conflict(Exception):
    """Another process changed the model first. Nothing was written: work the change out again."""


class Unconfirmed(Unavailable):
    """A commit was sent but not answered. Repeating the same lessons is safe."""


class Change(msgspec.Struct, frozen=True):
    """All that one commit writes. A retained value of None deletes."""

    head: Head
    cells: Cells
    records: dict[str, Record] = {}
    retained: dict[Slot, bytes | None] = {}


class Transaction(Protocol):
    """A turn at writing. What it reads still holds when a commit succeeds."""

    head: Head | None
    now: int
    """Microseconds since 1970, on the store's clock."""

    def records(self, identities: Sequence[str]) -> dict[str, Record]: ...

    def retained(self, slots: Sequence[Slot]) -> dict[Slot, bytes]: ...

    def counts(self, words: Words) -> Counts: ...

    def check(self) -> None:
        """Raise Conflict if another process has changed the model."""

    def keep_turn(self) -> None:
        """Tell other writers, during long work, that this one is alive."""

    def commit(self, change: Change, more: bool = False) -> None:
        """Write all of a change or none of it. With `more`, the turn goes on."""


class Store(Protocol):
    """One model. A store serves one thread at a time."""

    def head(self) -> Head | None:
        """Return the latest head; None if the model does not exist."""

    def read(self, words: Words, max_age: float) -> tuple[Head, Counts] | None:
        """Return the model as it was at one instant, at most `max_age` seconds ago."""

    def words_in(self, head: Head, columns: Sequence[int]) -> Iterator[Strings]:
        """Yield every word with a value in some columns: perhaps twice, and perhaps others too."""

    def writing(self) -> AbstractContextManager[Transaction]: ...

    def warm_up(self, seconds: float) -> bool:
        """Spend about that long on loading what makes reads fast. Return whether it is done."""

    def close(self) -> None: ...

"""The cap on how many documents one shared teacher may change in a day."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile

from msgspec.structs import replace

from streamnb.classifier.precedence import IdentifiedLesson
from streamnb.classifier.users import split_source
from streamnb.store.interface import Change, Field, Transaction
from streamnb.store.keys import TEACHERS
from streamnb.store.ledger import Record
from streamnb.values.lesson import CAPPED, Receipt

_DAY = 24 * 3600 * 10**6
_REACHED = (
    "%s has reached shared_teacher_cap, %d a day. Until 00:00 UTC, that user's reports change only "
    "that user's verdicts."
)

log = logging.getLogger("streamnb")


class Allowance:
    """What a batch's teachers have used of today's cap. It is committed with their lessons."""

    def __init__(
        self,
        transaction: Transaction,
        batch: Sequence[IdentifiedLesson],
        standing: Mapping[str, Record],
        cap: int,
    ) -> None:
        self._batch, self._standing, self._cap = batch, standing, cap
        self._today = transaction.now // _DAY
        self._used, self._spent = Counter[str](), Counter[str]()
        self._teachers = list({known.teacher for known in batch if known.teacher})
        if self._teachers:
            values = transaction.fetch({TEACHERS: self._teachers})[TEACHERS]
            for teacher, value in zip(self._teachers, values, strict=True):
                day, count = map(int, (value or b"0 0").split())
                self._used[teacher] = count if day == self._today else 0

    def fitting(self) -> int:
        """Return how many of the batch's first lessons are within the cap."""
        used = self._used.copy()
        for place, known in enumerate(self._batch if self._teachers else ()):
            if teacher := self._payer(known):
                used[teacher] += 1
                if used[teacher] > self._cap:
                    return place
        return len(self._batch)

    def refusals(self) -> list[Receipt]:
        """Return receipts for the batch's first lessons, as far as they are past the cap."""
        past = takewhile(
            lambda known: self._used[self._payer(known) or ""] >= self._cap, self._batch
        )
        return [Receipt(known.identity, "unchanged", CAPPED) for known in past]

    def spend(self, change: Change, receipts: Sequence[Receipt]) -> Change:
        """Add the teachers' new counts to a commit."""
        if not self._teachers:
            return change
        for known, receipt in zip(self._batch, receipts, strict=False):
            if receipt.changed and (teacher := self._payer(known)):
                self._spent[teacher] += 1
        counts: dict[Field, bytes | None] = {
            teacher: b"%d %d" % (self._today, self._used[teacher] + spent)
            for teacher, spent in self._spent.items()
        }
        return replace(change, hashes={**change.hashes, TEACHERS: counts})

    def log_who_reached_it(self) -> None:
        for teacher, spent in self._spent.items():
            if self._used[teacher] + spent == self._cap:
                log.warning(_REACHED, teacher, self._cap)

    def _payer(self, known: IdentifiedLesson) -> str | None:
        """Correcting one's own lesson of today is free, or the cap would keep a slip in place."""
        record = self._standing.get(known.identity)
        is_own = record and split_source(record.source)[1] == known.teacher
        return (
            None if record and is_own and record.submitted // _DAY == self._today else known.teacher
        )

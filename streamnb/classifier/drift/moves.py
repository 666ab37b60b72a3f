"""Turn the documents that drifted into lessons, and keep a record of the moves."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from streamnb.classifier.drift.watch import without_contradictions
from streamnb.classifier.precedence import IdentifiedLesson
from streamnb.store import ledger
from streamnb.store.interface import Store, Transaction
from streamnb.store.keys import LEDGER
from streamnb.store.ledger import Record, Slot
from streamnb.store.scans import scan
from streamnb.store.state import ModelState
from streamnb.values.class_change import Drift
from streamnb.values.document import Document
from streamnb.values.lesson import Move, move_source

_MOST_DRIFTS = 50


class Owners:
    """Whose each slot is. That takes a scan of the ledger, so the answers are kept, and checked."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._identities: dict[Slot, str] = {}

    def records(self, transaction: Transaction, slots: Sequence[Slot]) -> dict[str, Record]:
        """Return the records of the documents in some slots, by identity."""
        if len(found := self._known(transaction, slots)) < len(slots):
            self._scan(transaction)
            found = self._known(transaction, slots)
        return found

    def _known(self, transaction: Transaction, slots: Sequence[Slot]) -> dict[str, Record]:
        wanted = {self._identities[slot]: slot for slot in slots if slot in self._identities}
        records = ledger.fetch_records(transaction, list(wanted))
        return {key: record for key, record in records.items() if record.slot == wanted[key]}

    def _scan(self, transaction: Transaction) -> None:
        assert transaction.state
        self._identities = {}
        for found in scan(self._store, transaction, LEDGER):
            for key, value in found.items():
                identity, user = ledger.split_key(key.decode())
                record = ledger.decode_record(value)
                if not user and ledger.is_retained(transaction.state.windows, record):
                    self._identities[record.slot] = identity


def move_of(identity: str, label: str, cause: str) -> IdentifiedLesson:
    return IdentifiedLesson(
        Move(Document("", identity, (label,)), source=move_source(cause)), identity, None
    )


def with_moves(state: ModelState, moved: Mapping[tuple[str, str], int], now: int) -> ModelState:
    """Return the state after some moves, or after undoing some."""
    if min(moved.values(), default=0) < 0:  # Or the next mistake would move them all again.
        watch = without_contradictions(state.watch)
    else:
        ids = dict(zip(state.labels, state.class_ids, strict=True))
        moving = {*state.watch.moving, *((ids[old], ids[new]) for old, new in moved)}
        watch = replace(state.watch, moving=tuple(sorted(moving)))
    return replace(state, drifts=_recorded(state, moved, now), watch=watch)


def _recorded(
    state: ModelState, moved: Mapping[tuple[str, str], int], now: int
) -> tuple[Drift, ...]:
    drifts = {(each.old, each.new): each for each in state.drifts}
    for pair, count in moved.items():
        drift = drifts.get(pair) or Drift(*pair, 0, now, now)
        until = now if count > 0 else drift.until
        drifts[pair] = replace(drift, documents=drift.documents + count, until=until)
    standing = (each for each in drifts.values() if each.documents > 0)
    return tuple(sorted(standing, key=lambda each: each.until)[-_MOST_DRIFTS:])

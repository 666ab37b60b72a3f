"""A user's report: a lesson that changes only that user's corrections.

Each report keeps just what it added, so taking it back is a subtraction.
"""

import itertools
import math
from collections.abc import Mapping

import msgspec
import numpy as np
from msgspec.structs import replace

from streamnb.classifier.batch import Batch
from streamnb.classifier.inputs import batch_of
from streamnb.classifier.personal import decode_corrections, with_report_by
from streamnb.classifier.precedence import IdentifiedLesson, decide
from streamnb.classifier.predictor import Predictor
from streamnb.classifier.shares import UNIT, shares_of
from streamnb.rules.passages import padded_class
from streamnb.store import ledger
from streamnb.store.interface import Change, Comparison, Conflict, Field, Transaction
from streamnb.store.keys import LEDGER, USERS, personal_names
from streamnb.store.ledger import NO_SERIAL, Record
from streamnb.store.packing import compress, decompress
from streamnb.store.state import ModelState
from streamnb.values.document import label_key
from streamnb.values.lesson import Receipt, Status

# A user's older corrections give way to newer ones.
MOST_REPORTS = 200
_SPARE = 1.0  # How far past the threshold a report takes its verdict, in log-odds.
_UNTRAINED = "It will count once the shared model is trained and knows this label."

Moves = tuple[str, list[bytes], list[int]]
"""A label, some words, and how far each word's correction for the label moved."""


class Report:
    """Once it is carried out, `comparison` says whether the user's verdict already agreed."""

    def __init__(
        self,
        transaction: Transaction,
        state: ModelState,
        predictor: Predictor,
        known: IdentifiedLesson,
    ) -> None:
        self._transaction, self._state = transaction, state
        self._user = known.lesson.document.user or ""
        lesson = replace(known.lesson, source=known.lesson.source or self._user)
        self._predictor, self._known = predictor, replace(known, lesson=lesson)
        self._key = ledger.key_of(known.identity, self._user)
        self._corrections, self._reports = personal_names(self._user)
        self.comparison: Comparison | None = None

    def carry_out(self) -> Receipt:
        lesson, identity = self._known.lesson, self._known.identity
        folded = tuple(map(label_key, lesson.document.labels or ()))
        labels = None if lesson.unlearn else folded
        if self._state.settings.multi_label or (labels is not None and len(labels) != 1):
            return Receipt(identity, "refused", "A personal correction needs one label a document.")
        standing = ledger.fetch_records(self._transaction, [self._key]).get(self._key)
        record, receipt = decide(self._known, labels, standing, self._transaction.now)
        is_repeat = receipt and receipt.status == "unchanged"
        if is_repeat and record and labels and self._has_lapsed(labels[0], record):
            record = replace(record, submitted=record.rank[1], source=lesson.source, renewed=None)
        elif receipt:
            if record:
                self._write(record, {})
            else:
                self._transaction.check()
            return receipt

        assert record
        undone = standing.earlier[len(record.earlier) :] if standing else ()
        if standing:
            self._take_back(standing, is_replaced=record.labels is not None and not lesson.unlearn)
        lack: float | None = 0
        if record.labels is None:
            moves = None
        elif lesson.unlearn:
            moves = self._fetch(_replaced(undone[0].serial))
        else:
            moves, lack = self._needed(record.labels[0])
        self._add(record, moves, [_replaced(each.serial) for each in undone])
        if record.labels is None:
            return Receipt(identity, "unlearned")
        is_moved = standing and standing.labels not in (None, record.labels)
        status: Status = "relabelled" if is_moved else "learned"
        return Receipt(identity, status, _UNTRAINED if lack is None else None)

    def _has_lapsed(self, label: str, record: Record) -> bool:
        """Whether a report no longer decides: later ones pushed it out, or the model has moved."""
        moves, lack = self._needed(label)
        return bool(moves) and (not self._fetch(record.serial) if lack is None else lack > 0)

    def _needed(self, label: str) -> tuple[Moves | None, float | None]:
        """Return the moves that make the verdict sure, and how far it is from that in log-odds.

        The latter is None while the model cannot give this label.
        """
        found = self._predictor.prepare(batch_of([self._known.lesson.document]), math.inf)
        if found is None:
            raise Conflict
        scorer, batch = found
        by_class = self._with_passage(scorer.first_scores(batch), batch)
        for name, score in by_class.items():
            if label_key(name) == label and not self._known.lesson.automatic:
                self.comparison = name, score == max(by_class.values())
        scores = {name.casefold(): score for name, score in by_class.items()}
        threshold = min(max(self._state.settings.threshold, 0.5), 0.9999)
        sure = math.log(threshold / (1 - threshold))
        lack = sure - (scores.pop(label) - max(scores.values())) if label in scores else None
        gap = min((sure if lack is None else lack) + _SPARE, 1e6)
        if not gap > 0:
            return None, lack
        stops, documents = scorer.featurizer.stop_hashes, batch.state.documents
        shares = shares_of(batch.work, 0, batch.table.cells, documents, stops)
        texts = shares.words.text().to_list()
        amounts = np.rint(gap * UNIT * shares.values).astype(int)
        # The commonest words would take memory and move nothing.
        worth = amounts > amounts.max(initial=0) // 20
        words = list(itertools.compress(texts, worth))
        return (label, words, amounts[worth].tolist()) if words else None, lack

    def _with_passage(self, by_class: dict[str, float], batch: Batch) -> dict[str, float]:
        """Recalled features are in no order and so have no passages. Their verdict's must do."""
        recalled, state = self._known.recalled, batch.state
        spam = padded_class(state.settings, state.labels)
        if not (recalled and recalled.passage and spam >= 0 and len(by_class) == 2):
            return by_class
        own = np.zeros(2) if batch.personal is None else batch.personal[0]
        label, other = state.labels[spam], state.labels[1 - spam]
        flagged = by_class[other] + recalled.passage + own[spam] - own[1 - spam]
        return by_class | {label: max(by_class[label], float(flagged))}

    def _take_back(self, standing: Record, is_replaced: bool) -> None:
        """Subtract the standing report, and keep it for an undo if a new one replaces it.

        It is a commit by itself, so that a new label is judged without the old one's effect. If we
        die after it, the lesson comes again and finds nothing to subtract.
        """
        if moves := self._fetch(standing.serial):
            fields: dict[Field, bytes | None] = {standing.serial: None}
            if is_replaced:
                fields[_replaced(standing.serial)] = compress([moves])[0]
            hashes = {self._corrections: self._moved(None, moves), self._reports: fields}
            self._write(standing, hashes, more=True)

    def _add(self, record: Record, moves: Moves | None, deleted: list[str]) -> None:
        """Write a record and its moves, if any, and delete some replaced reports."""
        reports: dict[Field, bytes | None] = dict.fromkeys(deleted)
        hashes, serial = {self._reports: reports}, NO_SERIAL
        if moves:
            (latest,) = self._transaction.fetch({USERS: [self._user]})[USERS]
            serial = int(latest or 0) + 1
            oldest = serial - MOST_REPORTS
            reports |= {serial: compress([moves])[0], oldest: None, _replaced(oldest): None}
            hashes[self._corrections] = self._moved(moves, self._fetch(oldest))
            hashes[USERS] = {self._user: b"%d" % serial}
        self._write(replace(record, serial=serial), hashes)

    def _fetch(self, report: int | str) -> Moves | None:
        if isinstance(report, int) and report < 1:
            return None
        (packed,) = self._transaction.fetch({self._reports: [report]})[self._reports]
        return decompress([packed])[0] if packed else None

    def _moved(self, added: Moves | None, subtracted: Moves | None) -> dict[Field, bytes | None]:
        """Return the user's corrections for the words that some moves change."""
        signed = [(sign, moves) for sign, moves in ((1, added), (-1, subtracted)) if moves]
        words = list({word for _, moves in signed for word in moves[1]})
        values = self._transaction.fetch({self._corrections: words})[self._corrections]
        current = {
            word: decode_corrections(v) if v else {} for word, v in zip(words, values, strict=True)
        }
        for sign, (label, moved, amounts) in signed:
            for word, amount in zip(moved, amounts, strict=True):
                if total := current[word].pop(label, 0) + sign * amount:
                    current[word][label] = total
        return {word: msgspec.json.encode(own) if own else None for word, own in current.items()}

    def _write(
        self, record: Record, hashes: dict[str, dict[Field, bytes | None]], more: bool = False
    ) -> None:
        state = self._transaction.state or self._state
        if self._corrections in hashes:
            state = with_report_by(state, self._user)
        hashes[LEDGER] = ledger.encode_records({self._key: record})
        self._transaction.commit(Change(state, hashes=hashes), more)


def still_count(transaction: Transaction, records: Mapping[str, Record]) -> set[str]:
    """Return the keys of those users' records whose reports later ones have not pushed out."""
    users = list({ledger.split_key(key)[1] for key in records})
    latest = dict(zip(users, transaction.fetch({USERS: users})[USERS], strict=True))
    return {
        key
        for key, record in records.items()
        if record.serial > max(int(latest[ledger.split_key(key)[1]] or 0) - MOST_REPORTS, 0)
    }


def _replaced(serial: int) -> str:
    """Return the field of a report that a relabel replaced, and that an undo may bring back."""
    return f"replaced:{serial}"

"""What a batch of lessons does to the ledger, and the steps that it takes on the counts."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from streamnb.classifier.precedence import IdentifiedLesson, decide, unknown_id
from streamnb.classifier.rehearsal import Rehearsals, affordable
from streamnb.classifier.relabel.names import FormerLabels
from streamnb.rules.priors import has_prior
from streamnb.rules.steps import FORGET, INSIST, LEARN, LEARN_IN_RUN, REHEARSE
from streamnb.store.identities import RepeatWatch
from streamnb.store.ledger import NO_SERIAL, Record, Slot, Windows, is_retained
from streamnb.store.state import ModelState, Window
from streamnb.values.document import Document, label_key
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import MAYBE_FORGOTTEN, Lesson, Move, Receipt, Retraction, is_move
from streamnb.values.limits import MAX_CLASSES, MAX_NUMBERS

# Among many classes, one rehearsal each does not make up for training a folder at a time. So a run
# of one class that chance would hardly give is learned gently, with more rehearsals.
_LONG_RUN_CHANCE = 1e-8
_REHEARSALS_IN_RUN = 16
# A short text is cheap to rehearse, and among many classes one more rehearsal gains half a point.
_SHORT_BYTES = 500
_TOO_OLD = "It was learned before the undo window, so its old counts stay."
_NEEDS_CONTENT = (
    "It was learned before the undo window, so its id is not enough. Give its content too."
)
_OLDER_STAY = "An earlier label's counts stay, since that lesson was past the undo window."
_NO_LABEL = "\0"

Subject = int | Slot
"""A document: by the place of its lesson in the batch, or by where it is retained."""
Fresh = tuple[int, int]
"""A lesson's place in the batch, and how many in a row have had its label."""


class Plan:
    """Learning comes out the same however the lessons are cut into batches.

    Attributes:
        receipts: One for each lesson.
        actions, subjects: What to do, step by step, and to which document.
        records: The ledger records to write.
        added: Each new slot, and the place in the batch of the lesson that fills it.
        columns: The columns of the labels learned, by the place of their lesson.
        borrowed: The lessons that bring no content, by place, each with the slot of its features.
        undone: How many of those undo a relabel.
        moved: How many more documents drift has now taken from one label to another.
        fresh: The lessons that a forecast says something about, oldest first.
        recalled: Features from remembered verdicts, in slots that are none of the ledger's.
        unlearned: Where the documents were that end in no class, by identity.
        dropped: The slots to empty.
        aged: Those of them that left the window, and may have been empty before the batch.
    """

    def __init__(
        self,
        state: ModelState,
        lessons: Sequence[IdentifiedLesson],
        standing: dict[str, Record],
        now: int,
    ) -> None:
        self._state, self._standing, self._now = state, standing, now
        self._lessons, self.classes = lessons, Classes(state)
        self._windows = Windows(state.windows)
        self._retained = sum(window.documents for window in state.windows.values())
        self._learned = sum(window.next for window in state.windows.values())
        self._rehearsals = Rehearsals(state.settings, self._windows.by_label)
        self._run_label, self._run_length = state.run
        self._repeats = RepeatWatch(state, standing.values(), len(lessons), now)
        self.actions: list[int] = []
        self.subjects: list[Subject] = []
        self.records: dict[str, Record] = {}
        self.added: dict[Slot, int] = {}
        self.columns: list[list[int]] = [[]] * len(lessons)
        self.undone = 0
        self.moved: Counter[tuple[str, str]] = Counter()
        self.fresh: list[Fresh] = []
        self.borrowed: dict[int, Slot] = {}
        self.recalled: dict[Slot, bytes] = {}
        self.unlearned: dict[str, Slot] = {}
        self.dropped: set[Slot] = set()
        self.aged: list[Slot] = []
        former, multi_label = FormerLabels(state.class_changes), state.settings.multi_label
        self.receipts = [
            former.teach(known, multi_label, partial(self._add, place))
            for place, known in enumerate(lessons)
        ]

    def applied_to(self, state: ModelState) -> ModelState:
        """Return a state with the plan's bookkeeping."""
        return replace(
            state,
            labels=tuple(self.classes.labels),
            class_ids=tuple(self.classes.ids),
            next_class_id=self.classes.next_id,
            windows=self._windows.by_label,
            run=(self._run_label, self._run_length),
            identities=self._repeats.table(),
        )

    def source_of(self, place: int) -> str:
        return self._lessons[place].lesson.source

    def next_serial(self, label: str, place: int) -> int:
        """Return the serial number that a class was about to give when a lesson came."""
        window = self._windows.by_label.get(label) or Window()
        serial = window.next
        while self.added.get((label, serial - 1), -1) >= place:
            serial -= 1
        return serial

    def _add(self, place: int, known: IdentifiedLesson) -> Receipt:
        lesson, identity = known.lesson, known.identity
        standing = self.records.get(identity) or self._standing.get(identity)
        can_undo = bool(standing and is_retained(self._windows.by_label, standing))
        try:
            labels = None if lesson.unlearn else self.classes.admit(lesson.document)
            # A microsecond apart, so that they are listed, and undone, in the order they came.
            record, receipt = decide(known, labels, standing, self._now + place, can_undo)
            if record and record.labels and lesson.unlearn:  # Its class may have gone meanwhile.
                record.labels = self.classes.admit(Document(labels=record.labels))
        except InvalidDocument as error:
            return Receipt(identity, "refused", str(error))
        if not record:
            assert receipt
            return receipt
        if lesson.is_bare:
            record.digest = record.digest or (standing.digest if standing else None)
            if not receipt and (refusal := self._borrow(place, known, standing, can_undo)):
                return refusal
        may_be_forgotten = self._repeats.note(record, standing)
        if not receipt:
            was_learned = standing is not None and standing.labels is not None
            if was_learned and lesson.unlearn and not can_undo:
                return Receipt(identity, "expired", _TOO_OLD)
            self._carry_out(place, known, record, standing, can_undo)
            if record.labels is None:
                receipt = Receipt(identity, "unlearned", _OLDER_STAY if record.earlier else None)
            elif was_learned:
                receipt = Receipt(identity, "relabelled", None if can_undo else _TOO_OLD)
            else:
                receipt = Receipt(
                    identity, "learned", MAYBE_FORGOTTEN if may_be_forgotten else None
                )
        self.records[identity] = record
        return receipt

    def _borrow(
        self, place: int, known: IdentifiedLesson, standing: Record | None, can_undo: bool
    ) -> Receipt | None:
        """Find the features for a bare lesson, or return a receipt that says there are none."""
        if features := known.features_for(self._state):
            slot = self.borrowed[place] = _NO_LABEL, place
            self.recalled[slot] = features
        elif standing and can_undo:
            self.borrowed[place] = standing.slot
        elif standing and standing.labels is not None:
            return Receipt(known.identity, "expired", _NEEDS_CONTENT)
        else:
            return unknown_id(known.identity, self._state.settings)
        return None

    def _carry_out(
        self,
        place: int,
        known: IdentifiedLesson,
        record: Record,
        standing: Record | None,
        can_undo: bool,
    ) -> None:
        """Take back what can be of the standing lesson, and learn the record's labels if any."""
        if standing and can_undo:
            self._forget(standing.slot)
            if record.labels is None:
                self.unlearned[known.identity] = standing.slot
            elif isinstance(known.lesson, Move):
                self.borrowed[place] = standing.slot
                self.moved[standing.slot[0], record.slot[0]] += 1
            elif isinstance(known.lesson, Retraction):
                self.borrowed[place] = standing.slot
                self.undone += 1
                if is_move(standing.source):
                    self.moved[record.slot[0], standing.slot[0]] -= 1
        if record.labels is None:
            return
        self.unlearned.pop(known.identity, None)
        if (
            standing
            and standing.earlier
            and any(each.is_counted and each.labels == record.labels for each in standing.earlier)
        ):
            self.columns[place], record.serial = self.classes.columns(record.labels), NO_SERIAL
            self._step(INSIST, place)
            return
        self._learn(place, record, known.lesson, may_age=not can_undo)

    def _forget(self, slot: Slot) -> None:
        self._step(FORGET, slot)
        self.dropped.add(slot)
        self._add_holes(slot[0], 1)

    def _add_holes(self, label: str, holes: int) -> None:
        window = self._windows.by_label[label]
        self._windows.put(label, replace(window, holes=window.holes + holes))
        self._retained -= holes

    def _age(self) -> None:
        """Make room for one document, or for two, so that a window that is too long shrinks."""
        for _ in range(2):
            if self._retained > self._state.settings.undo_window:
                slot = self._windows.drop_oldest()
                self._retained -= 1
                if slot in self.dropped:
                    self._add_holes(slot[0], -1)
                elif slot not in self.added:
                    self.aged.append(slot)
                self.dropped.add(slot)

    def _learn(self, place: int, record: Record, lesson: Lesson, may_age: bool) -> None:
        labels = record.labels or ()
        self.columns[place] = self.classes.columns(labels)
        label = labels[0] if labels else ""
        window = self._windows.by_label.get(label) or Window()
        self._windows.put(label, Window(window.first, window.next + 1, window.holes))
        record.serial = window.next
        self.added[label, window.next] = place
        self._learned += 1
        self._retained += 1
        if may_age and self._retained > self._state.settings.undo_window:
            self._age()
        if not self._state.keeps_corrections:
            self._step(LEARN, place)
            return
        if isinstance(lesson, (Move, Retraction)):  # It is no news, and is no part of a run.
            is_in_run = False
        else:
            is_in_run = self._extends_a_long_run(label)
            # Having learned a document before, or having given its label, a model is bound to it.
            if may_age and not (is_in_run or record.automatic):
                self.fresh.append((place, self._run_length))
        self._step(LEARN_IN_RUN if is_in_run else LEARN, place)
        classes = len(self.classes.labels)
        more = affordable(_REHEARSALS_IN_RUN, classes) if is_in_run else 0
        if (
            classes > 2
            and lesson.document.size < _SHORT_BYTES
            and not self._state.settings.multi_label
        ):
            more = max(more, 1)
        for slot in self._rehearsals.after(label, self._learned, more):
            if slot not in self.dropped:
                self._step(REHEARSE, slot)

    def _extends_a_long_run(self, label: str) -> bool:
        self._run_length = self._run_length + 1 if self._run_label == label else 1
        self._run_label = label
        if self._run_length == 1 or len(self.classes.labels) <= 2:
            return False
        share = self._windows.by_label[label].next / self._learned
        return math.pow(share, self._run_length) < _LONG_RUN_CHANCE

    def _step(self, action: int, subject: Subject) -> None:
        self.actions.append(action)
        self.subjects.append(subject)


class Classes:
    """A model's labels and their ids, in the order of their columns, as one batch adds to them."""

    def __init__(self, state: ModelState) -> None:
        self._settings, self._numbers = state.settings, set(state.moments)
        self.labels, self.ids = list(state.labels), list(state.class_ids)
        self.next_id = state.next_class_id
        self._column_of = {label_key(label): column for column, label in enumerate(self.labels)}
        self._columns: dict[tuple[str, ...], list[int]] = {}

    def admit(self, document: Document) -> tuple[str, ...]:
        """Return a document's labels as the model spells them, or raise InvalidDocument."""
        labels = tuple(document.labels or ())
        if labels not in self._columns:
            labels = self._spelled(labels)
        if document.numbers and not document.numbers.keys() <= self._numbers:
            if len(numbers := self._numbers | document.numbers.keys()) > MAX_NUMBERS:
                raise InvalidDocument(f"A model can have only {MAX_NUMBERS:,} numeric features.")
            self._numbers = numbers
        return labels

    def columns(self, labels: tuple[str, ...]) -> list[int]:
        """Return the columns of some admitted labels, adding any that are new."""
        if labels not in self._columns:
            for label in labels:
                if label_key(label) not in self._column_of:
                    self._column_of[label_key(label)] = len(self.labels)
                    self.labels.append(label)
                    self.ids.append(self.next_id)
                    self.next_id += 1
            self._columns[labels] = [self._column_of[label_key(label)] for label in labels]
        return self._columns[labels]

    def _spelled(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        """`Spam ` must not become a class beside `spam`."""
        spelled, new = {}, 0
        for label in labels:
            folded = label_key(label)
            if (column := self._column_of.get(folded)) is not None:
                spelled[folded] = self.labels[column]
            elif not has_prior(self._settings, label):
                raise InvalidDocument(f"The model's fixed priors leave nothing for {label!r}.")
            elif folded not in spelled:
                spelled[folded], new = label.strip(), new + 1
        if len(spelled) != 1 and not self._settings.multi_label:
            raise InvalidDocument(
                f"It has {len(spelled)} labels, and this model takes exactly one. "
                "Create a model with multi_label=true."
            )
        if len(self.labels) + new > MAX_CLASSES:
            raise InvalidDocument(f"The model already has {MAX_CLASSES:,} classes, the limit.")
        return tuple(sorted(spelled.values()))

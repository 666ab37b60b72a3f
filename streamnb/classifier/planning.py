"""Work through a batch of lessons in order, and list what they do to the model."""

import msgspec

from streamnb.classifier.deciding import Known, objection, renewed, submitted_at, unchanged
from streamnb.rules.counting import FORGET, LEARN, REHEARSE
from streamnb.rules.priors import has_prior
from streamnb.store.head import Books, Head, Window
from streamnb.store.ledger import Record, Slot, drop_oldest, is_retained
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import Receipt
from streamnb.values.limits import MAX_CLASSES, MAX_NUMBERS

# Rehearsing a class's first few documents again and again would learn them by heart.
_REHEARSE_FROM = 20
_LONG_RUN = 50
_TOO_OLD = "It was learned before the undo window, so its old counts stay."


class Plan:
    """The result is the same however the lessons are cut into batches.

    Attributes:
        steps: What to do, and to the document in which slot.
        records: The ledger records to write.
        added: Each new slot, and the place in the batch of the lesson that fills it.
        columns: The columns of the labels learned, by the place of their lesson.
        dropped: The slots to empty.
    """

    def __init__(self, head: Head, standing: dict[str, Record], now: int, rehearses: bool) -> None:
        self._head, self._standing, self._now, self._rehearses = head, standing, now, rehearses
        self.labels = list(head.books.labels)
        self._column_of = {label.casefold(): column for column, label in enumerate(self.labels)}
        self._numbers = set(head.moments)
        self._windows = dict(head.books.windows)
        self._retained = sum(window.size for window in self._windows.values())
        self._learned = sum(window.next for window in self._windows.values())
        self._rehearsed = self._classes_to_rehearse()
        self._refit_due, self._run = head.books.refit_due, head.books.run
        self.steps: list[tuple[int, Slot]] = []
        self.records: dict[str, Record] = {}
        self.added: dict[Slot, int] = {}
        self.columns: dict[int, list[int]] = {}
        self.dropped: set[Slot] = set()

    def books(self) -> Books:
        return msgspec.structs.replace(
            self._head.books,
            labels=tuple(self.labels),
            windows=self._windows,
            run=self._run,
            refit_due=self._refit_due,
        )

    def add(self, place: int, known: Known) -> Receipt:
        lesson, identity, digest = known.lesson, known.identity, known.digest
        try:
            labels = None if lesson.unlearn else self._admitted(lesson.document)
        except InvalidDocument as error:
            return Receipt(identity, "refused", str(error))
        standing = self.records.get(identity) or self._standing.get(identity)
        submitted = submitted_at(lesson, standing, self._now)
        if standing and (receipt := objection(known, submitted, labels, standing)):
            return receipt
        record = Record(labels, lesson.automatic, submitted, lesson.source)
        if labels == (standing and standing.labels):
            self.records[identity] = renewed(standing or record, lesson, submitted)
            return unchanged(identity, labels)

        was_learned = standing is not None and standing.labels is not None
        is_too_old = (
            standing is not None and was_learned and not is_retained(self._windows, standing)
        )
        if labels is None and is_too_old:
            return Receipt(identity, "expired", _TOO_OLD)
        if standing and was_learned:
            self.dropped.add(standing.slot)
            self.steps += [] if is_too_old else [(FORGET, standing.slot)]
        if labels is None:
            self.records[identity] = record
            self._refit_due |= self._rehearses and bool(self.labels)
            return Receipt(identity, "unlearned")
        serial = self._learn(place, labels)
        self.records[identity] = msgspec.structs.replace(record, digest=digest, serial=serial)
        status = "relabelled" if was_learned else "learned"
        return Receipt(identity, status, _TOO_OLD if is_too_old else None)  # type: ignore[arg-type]

    def _admitted(self, document: Document) -> tuple[str, ...]:
        """Return a document's labels as the model spells them, if the model can take it.

        `Spam` must not become a class beside `spam`.
        """
        settings, spelled, new = self._head.settings, {}, 0
        for label in document.labels or ():
            folded = label.casefold()
            if (column := self._column_of.get(folded)) is not None:
                spelled[folded] = self.labels[column]
            elif not has_prior(settings, label):
                raise InvalidDocument(f"The model's fixed priors leave nothing for {label!r}.")
            elif folded not in spelled:
                spelled[folded], new = label, new + 1
        if len(spelled) != 1 and not settings.multi_label:
            raise InvalidDocument(
                f"It has {len(spelled)} labels, and this model takes exactly one. "
                "Create a model with multi_label=true."
            )
        if len(self.labels) + new > MAX_CLASSES:
            raise InvalidDocument(f"The model already has {MAX_CLASSES:,} classes, the limit.")
        if document.numbers and not document.numbers.keys() <= self._numbers:
            if len(numbers := self._numbers | document.numbers.keys()) > MAX_NUMBERS:
                raise InvalidDocument(f"A model can have only {MAX_NUMBERS:,} numeric features.")
            self._numbers = numbers
        return tuple(sorted(spelled.values()))

    def _learn(self, place: int, labels: tuple[str, ...]) -> int:
        columns = self.columns[place] = []
        for label in labels:
            columns.append(self._column_of.setdefault(label.casefold(), len(self.labels)))
            if columns[-1] == len(self.labels):
                self.labels.append(label)
        label = labels[0] if labels else ""
        window = self._windows.get(label) or Window()
        self._windows[label] = Window(window.first, window.next + 1)
        self.added[label, window.next] = place
        self.steps.append((LEARN, (label, window.next)))
        self._learned += 1
        self._retained += 1
        if self._retained > self._head.settings.undo_window:
            self.dropped.add(drop_oldest(self._windows))
            self._retained -= 1
        if window.next + 1 == _REHEARSE_FROM:
            self._rehearsed = self._classes_to_rehearse()
        if self._rehearses:
            self._rehearse_another_class(label)
            self._watch_for_a_long_run(label)
        return window.next

    def _watch_for_a_long_run(self, label: str) -> None:
        # Among many classes, one rehearsal each does not make up for training a folder at a time.
        # On 20 Newsgroups so trained, a refit lifts accuracy from 81% to 87%. The bar rises with
        # the model, so that an ordinary stream's chance runs soon stop passing it.
        self._run = label, self._run[1] + 1 if self._run[0] == label else 1
        classes = len(self.labels)
        if classes > 2 and self._run[1] >= max(_LONG_RUN, self._learned / (4 * classes)):
            self._refit_due = True

    def _classes_to_rehearse(self) -> list[str]:
        return [label for label, window in self._windows.items() if window.next >= _REHEARSE_FROM]

    def _rehearse_another_class(self, label: str) -> None:
        others = [other for other in self._rehearsed if other != label]
        if others:
            draw, choice = divmod(_scramble(self._learned), len(others))
            window = self._windows[others[choice]]
            slot = others[choice], window.first + draw % max(window.size, 1)
            if slot not in self.dropped:
                self.steps.append((REHEARSE, slot))


def _scramble(number: int) -> int:
    """Return a random-looking number that every process agrees on (SplitMix64)."""
    mask = (1 << 64) - 1
    number = number * 0x9E3779B97F4A7C15 & mask
    number = (number ^ number >> 30) * 0xBF58476D1CE4E5B9 & mask
    number = (number ^ number >> 27) * 0x94D049BB133111EB & mask
    return number ^ number >> 31

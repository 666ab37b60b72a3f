"""Work through a batch of lessons in order, and list what they do to the model."""

import msgspec

from streamnb.classifier.deciding import Known, objection, renewed, submitted_at, unchanged
from streamnb.rules.counting import FORGET, LEARN, REHEARSE
from streamnb.store.head import Books, Head, Window
from streamnb.store.ledger import Record, Slot
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import Receipt
from streamnb.values.limits import MAX_CLASSES

# Rehearsing a class's first few documents again and again would learn them by heart.
_REHEARSE_FROM = 20
_TOO_OLD = "It was learned before the undo window, so its old counts stay."


class Plan:
    """The result is the same however the lessons are cut into batches.

    Attributes:
        steps: What to do, and to the document in which slot.
        records: The ledger records to write.
        added: Each new slot, and the place in the batch of the lesson that fills it.
        dropped: The slots to empty.
    """

    def __init__(self, head: Head, standing: dict[str, Record], now: int, rehearses: bool) -> None:
        self._head, self._standing, self._now, self._rehearses = head, standing, now, rehearses
        self.labels = list(head.books.labels)
        self._spellings = {label.casefold(): label for label in self.labels}
        self._windows = dict(head.books.windows)
        self._retained = sum(window.next - window.first for window in self._windows.values())
        self._learned = sum(window.next for window in self._windows.values())
        self._rehearsed = self._classes_to_rehearse()
        self._refit_due = head.books.refit_due
        self.steps: list[tuple[int, Slot]] = []
        self.records: dict[str, Record] = {}
        self.added: dict[Slot, int] = {}
        self.dropped: set[Slot] = set()

    def books(self) -> Books:
        return msgspec.structs.replace(
            self._head.books,
            labels=tuple(self.labels),
            windows=self._windows,
            refit_due=self._refit_due,
        )

    def add(self, place: int, known: Known) -> Receipt:
        lesson, identity, digest = known
        try:
            labels = None if lesson.unlearn else self._spelled(lesson.document.labels or ())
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
        is_too_old = standing is not None and was_learned and not self._forget(standing.slot)
        if labels is None:
            if is_too_old:
                return Receipt(identity, "expired", _TOO_OLD)
            self.records[identity] = record
            self._refit_due |= self._rehearses
            return Receipt(identity, "unlearned")
        serial = self._learn(place, labels)
        self.records[identity] = msgspec.structs.replace(record, digest=digest, serial=serial)
        status = "relabelled" if was_learned else "learned"
        return Receipt(identity, status, _TOO_OLD if is_too_old else None)  # type: ignore[arg-type]

    def _spelled(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        """Return labels as the model spells them: `Spam` must not become a class beside `spam`."""
        if len(labels) != 1:
            raise InvalidDocument(f"It has {len(labels)} labels, and this model takes exactly one.")
        known = self._spellings.get(labels[0].casefold())
        if known is None and len(self.labels) >= MAX_CLASSES:
            raise InvalidDocument(f"The model already has {MAX_CLASSES:,} classes, the limit.")
        return (known or labels[0],)

    def _forget(self, slot: Slot) -> bool:
        if slot[1] < self._windows[slot[0]].first:
            return False
        self.steps.append((FORGET, slot))
        self.dropped.add(slot)
        return True

    def _learn(self, place: int, labels: tuple[str, ...]) -> int:
        label = labels[0]
        if label.casefold() not in self._spellings:
            self._spellings[label.casefold()] = label
            self.labels.append(label)
        window = self._windows.get(label) or Window()
        self._windows[label] = Window(window.first, window.next + 1)
        self.added[label, window.next] = place
        self.steps.append((LEARN, (label, window.next)))
        self._learned += 1
        self._retained += 1
        if self._retained > self._head.settings.undo_window:
            self._shorten_longest_window()
        if window.next + 1 == _REHEARSE_FROM:
            self._rehearsed = self._classes_to_rehearse()
        if self._rehearses:
            self._rehearse_another_class(label)
        return window.next

    def _shorten_longest_window(self) -> None:
        # The longest, not the oldest, so that a rare class keeps documents to rehearse.
        label, window = max(self._windows.items(), key=lambda item: item[1].next - item[1].first)
        self._windows[label] = Window(window.first + 1, window.next)
        self.dropped.add((label, window.first))
        self._retained -= 1

    def _classes_to_rehearse(self) -> list[str]:
        return [label for label, window in self._windows.items() if window.next >= _REHEARSE_FROM]

    def _rehearse_another_class(self, label: str) -> None:
        others = [other for other in self._rehearsed if other != label]
        if others:
            draw, choice = divmod(_scramble(self._learned), len(others))
            window = self._windows[others[choice]]
            slot = others[choice], window.first + draw % max(window.next - window.first, 1)
            if slot not in self.dropped:
                self.steps.append((REHEARSE, slot))


def _scramble(number: int) -> int:
    """Return a random-looking number that every process agrees on (SplitMix64)."""
    mask = (1 << 64) - 1
    number = number * 0x9E3779B97F4A7C15 & mask
    number = (number ^ number >> 30) * 0xBF58476D1CE4E5B9 & mask
    number = (number ^ number >> 27) * 0x94D049BB133111EB & mask
    return number ^ number >> 31

"""Which retained documents to rehearse. Every process makes the same choices."""

import itertools
from collections.abc import Mapping

from streamnb.store.ledger import Slot
from streamnb.store.state import Window
from streamnb.values.settings import Settings

# Rehearsing a class's first few documents again and again would learn them by heart.
# But of many classes, a rare one that is never rehearsed loses to all the others.
_FEWEST_DOCUMENTS, _FEWEST_TEXTS = 20, 5
_MOST_REHEARSALS_TIMES_CLASSES = 2000
_64_BITS = 2**64 - 1


def affordable(rehearsals: int, classes: int) -> int:
    """Return how many of the rehearsals wanted for one lesson to make. Each costs by the class."""
    return min(rehearsals, _MOST_REHEARSALS_TIMES_CLASSES // max(classes, 1))


class Rehearsals:
    """Draws a class, and then one of its documents, so that small classes get their turn.

    It follows `windows` as a batch of lessons changes them.
    """

    def __init__(self, settings: Settings, windows: Mapping[str, Window]) -> None:
        is_text = settings.features != "mail" and not settings.multi_label
        self._fewest = _FEWEST_TEXTS if is_text else _FEWEST_DOCUMENTS
        self._windows = windows
        self._list_classes()

    def after(self, label: str, learned: int, more: int) -> list[Slot]:
        """Return what follows the `learned`th document: one of another class, and `more` of any."""
        if self._windows[label].next == self._fewest:
            self._list_classes()
        draw = _scrambled(learned)
        slots = [slot] if (slot := self._draw(draw, label)) else []
        return slots + self.some(more, draw >> 1) if more else slots

    def some(self, count: int, seed: int) -> list[Slot]:
        numbers = range(seed, seed + count)
        return [slot for each in numbers if (slot := self._draw(_scrambled(each), None))]

    def _list_classes(self) -> None:
        self._classes = [
            label for label, each in self._windows.items() if each.next >= self._fewest
        ]
        self._places: dict[str | None, int] = dict(zip(self._classes, itertools.count()))

    def _draw(self, draw: int, left_out: str | None) -> Slot | None:
        skipped = self._places.get(left_out)
        if not (choices := len(self._classes) - (skipped is not None)):
            return None
        draw, choice = divmod(draw, choices)
        label = self._classes[choice + (skipped is not None and choice >= skipped)]
        window = self._windows[label]
        return (label, window.first + draw % size) if (size := window.size) else None


def _scrambled(number: int) -> int:
    """Return a random-looking number that depends on nothing else (SplitMix64)."""
    number = number * 0x9E3779B97F4A7C15 & _64_BITS
    number = (number ^ number >> 30) * 0xBF58476D1CE4E5B9 & _64_BITS
    number = (number ^ number >> 27) * 0x94D049BB133111EB & _64_BITS
    return number ^ number >> 31

"""Which retained documents to rehearse. Every process makes the same choices."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from streamnb.store.ledger import Slot
from streamnb.store.state import Window
from streamnb.values.settings import Settings

# Rehearsing a class's first few documents again and again would learn them by heart.
# But of many classes, a rare one that is never rehearsed loses to all the others.
_FEWEST_DOCUMENTS, _FEWEST_TEXTS = 20, 5
_MOST_REHEARSALS_TIMES_CLASSES = 2000


def affordable(rehearsals: int, classes: int) -> int:
    """Return how many of the rehearsals wanted for one lesson to make. Each costs by the class."""
    return min(rehearsals, _MOST_REHEARSALS_TIMES_CLASSES // max(classes, 1))


class Rehearsals:
    """Draws a class, and then one of its documents, so that small classes get their turn.

    It follows `windows` as a batch of `lessons` changes them. `learned` came before that batch.
    """

    def __init__(
        self, settings: Settings, windows: Mapping[str, Window], learned: int = 0, lessons: int = 0
    ) -> None:
        is_text = settings.features != "mail" and not settings.multi_label
        self._fewest = _FEWEST_TEXTS if is_text else _FEWEST_DOCUMENTS
        self._windows = windows
        self._draws = iter(_scrambled(learned + 1, lessons))
        self._list_classes()

    def after(self, label: str, more: int) -> list[Slot]:
        """Return what follows a document just learned: one of another class, and `more` of any."""
        if self._windows[label].next == self._fewest:
            self._list_classes()
        draw = next(self._draws)
        slots = [slot] if (slot := self._draw(draw, label)) else []
        return [*slots, *self.some(more, draw >> 1)] if more else slots

    def some(self, count: int, seed: int) -> Iterator[Slot]:
        return filter(None, (self._draw(draw, None) for draw in _scrambled(seed, count)))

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


def _scrambled(first: int, count: int) -> list[int]:
    """Return random-looking numbers that depend on nothing else (SplitMix64)."""
    numbers = (np.arange(count, dtype=np.uint64) + np.uint64(first)) * 0x9E3779B97F4A7C15
    numbers = (numbers ^ numbers >> 30) * 0xBF58476D1CE4E5B9
    numbers = (numbers ^ numbers >> 27) * 0x94D049BB133111EB
    scrambled: list[int] = (numbers ^ numbers >> 31).tolist()
    return scrambled

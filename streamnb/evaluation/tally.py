"""Verdicts and true labels as arrays: eight bytes for each document and class, and a few more."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.values.document import label_key
from streamnb.values.verdict import Verdict

# DOUBTED is unsure for a reason that no threshold changes, such as mail that cannot be read.
SURE, UNSURE, DOUBTED, UNTRAINED = range(4)
_OUTCOMES = {"sure": SURE, "unsure": UNSURE, "untrained": UNTRAINED}
_MOST_PENDING = 1000


class ClassScores(NamedTuple):
    """One class's probabilities, and which documents have it and got it.

    Attributes:
        probabilities: Its probability in each document's verdict.
        members: The numbers of the documents that belong to it.
        picks: The numbers of the documents whose verdict chose it.
    """

    probabilities: Array
    members: Array
    picks: Array

    @property
    def truth(self) -> Array:
        return self._mask(self.members)

    @property
    def chosen(self) -> Array:
        return self._mask(self.picks)

    def between(self, start: int, stop: int) -> ClassScores:
        members, picks = (
            numbers[(start <= numbers) & (numbers < stop)] - start
            for numbers in (self.members, self.picks)
        )
        return ClassScores(self.probabilities[start:stop], members, picks)

    def _mask(self, numbers: Array) -> Array:
        mask = np.zeros(len(self.probabilities), bool)
        mask[numbers] = True
        return mask


class Scored(NamedTuple):
    """The scored documents, in the order in which they were scored."""

    by_class: dict[str, ClassScores]
    outcomes: Array
    multi_label: bool

    @property
    def documents(self) -> int:
        return len(self.outcomes)

    @property
    def has_two_classes(self) -> bool:
        return len(self.by_class) == 2 and not self.multi_label

    def between(self, start: int, stop: int) -> Scored:
        by_class = {
            label: class_scores.between(start, stop)
            for label, class_scores in self.by_class.items()
        }
        return Scored(by_class, self.outcomes[start:stop], self.multi_label)


def chosen_labels(verdict: Verdict) -> Sequence[str]:
    """Return what a verdict is marked by: its labels, or else its likeliest class if any."""
    if verdict.labels is not None:
        return verdict.labels
    if verdict.label is not None:
        return (verdict.label,)
    chances = verdict.probabilities
    return (max(chances, key=chances.__getitem__),) if chances else ()


def casefolded(labels: Iterable[str] | None) -> set[str]:
    return set(map(label_key, labels or ()))


class _GrowingClassScores:
    def __init__(self, spelling: str) -> None:
        self.spelling = spelling
        self.probabilities, self.members, self.picks = array("d"), array("q"), array("q")

    def pad(self, documents: int) -> None:
        """A class that the model does not know has a probability of zero."""
        self.probabilities.frombytes(bytes(8 * (documents - len(self.probabilities))))


class Tally:
    """Collects verdicts, while the classes are still coming to light."""

    def __init__(self, multi_label: bool) -> None:
        self._multi_label = multi_label
        self._by_class: dict[str, _GrowingClassScores] = {}
        self._outcomes = array("b")
        self._pending: list[dict[str, float]] = []
        self._blank = array("q")  # The documents that met an empty model.
        self._latest: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self._outcomes)

    def add(self, truth: Iterable[str] | None, verdict: Verdict) -> None:
        number, outcome = len(self._outcomes), _OUTCOMES[verdict.outcome]
        self._outcomes.append(DOUBTED if outcome == UNSURE and verdict.reason else outcome)
        for label in truth or ():
            self._scores_of(label).members.append(number)
        for label in chosen_labels(verdict):
            self._scores_of(label).picks.append(number)
        if not verdict.probabilities:
            self._blank.append(number)
        self._latest = verdict.probabilities
        self._pending.append(verdict.probabilities)
        if len(self._pending) == _MOST_PENDING:
            self._flush()

    def finish(self) -> Scored:
        self._flush()
        # A mail model with one class guesses that the other is spam or ham, which may never come.
        known = casefolded(self._latest)
        kept = [c for key, c in self._by_class.items() if c.members or c.picks or key in known]
        by_class = {}
        for each in sorted(kept, key=lambda each: each.spelling):
            each.pad(len(self))
            probabilities = np.asarray(each.probabilities)
            if not self._multi_label:  # An empty model is undecided.
                probabilities[np.asarray(self._blank)] = 1 / len(kept)
            members = np.unique(np.asarray(each.members))
            by_class[each.spelling] = ClassScores(probabilities, members, np.asarray(each.picks))
        return Scored(by_class, np.asarray(self._outcomes), self._multi_label)

    def _scores_of(self, label: str) -> _GrowingClassScores:
        if (key := label_key(label)) not in self._by_class:
            self._by_class[key] = _GrowingClassScores(label.strip())
        return self._by_class[key]

    def _flush(self) -> None:
        start = len(self) - len(self._pending)
        for labels, run in groupby(self._pending, tuple):
            rows = np.array([list(chances.values()) for chances in run], np.float64)
            for label, probabilities in zip(labels, rows.T, strict=True):
                class_scores = self._scores_of(label)
                class_scores.spelling = label
                class_scores.pad(start)
                class_scores.probabilities.frombytes(probabilities.tobytes())
            start += len(rows)
        self._pending.clear()

"""Scores to verdicts."""

import math
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from streamnb.arrays.jit import Array, kernel
from streamnb.store.head import Head
from streamnb.values.verdict import Outcome, Verdict

_NOTHING_LEARNED = "Nothing has been learned yet."
_IMPOSSIBLE = "Without smoothing, every class gives it a probability of zero."
_UNDECODABLE = "The mail could not be decoded, so its raw bytes were scored."
_MAIL_CLASSES = {"ham": "spam", "spam": "ham"}


class Judge:
    """Gives verdicts for the model as one head describes it."""

    def __init__(self, head: Head) -> None:
        self.head = head
        sizes = dict(zip(head.books.labels, head.class_documents, strict=True))
        self._labels = sorted(label for label in sizes if sizes[label])
        columns = {label: column for column, label in enumerate(sizes)}
        self._columns = np.array([columns[label] for label in self._labels], np.int64)
        self._sizes = [sizes[label] for label in self._labels]
        # By 2 × the likeliest class + whether it passes the threshold.
        self._answers = [
            self._answer(label, sizes[label], sure)
            for label in self._labels
            for sure in (False, True)
        ]

    def verdicts(
        self,
        scores: Array,
        undecodable: list[int],
        names: Sequence[str | None],
        metadata: Sequence[Any],
    ) -> list[Verdict]:
        if len(self._labels) < 2:
            return untrained(self._lone_class(), self._shortfall(), names, metadata)
        probabilities = np.empty((len(scores), len(self._labels)))
        answers = np.empty(len(scores), np.int64)
        impossible = _normalize(
            scores, self._columns, self.head.settings.threshold, probabilities, answers
        )
        by_label = map(dict, map(zip, repeat(self._labels), probabilities.tolist()))
        chosen = map(self._answers.__getitem__, answers.tolist())
        verdicts = [
            Verdict(name, label, outcome, each, reason, extra)
            for name, (label, outcome, reason), each, extra in zip(
                names, chosen, by_label, metadata, strict=True
            )
        ]
        if impossible:
            _doubt(
                verdicts,
                np.flatnonzero(np.isneginf(scores[:, self._columns]).all(axis=1)),
                _IMPOSSIBLE,
            )
        _doubt(verdicts, undecodable, _UNDECODABLE)
        return verdicts

    def _answer(self, label: str, size: int, sure: bool) -> tuple[str | None, Outcome, str | None]:
        least = self.head.settings.min_documents
        if shortfall := self._shortfall():
            return None, "untrained", shortfall
        if size < least:
            return (
                None,
                "untrained",
                f"Its likeliest class has {size} of the {least} documents needed.",
            )
        return label, "sure" if sure else "unsure", None

    def _shortfall(self) -> str:
        least = max(self.head.settings.min_documents, 1)
        if not self._labels:
            return _NOTHING_LEARNED
        if (ready := sum(size >= least for size in self._sizes)) < 2:
            return f"Two classes must each have learned {least} or more documents; {ready} so far."
        return ""

    def _lone_class(self) -> dict[str, float]:
        if not self._labels:
            return {}
        label = self._labels[0]
        if self.head.settings.features != "mail" or label not in _MAIL_CLASSES:
            return {label: 1.0}
        # A mail filter knows that the other class exists: give it half a document.
        unseen = 0.5 / (self._sizes[0] + 1)
        return dict(sorted({label: 1 - unseen, _MAIL_CLASSES[label]: unseen}.items()))


def untrained(
    probabilities: dict[str, float],
    reason: str,
    names: Sequence[str | None],
    metadata: Sequence[Any],
) -> list[Verdict]:
    return [
        Verdict(name, None, "untrained", dict(probabilities), reason or _NOTHING_LEARNED, extra)
        for name, extra in zip(names, metadata, strict=True)
    ]


def _doubt(verdicts: list[Verdict], places: Array | list[int], reason: str) -> None:
    for place in places:
        each = verdicts[place]
        if each.outcome != "untrained":
            verdicts[place] = Verdict(
                each.id, each.label, "unsure", each.probabilities, reason, each.metadata
            )


@kernel
def _normalize(
    scores: Array, columns: Array, threshold: float, probabilities: Array, answers: Array
) -> bool:
    """Fill in probabilities and answers. Return whether any document fits no class at all."""
    impossible = False
    for document in range(len(scores)):
        row, best = probabilities[document], 0
        for label in range(len(columns)):
            row[label] = scores[document, columns[label]]
            best = label if row[label] > row[best] else best
        # Long documents score below -745, where exp() gives zero. A shift keeps the ratios.
        top, total = row[best], 0.0
        impossible |= top == -np.inf
        for label in range(len(columns)):
            row[label] = 1.0 if row[label] == top else math.exp(row[label] - top)
            total += row[label]
        for label in range(len(columns)):
            row[label] /= total
        answers[document] = 2 * best + (row[best] > threshold)
    return impossible

"""Scores to verdicts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamnb.arrays.jit import Array, kernel
from streamnb.values.settings import Settings
from streamnb.values.verdict import Outcome, Verdict

_IMPOSSIBLE = "Without smoothing, every class gives it a probability of zero."


class Judge:
    """Gives verdicts from scores by document and label. `unready` says why a label cannot win."""

    def __init__(self, settings: Settings, labels: list[str], unready: Mapping[str, str]) -> None:
        self._settings, self._labels = settings, labels
        # By 2 × the likeliest class + whether it passes the threshold.
        self._answers: list[tuple[str | None, Outcome, str | None]] = []
        for label in labels:
            if label in unready:
                self._answers += [(None, "untrained", unready[label])] * 2
            else:
                self._answers += [(label, "unsure", None), (label, "sure", None)]

    def __call__(
        self, scores: Array, names: Sequence[str | None], metadata: Sequence[Any]
    ) -> list[Verdict]:
        if self._settings.multi_label:
            return self._decide_each_label(scores, names, metadata)
        probabilities, answers = np.empty(scores.shape), np.empty(len(scores), np.int64)
        impossible = _normalize(scores, self._settings.threshold, probabilities, answers)
        verdicts = self._verdicts(probabilities, answers, names, metadata)
        if impossible:
            doubt(verdicts, np.flatnonzero(np.isneginf(scores).all(axis=1)), _IMPOSSIBLE)
        return verdicts

    def _decide_each_label(
        self, scores: Array, names: Sequence[str | None], metadata: Sequence[Any]
    ) -> list[Verdict]:
        probabilities = np.exp(-np.logaddexp(0, -scores))
        is_sure = (
            np.maximum(probabilities, 1 - probabilities).min(axis=1) > self._settings.threshold
        )
        verdicts = self._verdicts(
            probabilities, 2 * scores.argmax(axis=1) + is_sure, names, metadata
        )
        return [
            replace(verdict, labels=list(compress(self._labels, chosen)) if verdict.label else [])
            for verdict, chosen in zip(verdicts, (scores > 0).tolist(), strict=True)
        ]

    def _verdicts(
        self,
        probabilities: Array,
        answers: Array,
        names: Sequence[str | None],
        metadata: Sequence[Any],
    ) -> list[Verdict]:
        # One flat list, since a list per document would keep waking the garbage collector.
        values = iter(probabilities.ravel().tolist())
        by_label: Iterable[dict[str, float]]
        if len(self._labels) == 2:  # A literal saves a sixth of a short text's whole time.
            first, second = self._labels
            by_label = [{first: value, second: next(values)} for value in values]
        else:
            by_label = map(dict, map(zip, repeat(self._labels, len(answers)), repeat(values)))
        chosen = map(self._answers.__getitem__, answers.tolist())
        return [
            Verdict(name, label, outcome, each, reason, extra)
            for name, (label, outcome, reason), each, extra in zip(
                names, chosen, by_label, metadata, strict=True
            )
        ]


def doubt(verdicts: list[Verdict], places: Iterable[int], reason: str) -> None:
    for place in places:
        if verdicts[place].outcome != "untrained":
            verdicts[place] = replace(verdicts[place], outcome="unsure", reason=reason)


@kernel
def _normalize(scores: Array, threshold: float, probabilities: Array, answers: Array) -> bool:
    """Fill in probabilities and answers. Return whether any document fits no class at all."""
    impossible = False
    for document in range(len(scores)):
        row, result, best = scores[document], probabilities[document], 0
        for label in range(len(row)):
            best = label if row[label] > row[best] else best
        # Long documents score below -745, where exp() gives zero. A shift keeps the ratios.
        top, total = row[best], 0.0
        impossible |= top == -np.inf
        for label in range(len(row)):
            result[label] = 1.0 if row[label] == top else math.exp(row[label] - top)
            total += result[label]
        for label in range(len(row)):
            result[label] /= total
        answers[document] = 2 * best + (result[best] > threshold)
    return impossible

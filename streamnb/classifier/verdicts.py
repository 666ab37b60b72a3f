"""Scores to verdicts: their outcomes and reasons."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import compress, repeat
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamnb.arrays.jit import Array, inlined, inner, kernel
from streamnb.values.errors import InvalidSettings
from streamnb.values.settings import Settings
from streamnb.values.verdict import Outcome, Verdict, packed_probabilities

NOTHING_LEARNED = "Nothing has been learned yet."
_OTHER_MAIL_CLASS = {"ham": "spam", "spam": "ham"}
# Adding _ROUNDER leaves a number's nearest whole one in its lowest bits. The first part of log 2
# ends in zero bits, so that its multiples are exact.
_ROUNDER = 1.5 * 2**52
_LEAST_POWER = -709.0  # Here the power of two that `_exp` builds becomes zero.
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10

# An answer is ANSWERS × the likeliest class's place + one of these.
UNSURE, SURE, NO_KNOWN_WORD, UNFAMILIAR, IMPOSSIBLE, ANSWERS = range(6)
_OUTCOMES: list[tuple[Outcome, str | None]] = [
    ("unsure", None),
    ("sure", None),
    ("unsure", "It has no word that the model knows, so these are the classes' priors."),
    ("unsure", "Its likeliest class has had too few of its words."),
    ("unsure", "Without smoothing, every class gives it a probability of zero."),
]


class Judge:
    """Gives verdicts from scores by document and label. `unready` says why a label cannot win."""

    def __init__(
        self, settings: Settings, labels: list[str], unready: Mapping[str, str], model: str | None
    ) -> None:
        self._settings, self._labels, self._model = settings, labels, model
        self._answers = cache(partial(_meaning_of, labels, unready))

    def __call__(
        self,
        scores: Array,
        names: Sequence[str | None],
        metadata: Sequence[Any],
        unknown: Sequence[int] = (),
    ) -> list[Verdict]:
        """`unknown` lists the documents whose scores are only the priors."""
        if self._settings.multi_label:
            return self._decide_each_label(scores, names, metadata, list(unknown))
        probabilities, answers = np.empty(scores.shape), np.empty(len(scores), np.int64)
        _answer_all(scores, self._settings.threshold, probabilities, answers)
        return self.verdicts(probabilities, answers, names, metadata)

    def verdict(self, probabilities: memoryview[float], answer: int) -> Verdict:
        """Return one verdict, with no id or metadata."""
        label, outcome, reason = self._answers(answer)
        labels = self._labels
        if len(labels) == 2:
            by_label = {labels[0]: probabilities[0], labels[1]: probabilities[1]}
        else:
            by_label = packed_probabilities(labels, probabilities.tobytes())
        return Verdict(None, label, outcome, by_label, reason, None, None, None, None, self._model)

    def _decide_each_label(
        self,
        scores: Array,
        names: Sequence[str | None],
        metadata: Sequence[Any],
        unknown: list[int],
    ) -> list[Verdict]:
        probabilities = np.exp(-np.logaddexp(0, -scores))
        is_sure = (
            np.maximum(probabilities, 1 - probabilities).min(axis=1) > self._settings.threshold
        )
        answers = np.where(is_sure, SURE, UNSURE)
        answers[unknown] = NO_KNOWN_WORD
        answers += ANSWERS * scores.argmax(axis=1)
        verdicts = self.verdicts(probabilities, answers, names, metadata)
        return [
            replace(verdict, labels=list(compress(self._labels, chosen)) if verdict.label else [])
            for verdict, chosen in zip(verdicts, (scores > 0).tolist(), strict=True)
        ]

    def verdicts(
        self,
        probabilities: Array,
        answers: Array,
        names: Sequence[str | None],
        metadata: Sequence[Any],
    ) -> list[Verdict]:
        by_label: Iterable[dict[str, float]]
        if len(self._labels) == 2:  # A literal saves a sixth of a short text's whole time.
            # One flat run, since a list per document would keep waking the garbage collector.
            values, (first, second) = iter(probabilities.ravel().data), self._labels
            by_label = [{first: value, second: next(values)} for value in values]
        else:
            rows = probabilities.ravel().view(f"V{8 * len(self._labels)}").tolist()
            by_label = map(packed_probabilities, repeat(self._labels), rows)
        chosen = map(self._answers, answers.tolist())
        model = self._model
        return [
            Verdict(name, label, outcome, each, reason, extra, None, None, None, model)
            for name, (label, outcome, reason), each, extra in zip(
                names, chosen, by_label, metadata, strict=True
            )
        ]


def _meaning_of(
    labels: list[str], unready: Mapping[str, str], answer: int
) -> tuple[str | None, Outcome, str | None]:
    label = labels[answer // ANSWERS]
    if label in unready:
        return None, "untrained", unready[label]
    return label, *_OUTCOMES[answer % ANSWERS]


def doubt(verdicts: list[Verdict], places: Iterable[int], reason: str) -> None:
    for place in places:
        if verdicts[place].outcome != "untrained":
            verdicts[place] = replace(verdicts[place], outcome="unsure", reason=reason)


def with_likeliest(verdicts: list[Verdict], most: int | None) -> list[Verdict]:
    """Keep that many probabilities, highest first, and any others of a verdict's own labels."""
    if most is None:
        return verdicts
    if isinstance(most, bool) or not isinstance(most, int | np.integer) or most < 1:
        raise InvalidSettings(f"top_probabilities must be a whole number from 1 up, not {most!r}.")
    shortened = []
    for verdict in verdicts:
        every = verdict.probabilities
        kept = sorted(every, key=every.__getitem__, reverse=True)[:most]
        if verdict.label:  # Several may have been rounded to one probability.
            kept = [verdict.label, *(label for label in kept if label != verdict.label)][:most]
        kept += verdict.labels or ()
        shortened.append(replace(verdict, probabilities={label: every[label] for label in kept}))
    return shortened


@kernel
def _answer_all(scores: Array, threshold: float, probabilities: Array, answers: Array) -> None:
    for document in range(len(scores)):
        best = normalize(scores[document], probabilities[document])
        answer = SURE if probabilities[document, best] > threshold else UNSURE
        answers[document] = ANSWERS * best + (
            IMPOSSIBLE if scores[document, best] == -np.inf else answer
        )


@inner
def normalize(scores: Array, probabilities: Array) -> int:
    """Fill in one document's probabilities, and return the place of the likeliest class."""
    best, top, total = 0, scores[0], 0.0
    for label in range(len(scores)):
        if scores[label] > top:
            best, top = label, scores[label]
    # Long documents score below -745, where exp() gives zero. A shift keeps the ratios.
    for label in range(len(scores)):
        probabilities[label] = 0.0 if scores[label] == top else scores[label] - top
    for label in range(len(scores)):
        probabilities[label] = _exp(probabilities[label])
    for label in range(len(scores)):
        total += probabilities[label]
    for label in range(len(scores)):
        probabilities[label] /= total
    return best


@inlined
def _exp(power: float) -> float:
    """Return e to a power that is not positive, to within two units in the last place.

    Unlike math.exp it has no branches and no call, so a loop over classes takes several at once.
    """
    power = power if power > _LEAST_POWER else _LEAST_POWER
    shifted = power * (1 / math.log(2)) + _ROUNDER
    twos = shifted - _ROUNDER
    x = power - twos * _LOG_2_HIGH - twos * _LOG_2_LOW
    series = 1.0
    for term in range(13, 0, -1):
        series = 1 + series * (x * (1 / term))
    scale = np.int64(np.float64(shifted).view(np.int64) + 1023 << 52).view(np.float64)
    return float(series * scale)


def shortfall(settings: Settings, sizes: Mapping[str, int], documents: int) -> str | None:
    """Return why the model as a whole is untrained, if it is."""
    least = max(settings.min_documents, 1)
    if not sizes:
        return NOTHING_LEARNED
    if settings.multi_label:
        return (
            f"It has learned {documents} of the {least} documents needed."
            if documents < least
            else None
        )
    if (ready := sum(size >= least for size in sizes.values())) < 2:
        so_far = "only one has" if ready else "none has yet"
        return f"Two classes must each have learned {least} or more documents, and {so_far}."
    return None


def unready_labels(settings: Settings, sizes: Mapping[str, int]) -> dict[str, str]:
    """Return why each class that is too small cannot yet be a verdict."""
    least = 0 if settings.multi_label else settings.min_documents
    return {
        label: f"Its likeliest class has {size} of the {least} documents needed."
        for label, size in sizes.items()
        if size < least
    }


def without_scores(
    settings: Settings | None,
    sizes: Mapping[str, int],
    reason: str,
    names: Sequence[str | None],
    metadata: Sequence[Any],
    model: str | None,
) -> list[Verdict]:
    """Return the verdicts of a model that has no two things to choose between."""
    probabilities = dict.fromkeys(sizes, 1.0)
    for label, size in sizes.items():
        if settings and settings.features == "mail" and label in _OTHER_MAIL_CLASS:
            # A mail filter knows that the other class exists: give it half a document.
            unseen = 0.5 / (size + 1)
            probabilities = dict(
                sorted({label: 1 - unseen, _OTHER_MAIL_CLASS[label]: unseen}.items())
            )
    multi_label = settings and settings.multi_label
    return [
        Verdict(
            name,
            None,
            "untrained",
            dict(probabilities),
            reason,
            extra,
            [] if multi_label else None,
            model=model,
        )
        for name, extra in zip(names, metadata, strict=True)
    ]

"""Figures from true labels and verdicts."""

from collections.abc import Sequence

import msgspec
import numpy as np

from streamnb.arrays.jit import Array
from streamnb.values.verdict import Verdict


class Report(msgspec.Struct, frozen=True):
    """How well the scored documents were classified.

    Attributes:
        errors: Documents whose likeliest class was not their own, whatever the outcome.
        roc_area: For two classes; else None.
    """

    documents: int
    errors: int
    accuracy: float
    unsure: int
    untrained: int
    roc_area: float | None


def report_on(truths: Sequence[str], verdicts: Sequence[Verdict]) -> Report:
    likeliest = [
        max(v.probabilities, key=v.probabilities.__getitem__, default=None) for v in verdicts
    ]
    errors = sum(guess != truth for guess, truth in zip(likeliest, truths, strict=True))
    outcomes = [verdict.outcome for verdict in verdicts]
    area = None
    if len(classes := sorted(set(truths))) == 2:
        scores = [
            v.probabilities.get(classes[1], 0.0 if v.probabilities else 0.5) for v in verdicts
        ]
        area = roc_area(np.array(truths) == classes[1], np.array(scores))
    return Report(
        len(truths),
        errors,
        1 - errors / len(truths),
        outcomes.count("unsure"),
        outcomes.count("untrained"),
        area,
    )


def roc_area(positive: Array, scores: Array) -> float:
    """Return the chance that a positive document outscores a negative one; a tie counts half."""
    negatives = np.sort(scores[~positive])
    beaten = sum(
        np.searchsorted(negatives, scores[positive], side).sum() for side in ("left", "right")
    )
    return float(beaten / (2 * len(negatives) * positive.sum()))

"""Figures from mails' true labels and a filter's scores, the same way for every filter."""

from collections.abc import Iterable, Sequence

import numpy as np

from benchmarks.corpora import Mail
from benchmarks.tables import Value
from streamnb import Verdict
from streamnb.arrays.jit import Array
from streamnb.evaluation.metrics import calibration_of, roc_area
from streamnb.evaluation.tally import Tally

ROC_LOSS = "100 × (1 − ROC area)"
COLUMNS = {ROC_LOSS: ".3f", "Errors": ",", "Ham as spam": ",", "Spam as ham": ","}


def scores_of(verdicts: Iterable[Verdict]) -> list[float]:
    # As `evaluate` has it: an empty model is undecided, and one that knows only ham says ham.
    return [v.probabilities.get("spam", 0.0 if v.probabilities else 0.5) for v in verdicts]


def figures(mails: Sequence[Mail], scores: Sequence[float]) -> list[Value]:
    """Return the figures under `COLUMNS`."""
    is_spam, found = _is_spam(mails), np.array(scores)
    flagged, missed = int((found[~is_spam] > 0.5).sum()), int((found[is_spam] <= 0.5).sum())
    return [roc_loss(mails, scores), flagged + missed, flagged, missed]


def roc_loss(mails: Sequence[Mail], scores: Sequence[float]) -> float:
    return 100 * (1 - roc_area(_is_spam(mails), np.array(scores)))


def calibration_error(mails: Sequence[Mail], scores: Sequence[float]) -> float:
    tally = Tally(multi_label=False)
    for mail, score in zip(mails, scores, strict=True):
        tally.add((mail.label,), Verdict(None, None, "unsure", {"ham": 1 - score, "spam": score}))
    return calibration_of(tally.finish(), "spam").expected_error


def flagged_and_missed(mails: Sequence[Mail], flags: Sequence[bool]) -> list[Value]:
    """Return the share of the ham that was flagged, and of the spam that was not."""
    is_spam, flagged = _is_spam(mails), np.array(flags, bool)
    return [float(x.mean()) if len(x) else None for x in (flagged[~is_spam], ~flagged[is_spam])]


def _is_spam(mails: Sequence[Mail]) -> Array:
    return np.array([mail.label == "spam" for mail in mails], bool)
